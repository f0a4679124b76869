//go:build unix

package host

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestFindStartsNothingForABuiltin(t *testing.T) {
	f := newFixture(t)
	marker := filepath.Join(f.temp, "started")
	script(t, f.plugins, "other", "touch "+marker)
	_, err := f.Executables()
	must(t, err)
	p, err := f.Find(t.Context(), named("actor"))
	must(t, err)
	f.Close()
	if p.current != nil {
		t.Error("the built-in plugin was started")
	}
	wantEmpty(t, f.temp)
}

func TestFindDiscoversBesideABrokenPlugin(t *testing.T) {
	f := newFixture(t)
	config, err := os.UserConfigDir()
	must(t, err)
	config = filepath.Join(config, "pipeline", "plugins")
	must(t, os.MkdirAll(config, 0o700))
	script(t, f.plugins, "broken", "exit 1")
	script(t, f.plugins, "one", "$SERVE one")
	script(t, config, "two", "$SERVE two")
	for _, name := range []string{"one", "two"} {
		p, err := f.Find(t.Context(), named(name))
		must(t, err)
		if pid, err := act(t.Context(), p, "pid"); err != nil || pid == "" {
			t.Errorf("%s: %v", name, err)
		}
	}
	var got []string
	for _, found := range f.All(t.Context()) {
		got = append(got, fmt.Sprint(filepath.Base(found.Path), " ", found.Err == nil))
	}
	want := ". true, pipeline-plugin-one true, pipeline-plugin-two true, pipeline-plugin-broken false"
	if strings.Join(got, ", ") != want {
		t.Errorf("All gave %q", got)
	}
}

func TestTheCurrentFolderIsNeverSearched(t *testing.T) {
	f := newFixture(t)
	script(t, f.plugins, "here", "$SERVE here")
	t.Chdir(f.plugins)
	t.Setenv(pathVariable, ":.:../"+filepath.Base(f.plugins))
	if p, err := f.Find(t.Context(), named("here")); p != nil || err != nil {
		t.Errorf("got %v, %v", p, err)
	}
}

func TestAPluginThatDoesNotStartSaysWhy(t *testing.T) {
	for name, test := range map[string]struct{ body, want string }{
		"exits":       {"echo 'No module named grpc' >&2; exit 3", "ended before its handshake (exit status 3)\nits standard error ends:\n  No module"},
		"prints":      {"echo Loading...; $SERVE x", `it printed "Loading..." to standard output`},
		"prefixes":    {"printf Loading; $SERVE x", `it printed "Loading1|1|unix`},
		"floods":      {"yes | tr -d '\\n'", `it printed "yyy`},
		"newer":       {"echo '1|2|unix|/none|grpc'; cat", "version 2 of the plugin protocol, and this pipeline speaks version 1"},
		"silent":      {"cat", "gave no handshake in"},
		"tcp":         {"echo '1|1|tcp|127.0.0.1:0|grpc'; cat", "other users could reach"},
		"deaf":        {`echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/none|grpc"; cat`, "Describe call failed"},
		"certificate": {`PLUGIN_CLIENT_CERT=x; export PLUGIN_CLIENT_CERT; $SERVE x`, "holds a certificate"},
		"misnamed":    {"$SERVE 'My Format'", `its name "My Format"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if name == "silent" {
				f.patience.start = 100 * time.Millisecond
			}
			path := script(t, f.plugins, name, test.body)
			_, err := f.Find(t.Context(), named("x"))
			wantFault(t, err, codeStart, path, test.want)
			wantEmpty(t, f.temp)
		})
	}
}

func TestAFileThatCannotRunSaysWhy(t *testing.T) {
	for _, test := range []struct {
		text string
		mode os.FileMode
		want string
	}{
		{"#!/bin/sh\n", 0o600, "chmod +x"},
		{"#!/no/python\n", 0o700, "interpreter"},
		{"import grpc\n", 0o700, "starts with #!"},
	} {
		f := newFixture(t)
		must(t, os.WriteFile(filepath.Join(f.plugins, FilePrefix+"x"), []byte(test.text), test.mode))
		_, err := f.Find(t.Context(), named("x"))
		wantFault(t, err, codeStart, test.want)
		wantEmpty(t, f.temp)
	}
}

func TestNamesMustNotClash(t *testing.T) {
	f := newFixture(t, Listed{Path: script(t, t.TempDir(), "mine", "$SERVE actor")})
	_, err := f.Find(t.Context(), named("actor"))
	wantFault(t, err, "plugin.clash", "the built-in one", FilePrefix+"mine")

	a, b := script(t, f.plugins, "a", "$SERVE twin"), script(t, f.plugins, "b", "$SERVE twin")
	_, err = f.Find(t.Context(), named("twin"))
	wantFault(t, err, "plugin.clash", a, b)
}

func TestPins(t *testing.T) {
	folder := t.TempDir()
	path := script(t, folder, "mine", "$SERVE mine")
	text, err := os.ReadFile(path)
	must(t, err)
	pin := fmt.Sprintf("%X", sha256.Sum256(text))

	f := newFixture(t, Listed{Path: path}, Listed{Path: path, SHA256: pin})
	p, err := f.Find(t.Context(), named("mine"))
	must(t, err)
	script(t, folder, "mine", "true; $SERVE mine")
	_, err = act(Alone(t.Context()), p, "pid")
	wantFault(t, err, codeStart, "pins "+pin)

	// Being in a plugin folder too is no way round the pin.
	f = newFixture(t, Listed{Path: path, SHA256: pin})
	must(t, os.Symlink(path, filepath.Join(f.plugins, FilePrefix+"link")))
	_, err = f.Find(t.Context(), named("mine"))
	wantFault(t, err, codeStart, "pins "+pin)
}

func TestExecutablesNamesTheProgramAndEveryPlugin(t *testing.T) {
	listed := filepath.Join(t.TempDir(), FilePrefix+"listed")
	f := newFixture(t, Listed{Path: listed})
	script(t, f.plugins, "found", "")
	self, err := os.Executable()
	must(t, err)
	got, err := f.Executables()
	must(t, err)
	if want := []string{self, listed, filepath.Join(f.plugins, FilePrefix+"found")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
