package job

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// written is what the last Encode wrote.
type written struct {
	output *publish.Output
	format string
	steps  int // of the history, up to the model that was written
}

// WarmWriter starts the plugin that a later Encode will need, while earlier stages run.
func (j *Job) WarmWriter(format, path string) {
	if writer, err := j.engine.Writer(j.ctx, format, path); err == nil {
		writer.Warm()
	}
}

// Encode stages the job's model for an absolute path, translating it if need be. The job's model
// stays as it is. The format may be empty. The options are those of Encode and Raise.
func (j *Job) Encode(path, format string, options Options) error {
	writer, m, err := j.prepareEncode(path, format, options)
	if err != nil {
		return err
	}
	output, err := j.outputs.Stage(path)
	if err != nil {
		return err
	}
	options = j.engine.route(options, writer, pluginpb.Encode)
	result, err := j.must(call{plugin: writer, method: pluginpb.Encode, model: m, path: output.Staged(), options: options})
	if err != nil {
		return err
	}
	if err := acceptWritten(output, result.GetWritten()); err != nil {
		return fmt.Errorf("the %s plugin %w", writer.Description.GetName(), err)
	}
	for _, companion := range Companions(writer, path) {
		if name := filepath.Base(companion); !slices.Contains(output.Written, name) {
			output.Unused = append(output.Unused, name)
		}
	}
	j.written = &written{output, writer.Description.GetName(), len(j.history)}
	return nil
}

// CheckEncode fails if Encode would refuse the job's model. It writes nothing.
func (j *Job) CheckEncode(format string, options Options) error {
	writer, err := j.engine.Writer(j.ctx, format, "")
	if err != nil {
		return err
	}
	name := "model"
	if types := writer.Description.GetFileTypes(); len(types) > 0 {
		name += types[0].GetExtension()
	}
	if _, _, err = j.prepareEncode(filepath.Join(j.workspace, name), format, options); err != nil {
		return err
	}
	return j.verifyChecksums(j.Model()) // as Encode would, while it copies
}

func (j *Job) prepareEncode(path, format string, options Options) (*host.Plugin, *Model, error) {
	writer, err := j.engine.Writer(j.ctx, format, path)
	if err != nil {
		return nil, nil, err
	}
	m, err := j.writable(j.Model(), writer, options)
	if err != nil {
		return nil, nil, err
	}
	return writer, m, j.checkForEncode(m, writer, path, j.routeForEncode(options, writer, pluginpb.Encode))
}

// acceptWritten checks a plugin's account of what it wrote.
func acceptWritten(output *publish.Output, names []string) error {
	if len(names) == 0 || names[0] != filepath.Base(output.Path) {
		return fmt.Errorf("did not write %s as its first file", filepath.Base(output.Path))
	}
	for _, name := range names {
		if name != filepath.Base(name) || !filepath.IsLocal(name) || publish.IsHidden(name) {
			return fmt.Errorf("reports writing %q, which is not a plain file name", name)
		}
		if _, err := files.Stamp(filepath.Join(output.Staging, name)); err != nil {
			return fmt.Errorf("reports writing %q, and did not", name)
		}
	}
	output.Written = names
	return nil
}

// ReadBack decodes what the last Encode wrote. It returns the history that led to that file, with
// the file's model as a last step, and the path that the file is bound for.
func (j *Job) ReadBack() ([]Step, string, error) {
	if j.written == nil {
		return nil, "", errors.New("no encode came before this stage")
	}
	said := len(j.result.Diagnostics)
	m, err := j.Load(j.written.output.Staged(), j.written.format, nil)
	if err != nil {
		return nil, "", err
	}
	j.result.Diagnostics = j.result.Diagnostics[:said] // the reader's warnings would be taken to be about the input
	steps := slices.Clip(j.history[:j.written.steps])
	if source := steps[len(steps)-1].Model; source.Dialect() == m.Dialect() {
		m.options = source.options // no file holds them, and both models must be lowered alike
	}
	return append(steps, Step{Stage: "encode", Model: m}), j.written.output.Path, nil
}
