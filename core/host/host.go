// Package host owns plugin processes: it finds plugins, starts them when they are needed, carries
// calls to them, and sees to it that none outlives the run.
package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Builtin is a plugin that this executable serves when it is started with Args.
type Builtin struct {
	Description *pluginpb.Description
	Args        []string
}

// Listed is a plugin that a pipeline file names. SHA256, in hexadecimal, may be empty.
type Listed struct{ Path, SHA256 string }

// Config says which plugins a host has, besides those that it discovers.
type Config struct {
	Builtins []Builtin
	Listed   []Listed
	Log      hclog.Logger
	// Grace, if not 0, is how long a plugin has to end a cancelled call, or to exit.
	Grace time.Duration
}

// Found is a plugin, or why it does not load. A built-in one has no path.
type Found struct {
	Path   string
	Plugin *Plugin // nil if Err is set
	Err    error
}

// patience is how long a plugin is given for each thing that it might never do.
type patience struct {
	start   time.Duration // to shake hands, and again to describe itself
	silence time.Duration // between two events of a call
	grace   time.Duration // to end a cancelled call, or to exit
}

// Host is a set of plugins. It is safe for concurrent use.
type Host struct {
	log      hclog.Logger
	patience patience
	listed   []Listed

	// The tiers are searched in order, and each is loaded only when the search reaches it.
	configured, discovered func() *tier

	ctx       context.Context // ends at Close, and with it every process
	cancel    context.CancelFunc
	mu        sync.Mutex // orders additions to processes before the wait in Close
	processes sync.WaitGroup
}

// New returns a host. It starts nothing and reads no file.
func New(config Config) *Host {
	h := &Host{
		log: config.Log, listed: config.Listed,
		patience: patience{start: 30 * time.Second, silence: handshake.Silence, grace: cmp.Or(config.Grace, 500*time.Millisecond)},
	}
	if h.log == nil {
		h.log = hclog.NewNullLogger()
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.configured = sync.OnceValue(func() *tier {
		var plugins []*Plugin
		for _, b := range config.Builtins {
			plugins = append(plugins, &Plugin{Description: b.Description, host: h, args: b.Args})
		}
		return loadTier(append(plugins, h.external(h.listed)...))
	})
	h.discovered = sync.OnceValue(func() *tier { return loadTier(h.external(discover(h.listed))) })
	return h
}

func (h *Host) external(files []Listed) []*Plugin {
	var plugins []*Plugin
	for _, file := range distinct(files) {
		plugins = append(plugins, &Plugin{host: h, file: file})
	}
	return plugins
}

// Find returns the first plugin that matches: a built-in or listed one, or failing that a
// discovered one. If none matches it returns nil, with the faults of any that did not load, since
// the one that is wanted may be among them.
func (h *Host) Find(ctx context.Context, match func(*pluginpb.Description) bool) (*Plugin, error) {
	var seen []*Plugin
	var faults diag.List
	for _, load := range []func() *tier{h.configured, h.discovered} {
		t := load()
		if err := t.wait(ctx); err != nil {
			return nil, err
		}
		seen = append(seen, t.working...)
		if i := slices.IndexFunc(t.working, func(p *Plugin) bool { return match(p.Description) }); i >= 0 {
			if err := clash(t.working[i], seen); err != nil {
				return nil, err
			}
			return t.working[i], nil
		}
		for _, broken := range t.broken {
			faults = append(faults, diag.From(broken.Err, codeStart)...)
		}
	}
	return nil, faults.Err()
}

// Only returns the plugin of a host that was given just one, or why it does not load.
func (h *Host) Only(ctx context.Context) (*Plugin, error) {
	t := h.configured()
	if err := t.wait(ctx); err != nil {
		return nil, err
	}
	if len(t.broken) > 0 {
		return nil, t.broken[0].Err
	}
	return t.working[0], nil
}

// All loads every plugin, and returns each or why it cannot be used.
func (h *Host) All(ctx context.Context) []Found {
	var all []Found
	var seen []*Plugin
	for _, t := range []*tier{h.configured(), h.discovered()} {
		if err := t.wait(ctx); err != nil {
			return append(all, Found{Err: err})
		}
		seen = append(seen, t.working...)
		for _, p := range t.working {
			if err := clash(p, seen); err != nil && !p.builtin() {
				all = append(all, Found{Path: p.file.Path, Err: err})
			} else {
				all = append(all, Found{Path: p.file.Path, Plugin: p})
			}
		}
		all = append(all, t.broken...)
	}
	return all
}

// Close stops every process and waits until it is gone. Calls that are running fail.
func (h *Host) Close() {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.processes.Wait()
}

// supervise runs a process's whole life in the background, unless the host is closed.
func (h *Host) supervise(life func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return errors.New("the run has ended")
	}
	h.processes.Go(life)
	return nil
}
