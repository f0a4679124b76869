package acceptance

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func (s *Suite) writes(dialect string) bool {
	writes := s.Description.GetWrites()
	return len(writes) == 0 || slices.Contains(writes, sdk.AnyDialect) || slices.Contains(writes, dialect)
}

// validate asks whether a model is sound, or with a path whether it can be written there.
func (s *Suite) validate(ctx context.Context, m *model, path string) error {
	if !s.Description.Has(pluginpb.Validate) {
		return nil
	}
	_, err := s.call(ctx, pluginpb.Validate, &pluginpb.Request{Model: m.wire, Path: path})
	return err
}

// translate calls Lower or Raise, which may refuse.
func (s *Suite) translate(ctx context.Context, method pluginpb.Method, from *model, dialect string) (*model, error) {
	m, err := s.produce(ctx, method, "", from)
	if err == nil && m.dialect() != dialect {
		return nil, fmt.Errorf("%s gave a model in the %s dialect, not in %s", method, m.dialect(), dialect)
	}
	return m, skipRefusal(err)
}

// skipRefusal is for a model that a plugin is within its rights to decline.
func skipRefusal(err error) error {
	if isRefusal(err) {
		return skip("the plugin refuses the model: " + err.Error())
	}
	return err
}

func (s *Suite) lower(ctx context.Context, m *model) error {
	if m.dialect() != s.Description.GetDialect().GetName() {
		return skip("the sample is not in the plugin's dialect")
	}
	_, err := repeatable(func() (*model, error) { return s.translate(ctx, pluginpb.Lower, m, ir.Standard) })
	return err
}

// writable returns a model in a dialect that Encode takes.
func (s *Suite) writable(ctx context.Context, wire []byte) (*model, error) {
	m, err := newModel(wire)
	if err != nil || s.writes(m.dialect()) {
		return m, err
	}
	if !s.Description.Has(pluginpb.Raise) {
		return nil, skip("the plugin does not take the " + m.dialect() + " dialect")
	}
	raise := func() (*model, error) {
		return s.translate(ctx, pluginpb.Raise, m, s.Description.GetDialect().GetName())
	}
	if slices.ContainsFunc(m.Refs, func(ref ir.NamedRef) bool { return ref.Length >= largeWidth*largeWidth }) {
		return raise() // it would take long to compare
	}
	return repeatable(raise)
}
