package sdk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Call is one call to a format. Files that are opened, found and created through it are reported
// to the runtime and closed when the call ends. Only Context, Store and Progress are safe for
// concurrent use.
type Call struct {
	ctx         context.Context
	request     *pluginpb.Request
	result      *pluginpb.Result
	store       *ir.Store
	diagnostics diag.List
	bytes       atomic.Int64
	progress    func(total int64)
	closers     []func() error
}

// Invoke answers one call in this process. Faults, a panic included, are in the result's
// diagnostics. Progress, if not nil, is told the bytes handled so far, from any goroutine.
func (f *Format) Invoke(ctx context.Context, method pluginpb.Method, request *pluginpb.Request, progress func(total int64)) *pluginpb.Result {
	c := &Call{ctx: ctx, request: request, result: &pluginpb.Result{}, progress: progress}
	c.store = ir.NewStore(ctx, request.GetWorkspace(), c.Progress)
	c.closers = append(c.closers, c.store.Close)
	err := c.run(f.handlers()[method], method)
	for _, closeFile := range c.closers {
		if closeErr := closeFile(); err == nil {
			err = closeErr
		}
	}
	c.Report(diag.From(err, f.Name+"."+string(method))...)
	c.result.Diagnostics = c.diagnostics.Proto()
	return c.result
}

func (c *Call) run(h Handler, method pluginpb.Method) (err error) {
	if h.run == nil {
		return fmt.Errorf("the format has no %s call", method)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = diag.Errorf("plugin.panic", "the plugin panicked in %s: %v\n%s", method, cause, debug.Stack())
		}
	}()
	return h.run(c)
}

// answer makes m the call's result.
func (c *Call) answer(m *ir.Model, err error) error {
	switch {
	case err != nil:
		return err
	case m == nil && c.diagnostics.Fails():
		return nil
	case m == nil:
		return errors.New("the plugin gave neither a model nor an error")
	}
	if err := c.store.Spill(m.Tensors()...); err != nil {
		return err
	}
	c.result.Model, err = ir.Marshal(m)
	return err
}

// Context is done when the job is cancelled.
func (c *Call) Context() context.Context { return c.ctx }

// Store reads the model's tensors and keeps computed ones.
func (c *Call) Store() *ir.Store { return c.store }

// Path is the file to decode or encode. In Lower it is the job's input.
func (c *Call) Path() string { return c.request.GetPath() }

// WeightsOptional is true in a Decode whose caller only looks at the model.
func (c *Call) WeightsOptional() bool { return c.request.GetWeightsOptional() }

// OptionsOf returns the call's options.
func OptionsOf[O any](c *Call) (O, error) { return option.Decode[O](c.request.GetOptions()) }

// Auxiliary returns the model that an option of the format [option.Model] names, or nil if the
// option's value is a plain word.
func (c *Call) Auxiliary(value string) (*ir.Model, error) {
	wire, ok := c.request.GetAuxiliary()[value]
	if !ok {
		return nil, nil
	}
	return ir.Unmarshal(wire)
}

// Report adds diagnostics to the result. An error among them fails the call.
func (c *Call) Report(diagnostics ...diag.Diagnostic) {
	c.diagnostics = append(c.diagnostics, diagnostics...)
}

// Progress tells the runtime that more bytes were handled, or with 0 that the call is alive.
// The store does so by itself. A call that is silent for 60 seconds has hung.
func (c *Call) Progress(bytes int64) {
	if total := c.bytes.Add(bytes); c.progress != nil {
		c.progress(total)
	}
}
