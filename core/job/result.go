package job

import (
	"os"
	"slices"

	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Result is how a job went. Its JSON form is part of a batch's report, and only gains fields.
type Result struct {
	Input       string    `json:"input"`
	Format      string    `json:"format,omitempty"` // of the input
	FailedStage string    `json:"failed_stage,omitempty"`
	Diagnostics diag.List `json:"diagnostics,omitempty"`
	Outputs     []string  `json:"outputs,omitempty"` // as published, each main file before its companions
	Timings     []Timing  `json:"stages,omitempty"`
	// VerifyError is the largest relative error that a verify stage measured.
	VerifyError *float64 `json:"verify_error,omitempty"`

	// Read and Searched are all that the job's outcome depends on in the filesystem.
	Read     []*pluginpb.File   `json:"-"`
	Searched []*pluginpb.Search `json:"-"`
	// Crashed says that a plugin's process died under the job, perhaps through another job's fault.
	Crashed bool `json:"-"`
	// Transaction holds the outputs of a job that has passed, until they are published.
	Transaction *publish.Transaction `json:"-"`
}

// Timing is how long one stage took.
type Timing struct {
	Stage   string  `json:"stage"`
	Seconds float64 `json:"seconds"`
}

// Failed reports whether the job was refused or failed.
func (r *Result) Failed() bool { return r.Diagnostics.Fails() }

// ReadPaths returns the paths of the files that the job read.
func (r *Result) ReadPaths() []string { return pathsOf(r.Read) }

func pathsOf(files []*pluginpb.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.GetPath()
	}
	return paths
}

// Fail records why the job failed.
func (r *Result) Fail(stage string, err error) {
	r.FailedStage = stage
	for _, d := range diag.From(err, "job.failed") {
		if d.Fails() {
			d.Severity = diag.Error
		}
		r.Diagnostics = append(r.Diagnostics, d)
	}
	r.dropRepeats()
}

// dropRepeats keeps one of each diagnostic, the worst: Validate and Lower often find the same fault.
func (r *Result) dropRepeats() {
	worst := map[diag.Diagnostic]diag.Severity{}
	key := func(d diag.Diagnostic) diag.Diagnostic {
		d.Severity = diag.Error
		return d
	}
	for _, d := range r.Diagnostics {
		if severity, seen := worst[key(d)]; !seen || d.Severity < severity {
			worst[key(d)] = d.Severity
		}
	}
	r.Diagnostics = slices.DeleteFunc(r.Diagnostics, func(d diag.Diagnostic) bool {
		severity, wanted := worst[key(d)]
		if wanted = wanted && severity == d.Severity; wanted {
			delete(worst, key(d))
		}
		return !wanted
	})
}

func (r *Result) published(err error) {
	outputs := r.Transaction.Outputs
	r.Transaction = nil
	if err != nil {
		r.Fail("publish", err)
		return
	}
	for _, o := range outputs {
		r.Outputs = append(r.Outputs, o.Paths()...)
	}
	for _, o := range outputs {
		for _, path := range o.UnusedPaths() {
			if _, err := os.Lstat(path); err == nil && !slices.Contains(r.Outputs, path) {
				r.Diagnostics = append(r.Diagnostics, diag.Warningf("publish.stale-companion",
					"%s was there before, and is no part of the new %s", path, o.Written[0]).
					WithHint("remove it if it is left from an earlier run"))
			}
		}
	}
	r.dropRepeats()
}
