// Package job owns the passage of one input through its stages: the workspace, the calls to
// plugins, translation between dialects, and the staging of outputs.
package job

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/core/tempdir"
	"github.com/pipeline/pipeline/sdk/diag"
)

const workspacePrefix = "pipeline-work-"

// Engine runs jobs, any number at a time, on one set of plugin processes.
type Engine struct {
	Host      *host.Host
	Publisher *publish.Publisher
	Log       hclog.Logger

	builtins []host.Builtin
	schemas  sync.Map // a call's declaration as JSON, to its *option.Schema

	once       sync.Once
	workspaces *tempdir.Dir
	startErr   error
}

// NewEngine returns an engine. It starts nothing until a job needs it.
func NewEngine(config host.Config) *Engine {
	if config.Log == nil {
		config.Log = hclog.NewNullLogger()
	}
	return &Engine{Host: host.New(config), Publisher: publish.New(), Log: config.Log, builtins: config.Builtins}
}

// Close stops the plugins and removes all temporary files.
func (e *Engine) Close() {
	e.Host.Close()
	if e.workspaces != nil {
		if err := e.workspaces.Remove(); err != nil {
			e.Log.Warn("cannot remove the workspace", "error", err)
		}
	}
}

// NewWorkspace makes an empty private folder, which goes at the latest when the engine closes.
func (e *Engine) NewWorkspace() (string, error) {
	e.once.Do(func() {
		var parent string
		if parent, e.startErr = filepath.Abs(os.TempDir()); e.startErr != nil {
			return
		}
		// Plugins may report a file by its real name, which must still be seen to lie in here.
		if parent, e.startErr = filepath.EvalSymlinks(parent); e.startErr != nil {
			return
		}
		if err := tempdir.Sweep(parent, workspacePrefix, nil); err != nil {
			e.Log.Warn("cannot remove the workspace of a killed run", "error", err)
		}
		e.workspaces, e.startErr = tempdir.New(parent, workspacePrefix)
	})
	if e.startErr != nil {
		return "", diag.Errorf("job.workspace", "cannot make a temporary folder: %v", e.startErr).
			WithHint("set TMPDIR to a writable folder")
	}
	return e.workspaces.Lend()
}

// EndWorkspace deletes what is in a workspace.
func (e *Engine) EndWorkspace(path string) { e.workspaces.TakeBack(path) }

// Run takes one input through its stages and publishes the outputs.
func (e *Engine) Run(ctx context.Context, spec Spec) *Result {
	result := e.Stage(ctx, spec)
	e.Publish(result)
	return result
}

// Publish publishes the outputs of staged jobs, which share the waits for the disk. A job whose
// outputs cannot be published fails. Only one Publish may run at a time.
func (e *Engine) Publish(results ...*Result) {
	var passed []*Result
	var transactions []*publish.Transaction
	for _, r := range results {
		if r.Transaction != nil {
			passed, transactions = append(passed, r), append(transactions, r.Transaction)
		}
	}
	for i, err := range e.Publisher.Commit(transactions...) {
		passed[i].published(err)
	}
}
