package job

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Named returns the plugin of the format that users call name.
func (e *Engine) Named(ctx context.Context, name string) (*host.Plugin, error) {
	plugin, err := e.Host.Find(ctx, func(d *pluginpb.Description) bool { return d.GetName() == name })
	if plugin != nil || err != nil {
		return plugin, err
	}
	names := e.formatNames(ctx)
	hint := diag.Suggest(name, names)
	if hint == "" {
		hint = "the formats are " + strings.Join(names, ", ")
	}
	return nil, diag.Errorf("format.unknown", "there is no format %q", name).WithHint(hint)
}

// Builtins describes the built-in formats.
func (e *Engine) Builtins() []*pluginpb.Description {
	formats := make([]*pluginpb.Description, len(e.builtins))
	for i, builtin := range e.builtins {
		formats[i] = builtin.Description
	}
	return formats
}

// Formats describes every format that loads. It starts each plugin that is not built in.
func (e *Engine) Formats(ctx context.Context) []*pluginpb.Description {
	var formats []*pluginpb.Description
	for _, found := range e.Host.All(ctx) {
		if found.Err == nil {
			formats = append(formats, found.Plugin.Description)
		}
	}
	return formats
}

func (e *Engine) formatNames(ctx context.Context) []string {
	var names []string
	for _, format := range e.Formats(ctx) {
		names = append(names, format.GetName())
	}
	return names
}

// Writer returns the plugin that writes path: the format's if one is named, or else the extension's.
func (e *Engine) Writer(ctx context.Context, format, path string) (*host.Plugin, error) {
	return e.choose(ctx, pluginpb.Encode, format, path, func(d *pluginpb.Description) bool { return fileType(d, path) != nil })
}

// reader returns the plugin that reads path, which starts with head. Magic bytes outrank the
// extension, though no plugin is looked for on their account alone.
func (e *Engine) reader(ctx context.Context, format, path string, head []byte) (*host.Plugin, error) {
	hasMagic := func(d *pluginpb.Description) bool {
		return slices.ContainsFunc(d.GetFileTypes(), func(t *pluginpb.FileType) bool {
			return len(t.GetMagic()) > 0 && bytes.HasPrefix(head, t.GetMagic())
		})
	}
	match := func(d *pluginpb.Description) bool { return hasMagic(d) || fileType(d, path) != nil }
	if slices.ContainsFunc(e.Builtins(), hasMagic) {
		match = hasMagic
	}
	return e.choose(ctx, pluginpb.Decode, format, path, match)
}

func (e *Engine) choose(
	ctx context.Context, method pluginpb.Method, format, path string, match func(*pluginpb.Description) bool,
) (*host.Plugin, error) {
	if format != "" {
		plugin, err := e.Named(ctx, format)
		if err == nil && !plugin.Description.Has(method) {
			err = diag.Errorf("format.no-call", "the format %s cannot %s", format, method)
		}
		return plugin, err
	}
	plugin, err := e.Host.Find(ctx, func(d *pluginpb.Description) bool { return d.Has(method) && match(d) })
	if plugin != nil || err != nil {
		return plugin, err
	}
	flag := map[pluginpb.Method]string{pluginpb.Decode: "--from", pluginpb.Encode: "--to"}[method]
	return nil, diag.Errorf("format.unknown", "no format can %s a file named %q", method, filepath.Base(path)).
		WithHint("name one of " + strings.Join(e.formatNames(ctx), ", ") + " with " + flag + ", or with `format` under " + string(method))
}

// owner returns the plugin that validates and translates a dialect, or nil.
func (e *Engine) owner(ctx context.Context, dialect string) (*host.Plugin, error) {
	return e.Host.Find(ctx, func(d *pluginpb.Description) bool { return d.GetDialect().GetName() == dialect })
}

// fileType returns the plugin's file type with the longest extension that path has, or nil.
func fileType(d *pluginpb.Description, path string) *pluginpb.FileType {
	var best *pluginpb.FileType
	name := strings.ToLower(filepath.Base(path))
	for _, t := range d.GetFileTypes() {
		if strings.HasSuffix(name, t.GetExtension()) && len(t.GetExtension()) > len(best.GetExtension()) {
			best = t
		}
	}
	return best
}

// Stem returns a file's name without its extension, which may have two dots if a built-in format says so.
func (e *Engine) Stem(path string) string {
	name, length := filepath.Base(path), len(filepath.Ext(path))
	for _, builtin := range e.builtins {
		length = max(length, len(fileType(builtin.Description, path).GetExtension()))
	}
	if stem := name[:max(len(name)-length, 0)]; strings.Trim(stem, ".") != "" {
		return stem
	}
	return name // a stem of dots would lead out of the folder that it is put in
}

// Companions returns the paths of the files that a plugin may write beside path.
func Companions(plugin *host.Plugin, path string) []string {
	t := fileType(plugin.Description, path)
	var paths []string
	for _, extension := range t.GetCompanions() {
		paths = append(paths, path[:len(path)-len(t.GetExtension())]+extension)
	}
	return paths
}
