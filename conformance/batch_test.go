//go:build linux

package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	toONNX  = "input: models/**/*.prototxt\nstages:\n  - encode: {path: \"out/${dir}/${name}.onnx\"}\n"
	toCaffe = "input: models/**/*.prototxt\nstages:\n  - encode: {path: \"out/${dir}/${name}.prototxt\"}\n"
)

func TestBatchWithBrokenModels(t *testing.T) {
	s := newModelStore(t, toONNX)
	var broken []string
	for i := range 1000 {
		name := fmt.Sprintf("models/%d/m%d", i%7, i)
		s.addModel(name, i)
		if i%20 == 0 {
			broken = append(broken, name+".prototxt")
			s.write(name+[]string{".prototxt", ".caffemodel"}[i/20%2], [][]byte{nil, []byte("layer {"), s.weights[:999]}[i/20%3])
		}
	}
	first := s.run(3)
	first.want(t, 950, 0, 50)
	for _, name := range broken {
		if !strings.Contains(first.text, "\n  "+name+"\n") {
			t.Errorf("the summary does not name %s", name)
		}
	}
	if published := len(s.tree("out")); published != 950 {
		t.Errorf("%d files were published", published)
	}
	before := must(os.Stat(s.path("out/1/m1.onnx")))(t)
	s.run(3).want(t, 0, 950, 50)
	noError(t, os.Chtimes(s.path("models/1/m1.caffemodel"), time.Now(), time.Now()))
	_, weights := s.version(-1)
	s.write("models/2/m2.caffemodel", weights)
	s.run(3).want(t, 1, 949, 50)
	if !os.SameFile(before, must(os.Stat(s.path("out/1/m1.onnx")))(t)) {
		t.Error("an output that was up to date was written again")
	}
	s.wantNothingLeft()
}

// Each round changes every model, and kills the runtime or one of its plugins at a random moment.
func TestBatchSurvivesKills(t *testing.T) {
	const models = 40
	s := newModelStore(t, toCaffe+"  - encode: {path: \"out/onnx/${name}.onnx\"}\n")
	known := map[[2]string]bool{} // the pairs of files that belong together
	var took time.Duration
	for version := range 3 {
		for i := range models {
			s.addModel(fmt.Sprintf("models/m%d", i), version)
		}
		start := time.Now()
		s.run(0)
		took = time.Since(start)
		out := s.tree("out")
		known[[2]string{out["m0.prototxt"], out["m0.caffemodel"]}], known[[2]string{out["onnx/m0.onnx"]}] = true, true
	}
	want, random := s.tree("out"), rand.New(rand.NewPCG(1, 2))
	for round := range scaled(200, 30) {
		for i := range models {
			s.addModel(fmt.Sprintf("models/m%d", i), round%2)
		}
		cmd := s.command("run", "pipeline.yaml")
		noError(t, cmd.Start())
		time.Sleep(time.Duration(random.Int64N(int64(took))))
		victims := []int{cmd.Process.Pid}
		if plugins := children(cmd.Process.Pid); round%3 == 0 && len(plugins) > 0 {
			victims = plugins
		}
		_ = syscall.Kill(victims[random.IntN(len(victims))], syscall.SIGKILL)
		_ = cmd.Wait()
		for i := range models {
			read := func(format string) string {
				data, _ := os.ReadFile(s.path(fmt.Sprintf(format, i)))
				return string(data)
			}
			for _, files := range [][2]string{{read("out/m%d.prototxt"), read("out/m%d.caffemodel")}, {read("out/onnx/m%d.onnx")}} {
				if files[0] != "" && !known[files] {
					t.Fatalf("round %d: an output of m%d is partial or mismatched", round, i)
				}
			}
		}
	}
	for i := range models {
		s.addModel(fmt.Sprintf("models/m%d", i), 2)
	}
	s.run(0)
	if got := s.tree("out"); !maps.Equal(got, want) {
		t.Errorf("the last run left %q", slices.Sorted(maps.Keys(got)))
	}
	s.wantNothingLeft()
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func TestBatchEndsCleanlyOnASignal(t *testing.T) {
	s := newModelStore(t, toCaffe)
	for i := range 2000 {
		s.addModel(fmt.Sprintf("models/m%d", i), i)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		noError(t, os.RemoveAll(s.path("out")))
		cmd := background(t, s.command("run", "pipeline.yaml"))
		eventually(t, "a job is done", func() bool { return len(must(filepath.Glob(s.path("out/*.prototxt")))(t)) > 0 })
		plugins := children(cmd.Process.Pid)
		noError(t, cmd.Process.Signal(syscall.SIGSTOP))
		if second := s.run(2); !strings.Contains(second.text, "another run of this pipeline") {
			t.Errorf("a second run says: %s", second.text)
		}
		noError(t, cmd.Process.Signal(signal))
		noError(t, cmd.Process.Signal(syscall.SIGCONT))
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
			t.Errorf("%v: the exit code is %d", signal, cmd.ProcessState.ExitCode())
		}
		for _, pid := range plugins {
			if _, err := os.Stat(fmt.Sprintf("/proc/%d", pid)); err == nil {
				t.Errorf("%v: a plugin is still there", signal)
			}
		}
		s.wantNothingLeft()
	}
}

func TestBatchUnderNohupOutlivesItsTerminal(t *testing.T) {
	s := newModelStore(t, toONNX)
	for i := range 200 {
		s.addModel(fmt.Sprintf("models/m%d", i), i)
	}
	cmd := s.command("run", "pipeline.yaml")
	cmd.Path, cmd.Args = must(exec.LookPath("nohup"))(t), append([]string{"nohup"}, cmd.Args...)
	background(t, cmd)
	eventually(t, "the run is under way", func() bool { return len(must(filepath.Glob(s.path("out")))(t)) > 0 })
	noError(t, cmd.Process.Signal(syscall.SIGHUP))
	noError(t, cmd.Wait())
}

func TestBatchOnAFullDisk(t *testing.T) {
	s := newModelStore(t, toCaffe)
	noError(t, os.Mkdir(s.path("out"), 0o777))
	if err := syscall.Mount("tmpfs", s.path("out"), "tmpfs", 0, "size=1m"); err != nil {
		t.Skip("cannot mount a small filesystem: ", err)
	}
	t.Cleanup(func() { noError(t, syscall.Unmount(s.path("out"), 0)) })
	s.addModel("models/a", 1)
	s.run(0)
	want := s.tree("out")
	_ = os.WriteFile(s.path("out/ballast"), make([]byte, 2<<20), 0o666) // takes all that is left
	s.addModel("models/a", 2)
	if r := s.run(1); !strings.Contains(r.text, "no space left") {
		t.Errorf("the cause is not named: %s", r.text)
	}
	noError(t, os.Remove(s.path("out/ballast")))
	if !maps.Equal(s.tree("out"), want) {
		t.Error("the old outputs changed")
	}
	s.wantNothingLeft()
	s.run(0).want(t, 1, 0, 0)
}

// addTinyModels fills the store with ONNX files of a few kilobytes, all in one folder.
func (s *modelStore) addTinyModels(count int) {
	s.addModel("seed", 0)
	noError(s.t, s.command("convert", "seed.prototxt", "seed.onnx").Run())
	model := must(os.ReadFile(s.path("seed.onnx")))(s.t)
	for i := range count {
		s.write(fmt.Sprintf("models/m%d.onnx", i), model)
	}
}

const rewriteONNX = "input: models/*.onnx\nstages:\n  - encode: {path: \"out/${name}.onnx\"}\n"

func TestBatchOfManyTinyInputs(t *testing.T) {
	for _, count := range []int{scaled(10_000, 200), scaled(100_000, 2000)} {
		s := newModelStore(t, rewriteONNX)
		s.addTinyModels(count)
		first := s.run(0)
		first.want(t, count, 0, 0)
		again := s.run(0)
		again.want(t, 0, count, 0)
		t.Logf("%d inputs: %.1f s and %d MiB; again %.2f s and %d MiB", count, first.Seconds, first.peakMiB, again.Seconds, again.peakMiB)
		if !testing.Short() && max(first.peakMiB, again.peakMiB) > 300 {
			t.Error("over 300 MiB")
		}
	}
}
