package storage

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/publish"
)

// Expect notes the objects that the job may replace, before it reads anything. Each upload is
// conditional on them, so a job that stalls cannot overwrite what a later one wrote.
func (m *Mirror) Expect(ctx context.Context, paths []string) error {
	for _, path := range paths {
		if IsRemote(path) {
			object, err := m.storage.Stat(ctx, path)
			if err != nil {
				return err
			}
			m.before[path] = object
		}
	}
	return nil
}

// Policy says which existing objects a job may replace. Its rules are those of [publish.Transaction].
type Policy struct {
	Force   bool
	Owned   func(path string) bool
	IsInput func(path string) bool
}

// transfer is one output on its way to object storage.
type transfer struct {
	staging string
	main    Object   // as it was before
	changed []Object // the companions to upload, as they were before
}

// Publish uploads the outputs that are staged in the mirror, once it knows that all may be. It
// gives note each object as it now is.
func (m *Mirror) Publish(ctx context.Context, outputs []*publish.Output, policy Policy, note func(Object)) error {
	var transfers []transfer
	for _, output := range outputs {
		t, err := m.plan(ctx, output, policy, note)
		if err != nil {
			return err
		}
		transfers = append(transfers, t)
	}
	for _, object := range m.fetched {
		if err := m.unchanged(ctx, object); err != nil {
			return err
		}
	}
	for _, t := range transfers {
		if err := m.send(ctx, t, note); err != nil {
			return err
		}
	}
	return m.removeUnused(ctx, outputs, policy)
}

// removeUnused removes the companions that an earlier run wrote and the new outputs lack.
func (m *Mirror) removeUnused(ctx context.Context, outputs []*publish.Output, policy Policy) error {
	for _, output := range outputs {
		for _, local := range output.UnusedPaths() {
			path := m.Remote(local)
			old := m.before[path]
			written := slices.ContainsFunc(outputs, func(o *publish.Output) bool { return slices.Contains(o.Paths(), local) })
			if old.ETag == "" || written || m.isInput(local, policy) || !policy.Owned(path) || m.unchanged(ctx, old) != nil {
				continue
			}
			if err := m.storage.Remove(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Mirror) isInput(local string, policy Policy) bool {
	return m.fetched[local].ETag != "" || policy.IsInput(m.Remote(local))
}

func (m *Mirror) plan(ctx context.Context, output *publish.Output, policy Policy, note func(Object)) (transfer, error) {
	t := transfer{staging: output.Staging}
	for i, local := range output.Paths() {
		path := m.Remote(local)
		old := m.before[path]
		old.Path = path
		if err := m.unchanged(ctx, old); err != nil {
			return t, err
		}
		var refusal error
		switch {
		case old.ETag == "":
		case m.isInput(local, policy):
			refusal = publish.ErrInput(URL(path))
		case i > 0 && !policy.Force && !policy.Owned(path):
			refusal = publish.ErrCompanion(URL(path), output.Written[0])
		}
		switch {
		case refusal != nil && !m.same(ctx, t, path):
			return t, refusal
		case i == 0:
			t.main = old
		case refusal != nil:
			note(old)
		default:
			t.changed = append(t.changed, old)
		}
	}
	return t, nil
}

func (m *Mirror) unchanged(ctx context.Context, object Object) error {
	now, err := m.storage.Stat(ctx, object.Path)
	if err == nil && now.ETag != object.ETag {
		return conflict(object.Path)
	}
	return err
}

func (t transfer) staged(path string) string { return filepath.Join(t.staging, filepath.Base(path)) }

func (t transfer) backup() string { return filepath.Join(t.staging, publish.HiddenPrefix+"old") }

// same reports whether an object holds the bytes that are staged for it.
func (m *Mirror) same(ctx context.Context, t transfer, path string) bool {
	_, err := m.storage.download(ctx, path, t.backup())
	return err == nil && publish.SameContent(t.staged(path), t.backup())
}

// send uploads the companions and then the main file. An old main file is taken away first, so
// that it never stands beside new companions, and is put back if none of them arrives.
func (m *Mirror) send(ctx context.Context, t transfer, note func(Object)) error {
	restore := func() error { return nil }
	if len(t.changed) > 0 && t.main.ETag != "" {
		if _, err := m.storage.download(ctx, t.main.Path, t.backup()); err != nil {
			return err
		}
		if err := m.storage.Remove(ctx, t.main.Path); err != nil {
			return err
		}
		t.main.ETag = ""
		restore = func() error {
			ctx := context.WithoutCancel(ctx)
			err := m.unchanged(ctx, t.changed[0])
			if err == nil {
				_, err = m.storage.upload(ctx, t.backup(), t.main)
			}
			return err
		}
	}
	for i, old := range slices.Concat(t.changed, []Object{t.main}) {
		object, err := m.storage.upload(ctx, t.staged(old.Path), old)
		if err != nil && i == 0 {
			return errors.Join(err, restore())
		} else if err != nil {
			return err
		}
		note(object)
	}
	return nil
}
