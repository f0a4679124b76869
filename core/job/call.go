package job

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// call is one request to a plugin.
type call struct {
	plugin  *host.Plugin
	method  pluginpb.Method
	model   *Model // nil for Decode
	path    string
	options Options
	// optionsOf is the call that declares the options, if it is another.
	optionsOf pluginpb.Method
}

// do makes a call, and returns its diagnostics with their places completed. The error is for a
// call that gave no result.
func (j *Job) do(c call) (*pluginpb.Result, diag.List, error) {
	request, err := j.request(c)
	if err != nil {
		return nil, nil, err
	}
	result, err := j.send(c, request)
	if err != nil {
		return nil, nil, err
	}
	diagnostics := diag.FromProto(result.GetDiagnostics())
	for i := range diagnostics {
		j.locate(&diagnostics[i], c, result)
	}
	return result, diagnostics, j.noteFiles(result)
}

// send repeats a call until the job's source has all the files that the plugin wants.
func (j *Job) send(c call, request *pluginpb.Request) (*pluginpb.Result, error) {
	for {
		var reported int64
		result, err := c.plugin.Call(j.ctx, c.method, request, func(total int64) {
			if j.spec.Progress != nil && total > reported {
				j.spec.Progress(total - reported)
				reported = total
			}
		})
		if err != nil {
			return nil, err
		}
		if again, err := j.fetch(pathsOf(result.GetRead()), result.GetSearched()...); err != nil || !again {
			return result, err
		}
	}
}

// must makes a call, and fails on any diagnostic that is worse than a warning.
func (j *Job) must(c call) (*pluginpb.Result, error) {
	result, diagnostics, err := j.do(c)
	if err != nil {
		return nil, err
	}
	return result, j.Report(diagnostics...)
}

func (j *Job) request(c call) (*pluginpb.Request, error) {
	request := &pluginpb.Request{Path: c.path, Workspace: j.workspace, WeightsOptional: j.spec.WeightsOptional}
	if c.method == pluginpb.Lower {
		request.Path = j.spec.Input
	}
	if c.model != nil {
		request.Model = c.model.wire
		if c.method != pluginpb.Validate && !c.plugin.Description.GetChecksChecksums() {
			if err := j.verifyChecksums(c.model); err != nil {
				return nil, err
			}
		}
	}
	if len(c.options) == 0 {
		request.Options = []byte("{}")
		return request, nil
	}
	var err error
	if request.Options, err = json.Marshal(c.options); err != nil {
		return nil, err
	}
	if c.optionsOf == "" {
		c.optionsOf = c.method
	}
	request.Auxiliary = map[string][]byte{}
	return request, j.auxiliary(j.engine.Schema(c.plugin.Description, c.optionsOf), map[string]any(c.options), request.Auxiliary)
}

func (j *Job) verifyChecksums(m *Model) error {
	for _, ref := range m.outline.Refs {
		if err := j.store.Verify(&ir.Tensor{Name: ref.Tensor, Ref: &ref.Ref}); err != nil {
			return err
		}
	}
	return nil
}

// locate gives a line the file that it belongs to, and names outputs as the user does.
func (j *Job) locate(d *diag.Diagnostic, c call, result *pluginpb.Result) {
	if d.File == "" && d.Line > 0 {
		if c.model != nil {
			d.File = c.model.text
		} else {
			d.File = firstRead(result, c.path)
		}
		if d.File == "" {
			d.Line, d.Column = 0, 0
		}
	}
	for _, o := range j.outputs.Outputs {
		d.Message = strings.ReplaceAll(d.Message, o.Staging, filepath.Dir(o.Path))
		if filepath.Dir(d.File) == o.Staging {
			d.File, d.Line, d.Column = filepath.Join(filepath.Dir(o.Path), filepath.Base(d.File)), 0, 0
		}
	}
}

func firstRead(result *pluginpb.Result, otherwise string) string {
	if read := result.GetRead(); len(read) > 0 {
		return read[0].GetPath()
	}
	return otherwise
}
