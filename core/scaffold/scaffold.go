// Package scaffold owns the Go module that a new plugin starts as.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
)

const module = "github.com/pipeline/pipeline"

// The template is a plugin named by the placeholder. It is compiled and tested where it stands.
//
//go:embed template
var template embed.FS

const placeholder = "newformat"

// SDK is a checkout of this project.
type SDK struct {
	path string
	// requirements is its go.mod after the module line. With those and its go.sum, a plugin builds
	// from what the checkout has already downloaded.
	requirements string
	sums         []byte
}

// FindSDK returns the checkout at path. With no path it is the one around the current folder, or
// else the one that this program was built in.
func FindSDK(path string) (*SDK, error) {
	if path != "" {
		sdk, err := openSDK(path)
		if err != nil {
			return nil, diag.Errorf("plugin.sdk", "%s is not a checkout of pipeline: %v", path, err)
		}
		return sdk, nil
	}
	current, _ := os.Getwd() // without one, the other place remains
	_, source, _, _ := runtime.Caller(0)
	for _, folder := range []string{current, source} {
		for ; filepath.IsAbs(folder) && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
			if sdk, err := openSDK(folder); err == nil {
				return sdk, nil
			}
		}
	}
	return nil, diag.Errorf("plugin.sdk", "a plugin needs the SDK, whose module is not published").
		WithHint("name a checkout of pipeline with --sdk")
}

func openSDK(path string) (*SDK, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(path, "go.mod"))
	if err != nil {
		return nil, err
	}
	line := regexp.MustCompile(`(?m)^module ` + regexp.QuoteMeta(module) + `\r?\n`).FindIndex(text)
	if line == nil {
		return nil, errors.New("its go.mod is of another module")
	}
	sums, err := os.ReadFile(filepath.Join(path, "go.sum"))
	return &SDK{path, string(text[line[1]:]), sums}, err
}

// Write makes a folder, which must not exist, with a plugin for the format of that name.
func Write(folder, name string, sdk *SDK) error {
	program := filepath.Base(folder)
	const goMod = "module %s\n\nrequire %s v0.0.0\n\nreplace %[2]s => %q\n%s"
	files := map[string][]byte{
		"go.mod":     fmt.Appendf(nil, goMod, program, module, sdk.path, sdk.requirements),
		"go.sum":     sdk.sums,
		".gitignore": []byte("/" + program + "\n"),
	}
	rename := strings.NewReplacer("template/", "", placeholder, name).Replace
	_ = fs.WalkDir(template, ".", func(path string, _ fs.DirEntry, _ error) error {
		if text, err := template.ReadFile(path); err == nil { // only a folder cannot be read
			files[rename(path)] = []byte(rename(string(text)))
		}
		return nil
	})

	if err := os.Mkdir(folder, 0o777); errors.Is(err, fs.ErrExist) {
		return diag.Errorf("plugin.exists", "%s exists", folder).WithHint("remove it, or choose another name")
	} else if err != nil {
		return err
	}
	err := os.Mkdir(filepath.Join(folder, "testdata"), 0o777)
	for path, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, path), data, 0o666))
	}
	if err != nil {
		_ = os.RemoveAll(folder) // the first error says more
	}
	return err
}
