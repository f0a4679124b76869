//go:build unix

package host

import (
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

	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func TestConcurrentCallsShareOneProcess(t *testing.T) {
	f := newFixture(t)
	pids := make([]string, 50)
	var group sync.WaitGroup
	for i := range pids {
		group.Go(func() { pids[i], _ = act(t.Context(), f.actor, "pid") })
	}
	group.Wait()
	for _, pid := range pids {
		if pid != pids[0] || pid == "" || pid == strconv.Itoa(os.Getpid()) {
			t.Fatalf("calls ran in %v", pids)
		}
	}
	wantEmpty(t, f.temp)
}

func TestAloneGetsAProcessOfItsOwn(t *testing.T) {
	f := newFixture(t)
	shared := f.act("pid")
	own, err := act(Alone(t.Context()), f.actor, "pid")
	must(t, err)
	if own == shared || alive(own) {
		t.Errorf("the process %s is the shared one or is still there", own)
	}
	_, err = act(Alone(t.Context()), f.actor, "exit")
	wantFault(t, err, codeCrashed)
	if f.act("pid") != shared {
		t.Error("the crash reached the shared process")
	}
}

func TestLargeMessagesCrossBothWays(t *testing.T) {
	f := newFixture(t)
	result, err := f.actor.Call(t.Context(), pluginpb.Encode, &pluginpb.Request{Model: []byte(f.act("big"))}, nil)
	must(t, err)
	if got := result.GetDiagnostics()[0].GetMessage(); got != "10485760" {
		t.Errorf("%s bytes arrived", got)
	}
}

func TestFaultsEndOneCallAndTheNextWorks(t *testing.T) {
	for _, test := range []struct {
		act, code, text string
		restarts        bool
	}{
		{"panic", "plugin.panic", "in the call", false},
		{"look", "path.encoding", `"/caf\xe9" is not valid UTF-8`, false},
		{"pid caf\xe9", "path.encoding", "is not valid UTF-8", false},
		{"exit", codeCrashed, "the actor plugin crashed (exit status 7) during decode\nits standard error ends:\n  out of cheese", true},
		{"panic-aside", codeCrashed, "panic: beside the call", true},
		{"hang", codeHung, "hung in decode", true},
		{"freeze", codeHung, "hung in decode", true},
	} {
		t.Run(test.act, func(t *testing.T) {
			f := newFixture(t)
			if test.code == codeHung {
				f.patience.silence = 500 * time.Millisecond
			}
			before := f.act("pid")
			_, err := act(t.Context(), f.actor, test.act)
			wantFault(t, err, test.code, test.text)
			if errors.Is(err, ErrCrashed) != (test.code == codeCrashed) {
				t.Errorf("errors.Is(err, ErrCrashed) is wrong for %v", err)
			}
			if alive(before) == test.restarts || (f.act("pid") != before) != test.restarts {
				t.Errorf("want a new process in place of the old one: %v", test.restarts)
			}
		})
	}
}

func TestProgressIsThinnedAndKeepsACallAlive(t *testing.T) {
	f := newFixture(t)
	f.patience.silence = 600 * time.Millisecond
	events, start := 0, time.Now()
	_, err := actAnd(t.Context(), f.actor, "work 900ms", func() { events++ })
	must(t, err)
	if most := int(time.Since(start) / (100 * time.Millisecond)); events == 0 || events > most {
		t.Errorf("%d events, want 1 to %d", events, most)
	}
}

func TestABystanderOfAHangHasCrashed(t *testing.T) {
	f := newFixture(t)
	f.patience.silence = 600 * time.Millisecond
	go func() { _, _ = act(t.Context(), f.actor, "hang") }()
	_, err := act(t.Context(), f.actor, "work 1m")
	wantFault(t, err, codeCrashed, "was killed because another job's call hung")
	if !errors.Is(err, ErrCrashed) {
		t.Error("the error is not ErrCrashed")
	}
}

func TestCancellationWaitsForTheCallToEnd(t *testing.T) {
	f := newFixture(t)
	f.patience.grace = 5 * time.Second
	pid, file := f.act("pid"), filepath.Join(f.plugins, "last-write")
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := actAnd(ctx, f.actor, "linger "+file, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(file); err != nil {
		t.Errorf("Call returned before the plugin's last write: %v", err)
	}
	if f.act("pid") != pid {
		t.Error("a plugin that obeyed was killed")
	}
}

func TestCancellationKillsACallThatGoesOn(t *testing.T) {
	f := newFixture(t)
	f.patience.grace = 50 * time.Millisecond
	pid := f.act("pid")
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := actAnd(ctx, f.actor, "hang", cancel); !errors.Is(err, context.Canceled) || alive(pid) {
		t.Errorf("got %v; the process is alive: %v", err, alive(pid))
	}
}

func TestPrintingAfterTheHandshakeFailsOneCall(t *testing.T) {
	f := newFixture(t)
	p, _ := f.Find(t.Context(), named("actor"))
	for verb, want := range map[string]string{"print": `"hello"`, "mutter": `"no line end"`} {
		_, err := act(t.Context(), p, verb)
		if !errors.Is(err, ErrCrashed) || !strings.Contains(err.Error(), "printed "+want+" to standard output during decode") {
			t.Errorf("%s: %v", verb, err)
		}
		f.act("pid")
	}
}

func TestOnlyAllowedVariablesReachAPlugin(t *testing.T) {
	f := newFixture(t)
	want := map[string]string{"AWS_SECRET_ACCESS_KEY": "", "PIPELINE_S3_KEY": "", "PIPELINE_PLUGIN_MODE": "set", "LC_TIME": "set"}
	for name := range want {
		t.Setenv(name, "set")
	}
	for name, value := range want {
		if got := f.act("env " + name); got != value {
			t.Errorf("$%s is %q, want %q", name, got, value)
		}
	}
}

func TestALongTemporaryFolderWorks(t *testing.T) {
	f := newFixture(t)
	long := filepath.Join(f.temp, strings.Repeat("x", 120))
	must(t, os.Mkdir(long, 0o700))
	t.Setenv("TMPDIR", long)
	if f.act("pid") == "" {
		t.Error("no answer")
	}
}

func TestCloseEndsAFrozenPluginAndItsChildren(t *testing.T) {
	f := newFixture(t)
	f.patience.grace = 50 * time.Millisecond
	pid, grandchild := f.act("pid"), f.act("spawn")
	n, _ := strconv.Atoi(pid)
	must(t, syscall.Kill(n, syscall.SIGSTOP))
	f.Close()
	if alive(pid) {
		t.Error("the plugin is still there")
	}
	eventually(t, "the plugin's child ended", func() bool { return !alive(grandchild) })
	_, err := act(t.Context(), f.actor, "pid")
	wantFault(t, err, codeStart, "the run has ended")
}

func TestCloseDuringTheStartLeavesNothing(t *testing.T) {
	for delay := range 12 {
		f := newFixture(t)
		f.actor.Warm()
		time.Sleep(time.Duration(delay) * 700 * time.Microsecond)
		f.Close()
		wantEmpty(t, f.temp)
	}
}

func TestAKilledRunLeavesNothing(t *testing.T) {
	temp := shortTempDir(t)
	run := exec.Command(os.Args[0], "host")
	out, err := run.StdoutPipe()
	must(t, err)
	must(t, run.Start())
	var pid string
	_, err = fmt.Fscan(out, &pid)
	must(t, errors.Join(err, run.Process.Kill()))
	_ = run.Wait()
	eventually(t, "the plugin ended", func() bool { return !alive(pid) })
	wantEmpty(t, temp)
}

func TestAPluginWhoseRunDiedBeforeConnectingTidiesUp(t *testing.T) {
	temp := shortTempDir(t)
	for range 10 {
		folder := filepath.Join(temp, "sockets")
		must(t, os.Mkdir(folder, 0o700))
		reader, writer, err := os.Pipe()
		must(t, err)
		must(t, reader.Close())
		orphan := exec.Command(os.Args[0], "serve", "actor")
		orphan.Env, orphan.Stdout = append(os.Environ(), "PIPELINE_PLUGIN=format", "PLUGIN_UNIX_SOCKET_DIR="+folder), writer
		_ = orphan.Run() // it fails if the folder goes before it listens
		must(t, writer.Close())
		wantEmpty(t, temp)
	}
}

func TestAPluginRunByHandSaysWhatItIs(t *testing.T) {
	out, err := exec.Command(os.Args[0], "serve", "actor").CombinedOutput()
	if err == nil || !strings.Contains(string(out), `the "actor" format plugin for pipeline`) {
		t.Errorf("got %v: %s", err, out)
	}
}

func BenchmarkCall(b *testing.B) {
	f := newFixture(b)
	f.act("pid")
	for b.Loop() {
		f.act("pid")
	}
}

func BenchmarkCallWith10MB(b *testing.B) {
	f := newFixture(b)
	request := &pluginpb.Request{Model: []byte(f.act("big"))}
	for b.Loop() {
		_, err := f.actor.Call(b.Context(), pluginpb.Encode, request, nil)
		must(b, err)
	}
}

func BenchmarkStartCallAndStop(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		_, err := act(Alone(b.Context()), f.actor, "pid")
		must(b, err)
	}
}
