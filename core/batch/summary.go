package batch

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Status is how a job ended.
type Status string

// The statuses.
const (
	Done    Status = "done"
	Skipped Status = "skipped" // it was up to date
	Failed  Status = "failed"
	Pending Status = "pending" // a dry run found that it would run
)

// Outcome is one job in a report.
type Outcome struct {
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"` // why it was not skipped
	*job.Result
}

// Summary is how a run went. Its JSON form, with the jobs, is the report, and only gains fields.
type Summary struct {
	Pipeline string    `json:"pipeline"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Done     int       `json:"done"`
	Skipped  int       `json:"skipped"`
	Failed   int       `json:"failed"`
	Pending  int       `json:"pending,omitempty"`
	NotRun   int       `json:"not_run,omitempty"` // because the run was interrupted, or its workers were lost

	causes       map[string]*cause // by the code of a failed job's first error
	stageSeconds map[string]float64
	keepAll      bool
	jobs         []reportedJob
}

type cause struct {
	code, example string
	inputs        []string
}

// reportedJob is kept encoded, which takes a fraction of the memory.
type reportedJob struct {
	input string
	json  []byte
}

// NewSummary starts the summary of a run of a pipeline file.
func NewSummary(pipeline string, settings config.Settings) *Summary {
	return &Summary{
		Pipeline: pipeline, Started: time.Now(),
		causes: map[string]*cause{}, stageSeconds: map[string]float64{}, keepAll: settings.Report != "",
	}
}

// Finish ends the summary of a run that had so many jobs.
func (s *Summary) Finish(jobs int) {
	s.Seconds, s.NotRun = time.Since(s.Started).Seconds(), jobs-s.Done-s.Skipped-s.Failed-s.Pending
}

// Add counts a job.
func (s *Summary) Add(o *Outcome) {
	*map[Status]*int{Done: &s.Done, Skipped: &s.Skipped, Failed: &s.Failed, Pending: &s.Pending}[o.Status]++
	for _, timing := range o.Timings {
		s.stageSeconds[timing.Stage] += timing.Seconds
	}
	if i := slices.IndexFunc(o.Diagnostics, diag.Diagnostic.Fails); i >= 0 {
		first := o.Diagnostics[i]
		if s.causes[first.Code] == nil {
			example, _, _ := strings.Cut(first.Message, "\n")
			s.causes[first.Code] = &cause{code: first.Code, example: example}
		}
		s.causes[first.Code].inputs = append(s.causes[first.Code].inputs, o.Input)
	}
	if s.keepAll {
		data, err := json.Marshal(o)
		if err != nil { // a verify error that is not a number
			o.VerifyError = nil
			data, _ = json.Marshal(o)
		}
		s.jobs = append(s.jobs, reportedJob{o.Input, data})
	}
}

// WriteText writes the counts, and the failed inputs grouped by cause, the commonest first.
func (s *Summary) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out)
	for _, c := range slices.SortedFunc(maps.Values(s.causes), func(a, b *cause) int {
		return cmp.Or(len(b.inputs)-len(a.inputs), strings.Compare(a.code, b.code))
	}) {
		fmt.Fprintf(w, "%d failed with %s, such as: %s\n", len(c.inputs), console.Printable(c.code), console.Message(c.example))
		for _, input := range slices.Sorted(slices.Values(c.inputs)) {
			fmt.Fprintf(w, "  %s\n", console.Path(input))
		}
	}
	if s.Pending > 0 {
		fmt.Fprintf(w, "%d would run, %d up to date\n", s.Pending, s.Skipped)
		return w.Flush()
	}
	fmt.Fprintf(w, "%d done, %d up to date, %d failed", s.Done, s.Skipped, s.Failed)
	if s.NotRun > 0 {
		fmt.Fprintf(w, ", %d not run", s.NotRun)
	}
	fmt.Fprintf(w, " in %.2f s\n", s.Seconds)
	return w.Flush()
}

// writeReport writes the summary with one line for each job, in the order of their inputs.
func (s *Summary) writeReport(out io.Writer) error {
	head, err := json.Marshal(s)
	if err != nil {
		return err
	}
	slices.SortFunc(s.jobs, func(a, b reportedJob) int { return strings.Compare(a.input, b.input) })
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, `%s,"jobs":[`, head[:len(head)-1])
	separator := ""
	for _, job := range s.jobs {
		fmt.Fprintf(w, "%s\n%s", separator, job.json)
		separator = ","
	}
	fmt.Fprint(w, "\n]}\n")
	return w.Flush()
}
