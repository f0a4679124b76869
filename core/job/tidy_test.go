package job_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// spoiled writes a model of two nodes, after spoil has changed it.
func spoiled(t *testing.T, spoil func(m *ir.Model, y *ir.Value)) string {
	m := modeltext.Parse(9, "input x float32[2,3] a = Add(x, 1.0) y = Relu(a) output y")
	m.Graph.Outputs()[0].Type = ir.TensorType(ir.Float32, 2, 3)
	spoil(m, m.Graph.Outputs()[0])
	path := filepath.Join(t.TempDir(), "in.onnx")
	if err := formattest.New(t, onnx.Format).Encode(m, path, nil).Err(); err != nil {
		t.Fatal(err)
	}
	return path
}

// rewrite runs a stage that changes nothing, and writes the result.
func rewrite(output string) func(*job.Job) error {
	return func(j *job.Job) error {
		if err := j.Transform(func(*ir.Model) (job.Effect, error) { return job.Effect{}, nil }); err != nil {
			return err
		}
		return j.Encode(output, "", nil)
	}
}

func validate(j *job.Job) error {
	j.Validate()
	return nil
}

func TestStagesTidyDeclarations(t *testing.T) {
	unranked := &ir.Type{Elem: ir.Float32, Unranked: true}
	entry := &modelpb.StringStringEntryProto{Key: new("author")}
	for name, c := range map[string]struct {
		spoil  func(m *ir.Model, y *ir.Value)
		mended bool
	}{
		"no output type":  {func(_ *ir.Model, y *ir.Value) { y.Type = nil }, true},
		"no output shape": {func(_ *ir.Model, y *ir.Value) { y.Type = unranked }, true},
		"stale output":    {func(_ *ir.Model, y *ir.Value) { y.Type = ir.TensorType(ir.Float32, 7) }, true},
		"stale value":     {func(_ *ir.Model, y *ir.Value) { y.Producer().Input(0).Type = ir.TensorType(ir.Int64, 7) }, true},
		"no graph name":   {func(m *ir.Model, _ *ir.Value) { m.Graph.Name = "" }, true},
		"repeated key":    {func(m *ir.Model, _ *ir.Value) { m.Metadata = append(m.Metadata, entry, entry) }, true},
		"IR version 3":    {func(m *ir.Model, _ *ir.Value) { m.IRVersion = 3 }, true},
		"ai.onnx":         {func(m *ir.Model, _ *ir.Value) { m.Opsets[0].Domain = "ai.onnx" }, true},
		"no input shape":  {func(m *ir.Model, _ *ir.Value) { m.Graph.Inputs()[0].Type = unranked }, false},
	} {
		input, output := spoiled(t, c.spoil), filepath.Join(t.TempDir(), "out.onnx")
		strict := func(j *job.Job) error { return errors.Join(validate(j), rewrite(output)(j)) }
		if r := run(t, input, strict); !r.Diagnostics.Fails() {
			t.Errorf("%s: a validate stage let it pass", name)
		}
		if r := run(t, input, rewrite(output)); !slices.Equal(codes(r), []string{"warning onnx.untidy"}) {
			t.Errorf("%s: got %v", name, r.Diagnostics)
		}
		if r := run(t, output, validate); (len(r.Diagnostics) == 0) != c.mended {
			t.Errorf("%s: validating the output gives %v", name, r.Diagnostics)
		}
	}
}

func TestTidyingLeavesTrueFaults(t *testing.T) {
	input := spoiled(t, func(m *ir.Model, y *ir.Value) { m.Graph.Name, y.Producer().Op = "", "Rely" })
	r := run(t, input, rewrite(filepath.Join(t.TempDir(), "out.onnx")))
	if !slices.Equal(codes(r), []string{"error onnx.unknown-operator"}) {
		t.Errorf("got %v", r.Diagnostics)
	}
}
