package job

import (
	"errors"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Model is a model as it stood at one point of a job. It stays in its wire form, so it never
// changes, and a job that only converts never builds its graph.
type Model struct {
	wire    []byte
	outline *ir.Outline
	// text is the file that the lines and columns in the model refer to, if the job has it.
	text string
	// made is true if a stage or a translation made the model, which must then be fit to run.
	made bool
	// options are those of the decode stage that it came from, for lowering.
	options *lowering

	verdict verdict
	lowered *Model
	tidied  *Model
}

// Dialect returns the name of the model's dialect.
func (m *Model) Dialect() string {
	name, _ := m.outline.Opsets.Dialect()
	return name
}

// Parse builds the model's graph, which is the caller's to change.
func (m *Model) Parse() (*ir.Model, error) { return ir.Unmarshal(m.wire) }

// Step is the model as one stage left it.
type Step struct {
	Stage  string
	Model  *Model
	Effect Effect
}

// Effect is what a stage did to the model's results, which a later verify must allow for.
type Effect struct {
	// Changed says that the stage is meant to change results, so its model is the new baseline.
	Changed bool
	// Interface says that the stage changes which values are inputs and outputs, or their shapes,
	// but not what is computed. Verify goes back past it as far as the earlier models allow.
	Interface bool
	// Tolerance is the relative error that the stage may add, if it lowers precision.
	Tolerance float64
	// Sample, if not nil, returns inputs like those that the stage tuned the model for, which suit it
	// better than seeded ones.
	Sample func() (map[string]*ir.Tensor, error)
	// Renamed maps values' names before the stage to their names after it.
	Renamed map[string]string
}

// Model returns the model as it now stands.
func (j *Job) Model() *Model { return j.history[len(j.history)-1].Model }

func (j *Job) advance(m *Model, effect Effect) {
	j.history = append(j.history, Step{j.stage, m, effect})
}

// adopt takes in a model's wire form, if its references stay within the job's files.
func (j *Job) adopt(wire []byte) (*Model, error) {
	if len(wire) == 0 {
		return nil, errors.New("the plugin gave no model")
	}
	outline, err := ir.Peek(wire)
	if err != nil {
		return nil, err
	}
	return &Model{wire: wire, outline: outline}, j.confine(outline.Refs)
}
