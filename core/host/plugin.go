package host

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Plugin is one format. Its calls share one process, which is started again after it dies.
type Plugin struct {
	Description *pluginpb.Description

	host *Host
	file Listed   // of a third-party plugin
	args []string // of a built-in one

	mu      sync.Mutex
	current *process
}

type aloneKey struct{}

// Alone returns a context under which each call gets a process of its own, so that no other call
// can make it crash.
func Alone(ctx context.Context) context.Context { return context.WithValue(ctx, aloneKey{}, true) }

// Warm starts the plugin's process in the background.
func (p *Plugin) Warm() { p.shared() }

// Call makes one call. Faults in the model or its files are in the result's diagnostics; the error
// is for a plugin that did not start, crashed or hung, or is the cause of ctx's end. In every case
// the plugin has stopped working on the call's files. Progress may be nil.
func (p *Plugin) Call(
	ctx context.Context, method pluginpb.Method, request *pluginpb.Request, progress func(total int64),
) (*pluginpb.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if faults := handshake.CheckPaths(request.GetPath(), request.GetWorkspace()); faults != nil {
		return &pluginpb.Result{Diagnostics: faults.Proto()}, nil
	}
	var proc *process
	if ctx.Value(aloneKey{}) != nil {
		proc = launch(p)
		defer proc.stop()
	} else {
		proc = p.shared()
	}
	if err := proc.await(ctx); err != nil {
		return nil, err
	}
	return proc.call(ctx, method, request, progress)
}

func (p *Plugin) shared() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil || p.current.ending() {
		p.current = launch(p)
	}
	return p.current
}

// Quit ends the plugin's process as the end of a run does. It is an error if the process then has
// to be killed, or exits with a failure.
func (p *Plugin) Quit(ctx context.Context) error {
	proc := p.shared()
	if err := proc.await(ctx); err != nil {
		return err
	}
	proc.stop()
	if state := proc.child.cmd.ProcessState; !state.Success() {
		return proc.fault(codeCrashed, "did not exit cleanly within %v of the end of its standard input (%v)",
			proc.patience.grace, state)
	}
	return nil
}

func (p *Plugin) builtin() bool { return p.file.Path == "" }

// String names the plugin in messages.
func (p *Plugin) String() string {
	if p.builtin() {
		return "the " + p.Description.GetName() + " plugin"
	}
	return "the plugin " + p.file.Path
}

func (p *Plugin) origin() string {
	if p.builtin() {
		return "the built-in one"
	}
	return p.file.Path
}

// command returns the command that starts the plugin. The pin is checked at every start.
func (p *Plugin) command() (*exec.Cmd, error) {
	if p.builtin() {
		executable, err := os.Executable()
		return exec.Command(executable, p.args...), err
	}
	path, err := filepath.Abs(p.file.Path) // a bare name must not be looked up in $PATH
	if err != nil {
		return nil, err
	}
	if _, err := files.Stamp(path); err != nil {
		return nil, err
	}
	return exec.Command(path), p.file.checkPin()
}
