// Package acceptance owns the conformance suite for format plugins. It knows a plugin only by its
// description and its calls, so it serves a Go format in a test's process and any executable alike.
package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Caller makes calls to a plugin. The error is for a call that gave no result. A call has let go of
// its files when it returns, even if it was cancelled.
type Caller interface {
	Call(ctx context.Context, method pluginpb.Method, request *pluginpb.Request, progress func(int64)) (*pluginpb.Result, error)
}

// Outcome is how one check ended.
type Outcome struct {
	Subject, Check string
	Err            error  // why it failed
	Skipped        string // why it does not apply
}

// Suite checks one plugin.
type Suite struct {
	Description *pluginpb.Description
	Plugin      Caller
	Folder      string // absolute and empty, for the suite's files
	Report      func(Outcome)

	folders int
}

// skip is the error of a check that does not apply.
type skip string

func (s skip) Error() string { return string(s) }

// check runs and reports one check. It is true if that passed.
func (s *Suite) check(ctx context.Context, subject, name string, run func() error) bool {
	if ctx.Err() != nil {
		return false
	}
	err := run()
	outcome := Outcome{Subject: subject, Check: name, Err: err}
	if reason, ok := errors.AsType[skip](err); ok {
		outcome.Err, outcome.Skipped = nil, string(reason)
	}
	if ctx.Err() == nil {
		s.Report(outcome)
	}
	return err == nil
}

// General runs the checks that need no sample.
func (s *Suite) General(ctx context.Context) {
	name := s.Description.GetName()
	s.check(ctx, name, "description", s.declaration)
	if s.Description.Has(pluginpb.Decode) {
		s.check(ctx, name, "missing input", func() error { return s.missingInput(ctx) })
	}
	if s.Description.Has(pluginpb.Encode) {
		s.check(ctx, name, "checksums", func() error { return s.checksums(ctx) })
		s.check(ctx, name, "cancellation", func() error { return s.cancelEncode(ctx) })
		s.writing(ctx, "a standard model", func() (*model, error) { return s.writableDense(ctx, smallWidth) }, "")
	}
}

// File runs the checks on a sample, at an absolute path, that the plugin should decode.
func (s *Suite) File(ctx context.Context, subject, path string) {
	var m *model
	decode := func() (*model, error) { return s.decode(ctx, path) }
	if !s.check(ctx, subject, "decode", func() (err error) { m, err = repeatable(decode); return err }) {
		return
	}
	if s.Description.Has(pluginpb.Validate) && m.dialect() == s.Description.GetDialect().GetName() {
		s.check(ctx, subject, "validate", func() error { return s.validate(ctx, m, "") })
	}
	if s.Description.Has(pluginpb.Encode) && s.writes(m.dialect()) {
		s.writing(ctx, subject, func() (*model, error) { return m, nil }, path)
	}
	if s.Description.Has(pluginpb.Lower) {
		s.check(ctx, subject, "lower", func() error { return s.lower(ctx, m) })
	}
	s.check(ctx, subject, "truncated input", func() error { return s.spoil(ctx, m, path, truncate) })
	s.check(ctx, subject, "damaged input", func() error { return s.spoil(ctx, m, path, damage) })
	s.check(ctx, subject, "cancellation", func() error { return s.cancelDecode(ctx, m, path) })
}

// Model runs the checks on a model, in its wire form, that the plugin should encode. It is in a
// dialect that the plugin writes, or else in standard operators.
func (s *Suite) Model(ctx context.Context, subject string, wire []byte) {
	s.writing(ctx, subject, func() (*model, error) { return s.writable(ctx, wire) }, "")
}

// declaration holds a description against itself.
func (s *Suite) declaration() error {
	d := s.Description
	var faults []error
	demand := func(holds bool, fault string) {
		if !holds {
			faults = append(faults, errors.New(fault))
		}
	}
	demand(d.GetName() != "", "it has no name")
	demand(d.GetVersion() != "", "it has no version")
	demand(d.Has(pluginpb.Decode) || d.Has(pluginpb.Encode), "it can neither decode nor encode")
	demand(d.GetDialect().GetName() != "" || !d.Has(pluginpb.Lower) && !d.Has(pluginpb.Raise), "it translates, but has no dialect")
	for _, method := range pluginpb.Methods {
		if text := d.GetCalls()[string(method)]; text != "" {
			demand(json.Unmarshal([]byte(text), &option.Schema{}) == nil, fmt.Sprintf("the options of %s are not a JSON Schema", method))
		}
	}
	return errors.Join(faults...)
}

// newFolder returns an empty folder that lasts as long as the suite's.
func (s *Suite) newFolder() (string, error) {
	s.folders++
	path := filepath.Join(s.Folder, strconv.Itoa(s.folders))
	return path, os.Mkdir(path, 0o700)
}

// refusal is the error of a call that declined its input in the proper way, with diagnostics.
type refusal struct{ diag.List }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// call makes one call, in a new workspace unless the request has one.
func (s *Suite) call(ctx context.Context, method pluginpb.Method, request *pluginpb.Request) (_ *pluginpb.Result, err error) {
	if request.Workspace == "" {
		if request.Workspace, err = s.newFolder(); err != nil {
			return nil, err
		}
	}
	request.Options = []byte("{}")
	result, err := s.Plugin.Call(ctx, method, request, nil)
	if err != nil {
		return nil, err
	}
	var faults diag.List
	for _, d := range diag.FromProto(result.GetDiagnostics()) {
		switch {
		case d.Code == "plugin.panic" || d.Code == "plugin.failed":
			return nil, d
		case d.Fails() && d.Message == "":
			return nil, fmt.Errorf("%s failed with no message", method)
		case d.Severity == diag.Error, d.Fails() && method != pluginpb.Validate:
			faults = append(faults, d)
		}
	}
	if faults != nil {
		return nil, refusal{faults}
	}
	return result, nil
}
