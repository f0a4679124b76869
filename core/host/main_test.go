//go:build unix

package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// TestMain lets the test binary play a plugin ("serve NAME") or a run that is to be killed ("host").
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "serve":
		sdk.Serve(actor(os.Args[2]))
	case len(os.Args) == 2 && os.Args[1] == "host":
		p, _ := New(Config{Builtins: builtins()}).Find(context.Background(), named("actor"))
		pid, _ := act(context.Background(), p, "pid")
		fmt.Println(pid)
		_, _ = act(context.Background(), p, "hang")
	default:
		// The race detector otherwise sleeps for a second at each exit.
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
		os.Exit(m.Run())
	}
}

// acts are what the actor's Decode does, by the first word of the path. It answers with the text.
var acts = map[string]func(c *sdk.Call, argument string) string{
	"pid":    func(*sdk.Call, string) string { return strconv.Itoa(os.Getpid()) },
	"env":    func(_ *sdk.Call, name string) string { return os.Getenv(name) },
	"big":    func(*sdk.Call, string) string { return strings.Repeat("x", 10<<20) },
	"panic":  func(*sdk.Call, string) string { panic("in the call") },
	"print":  func(*sdk.Call, string) string { fmt.Print(strings.Repeat("hello\n", 100_000)); return "printed" },
	"mutter": func(*sdk.Call, string) string { fmt.Print("no line end"); return "printed" },
	"exit": func(*sdk.Call, string) string {
		fmt.Fprintln(os.Stderr, "out of \x1bcheese")
		os.Exit(7)
		return ""
	},
	"panic-aside": func(*sdk.Call, string) string {
		go panic("beside the call")
		select {}
	},
	"hang": func(c *sdk.Call, _ string) string {
		announce(c)
		select {}
	},
	"freeze": func(*sdk.Call, string) string {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	},
	"work": func(c *sdk.Call, duration string) string {
		limit, _ := time.ParseDuration(duration)
		for start := time.Now(); time.Since(start) < limit; time.Sleep(time.Millisecond) {
			c.Progress(1)
		}
		return "worked"
	},
	"linger": func(c *sdk.Call, file string) string {
		announce(c)
		<-c.Context().Done()
		time.Sleep(30 * time.Millisecond)
		_ = os.WriteFile(file, nil, 0o600)
		return ""
	},
	"spawn": func(*sdk.Call, string) string {
		sleeper := exec.Command("sleep", "60")
		sleeper.Stderr = os.Stderr
		_ = sleeper.Start()
		return strconv.Itoa(sleeper.Process.Pid)
	},
	"look": func(c *sdk.Call, _ string) string { return fmt.Sprint(c.Exists("/caf\xe9")) },
}

// announce sends one progress event, so that a test knows that the call has begun.
func announce(c *sdk.Call) {
	time.Sleep(110 * time.Millisecond)
	c.Progress(1)
}

func actor(name string) *sdk.Format {
	return &sdk.Format{
		Name: name,
		Decode: sdk.WireDecoder(func(c *sdk.Call, path string, _ option.None) ([]byte, error) {
			verb, argument, _ := strings.Cut(path, " ")
			return []byte(acts[verb](c, argument)), nil
		}),
		Encode: sdk.WireEncoder(func(c *sdk.Call, wire []byte, _ string, _ option.None) error {
			c.Report(diag.Infof("actor.size", "%d", len(wire)))
			return nil
		}),
		Validate: sdk.Validator(func(*sdk.Call, *ir.Model) error { return nil }),
	}
}

func builtins() []Builtin {
	return []Builtin{{Description: actor("actor").Describe(), Args: []string{"serve", "actor"}}}
}

func named(name string) func(*pluginpb.Description) bool {
	return func(d *pluginpb.Description) bool { return d.GetName() == name }
}

func act(ctx context.Context, p *Plugin, what string) (string, error) {
	return actAnd(ctx, p, what, nil)
}

// actAnd calls onProgress at each progress event.
func actAnd(ctx context.Context, p *Plugin, what string, onProgress func()) (string, error) {
	result, err := p.Call(ctx, pluginpb.Decode, &pluginpb.Request{Path: what}, func(int64) {
		if onProgress != nil {
			onProgress()
		}
	})
	if err != nil {
		return "", err
	}
	return string(result.GetModel()), diag.FromProto(result.GetDiagnostics()).Err()
}

// fixture is a host with the actor built in, and with its own plugin and temporary folders.
type fixture struct {
	*Host
	t             testing.TB
	actor         *Plugin
	plugins, temp string
	logged        lockedBuffer
}

func newFixture(t testing.TB, listed ...Listed) *fixture {
	f := &fixture{t: t, plugins: t.TempDir(), temp: shortTempDir(t)}
	t.Setenv(pathVariable, f.plugins)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	f.Host = New(Config{Builtins: builtins(), Listed: listed, Log: hclog.New(&hclog.LoggerOptions{Output: &f.logged})})
	t.Cleanup(f.Close)
	if len(listed) == 0 {
		f.actor, _ = f.Find(t.Context(), named("actor"))
	}
	return f
}

// shortTempDir makes the folder in which the host will put its sockets.
func shortTempDir(t testing.TB) string {
	folder, err := os.MkdirTemp("/tmp", "host") //nolint:usetesting // t.TempDir is too long for a socket
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(folder)) })
	t.Setenv("TMPDIR", folder)
	return folder
}

func (f *fixture) act(what string) string {
	f.t.Helper()
	answer, err := act(f.t.Context(), f.actor, what)
	must(f.t, err)
	return answer
}

// script writes a shell script as a plugin. In it, $SERVE NAME becomes the actor.
func script(t testing.TB, folder, name, body string) string {
	executable, err := os.Executable()
	must(t, err)
	path := filepath.Join(folder, FilePrefix+name)
	body = strings.ReplaceAll(body, "$SERVE", "exec '"+executable+"' serve")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t *testing.T, err error, code string, texts ...string) {
	t.Helper()
	faults := diag.From(err, "")
	if len(faults) != 1 || faults[0].Code != code {
		t.Fatalf("got %#v, want one %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q:\n%v", text, err)
		}
	}
}

func wantEmpty(t *testing.T, folder string) {
	t.Helper()
	if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 {
		t.Errorf("left behind: %v %v", entries, err)
	}
}

// alive is false for an orphan that has ended too, which in a container nobody may reap.
func alive(pid string) bool {
	n, _ := strconv.Atoi(pid)
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return !errors.Is(syscall.Kill(n, 0), syscall.ESRCH) && !bytes.Contains(stat, []byte(") Z "))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("it never came true that " + what)
		}
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
