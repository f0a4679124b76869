package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/core/storage"
)

// runRemote runs a job that reads or writes objects on a local mirror of them, and uploads its
// outputs. Any local outputs stay staged, and are published only if the uploads pass.
func (e *execution) runRemote(ctx context.Context, t task, steps config.Steps, r *record) *job.Result {
	folder, err := e.Engine.NewWorkspace()
	if err != nil {
		return failed(t, err)
	}
	defer e.Engine.EndWorkspace(folder)
	mirror := e.storage.NewMirror(folder)
	if err := mirror.Expect(ctx, t.Outputs); err != nil {
		return failed(t, err)
	}
	result := e.stage(ctx, job.Spec{Input: mirror.Local(t.Path), Source: mirror}, t, steps.Relocate(mirror.Local))
	if !result.Failed() {
		abandon(result, e.upload(ctx, t, result, mirror, r))
	}
	result.Input = t.Path
	for i := range result.Diagnostics {
		d := &result.Diagnostics[i]
		d.File, d.Message, d.Hint = mirror.Reword(d.File), mirror.Reword(d.Message), mirror.Reword(d.Hint)
	}
	return result
}

func (e *execution) upload(ctx context.Context, t task, result *job.Result, mirror *storage.Mirror, r *record) error {
	remote := result.Transaction.Split(func(o *publish.Output) bool { return storage.IsRemote(mirror.Remote(o.Path)) })
	defer remote.Discard()
	_, twice := remote.Claims()
	if err := errors.Join(twice, r.complete(result, mirror), result.Transaction.Check()); err != nil {
		return err
	}
	policy := storage.Policy{
		Force:   e.Settings.Force,
		Owned:   func(path string) bool { return e.state.wrote(ctx, path) },
		IsInput: func(path string) bool { return e.isInput(ctx, t, path) },
	}
	uploaded := len(r.Outputs)
	err := mirror.Publish(ctx, remote.Outputs, policy, func(object storage.Object) {
		r.Outputs = append(r.Outputs, identityOf(object))
	})
	if err != nil {
		e.state.claim(ctx, map[string]*record{t.Path: {Outputs: slices.Clone(r.Outputs[uploaded:])}})
		return err
	}
	for _, output := range remote.Outputs {
		for _, path := range output.Paths() {
			result.Outputs = append(result.Outputs, mirror.Remote(path))
		}
	}
	return nil
}
