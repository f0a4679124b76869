//go:build linux

package conformance

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/batch"
)

// modelStore is a folder of Caffe models with a pipeline file, and a home and a temporary folder
// of its own.
type modelStore struct {
	t        *testing.T
	dir      string
	env      []string
	prototxt []byte
	weights  []byte
}

// newModelStore skips the test unless the oracles are there, as the other slow tests do.
func newModelStore(t *testing.T, pipeline string) *modelStore {
	folderFromEnv(t, "PIPELINE_ORACLES")
	s := &modelStore{t: t, dir: t.TempDir()}
	s.prototxt = must(os.ReadFile("../examples/models/tinynet.prototxt"))(t)
	s.weights = must(os.ReadFile("../examples/models/tinynet.caffemodel"))(t)
	temp := must(os.MkdirTemp("", "t"))(t) //nolint:usetesting // t.TempDir is too long for a socket's path
	t.Cleanup(func() { noError(t, os.RemoveAll(temp)) })
	s.env = []string{"HOME=" + s.path("home"), "TMPDIR=" + temp}
	s.write("pipeline.yaml", []byte(pipeline))
	return s
}

func (s *modelStore) path(name string) string { return filepath.Join(s.dir, name) }

func (s *modelStore) write(name string, data []byte) {
	noError(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	noError(s.t, os.WriteFile(s.path(name), data, 0o666))
}

// version returns a prototxt and a caffemodel that both show a number.
func (s *modelStore) version(n int) (prototxt, weights []byte) {
	weights = bytes.Clone(s.weights)
	binary.LittleEndian.PutUint32(weights[len(weights)/2&^3:], math.Float32bits(float32(n)))
	return bytes.Replace(s.prototxt, []byte(`"tinynet"`), fmt.Appendf(nil, `"v%d"`, n), 1), weights
}

func (s *modelStore) addModel(name string, version int) {
	prototxt, weights := s.version(version)
	s.write(name+".prototxt", prototxt)
	s.write(name+".caffemodel", weights)
}

func (s *modelStore) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), must(buildBinary())(s.t), args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// background starts a command, and ends it with the test.
func background(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	noError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

// batchReport is what --report wrote, with the rest of the run.
type batchReport struct {
	batch.Summary
	Jobs    []batch.Outcome `json:"jobs"`
	text    string
	peakMiB int64
}

// run runs the pipeline, which must exit with that code.
func (s *modelStore) run(exitCode int, flags ...string) *batchReport {
	s.t.Helper()
	_ = os.Remove(s.path("report.json"))
	cmd := s.command(append([]string{"run", "pipeline.yaml", "--report", "report.json", "--log-level", "warn"}, flags...)...)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	noError(s.t, cmd.Start())
	peak := make(chan int64)
	go func() { peak <- watchPeakMiB(cmd.Process.Pid) }()
	_ = cmd.Wait()
	r := &batchReport{text: output.String(), peakMiB: <-peak}
	if cmd.ProcessState.ExitCode() != exitCode {
		s.t.Fatalf("the exit code is %d, not %d:\n%.3000s", cmd.ProcessState.ExitCode(), exitCode, r.text)
	}
	if data, err := os.ReadFile(s.path("report.json")); err == nil {
		noError(s.t, json.Unmarshal(data, r))
		r.text += string(data)
	}
	return r
}

// watchPeakMiB follows a process's peak memory until it ends. Its rusage would not do: that starts
// from the peak of this process.
func watchPeakMiB(pid int) (mib int64) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kib int64
		if _, err := fmt.Sscan(peak, &kib); err != nil {
			return mib
		}
		mib = kib >> 10
	}
}

func (r *batchReport) want(t *testing.T, done, skipped, failed int) {
	t.Helper()
	if r.Done != done || r.Skipped != skipped || r.Failed != failed || len(r.Jobs) != done+skipped+failed {
		t.Fatalf("got %d done, %d skipped, %d failed; want %d, %d, %d\n%.3000s", r.Done, r.Skipped, r.Failed, done, skipped, failed, r.text)
	}
}

// tree returns the files below a folder by name, without a cluster's state.
func (s *modelStore) tree(folder string) map[string]string {
	files := map[string]string{}
	noError(s.t, fs.WalkDir(os.DirFS(s.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, ".pipeline-state") {
			files[name] = string(must(os.ReadFile(s.path(filepath.Join(folder, name))))(s.t))
		}
		return err
	}))
	return files
}

// wantNothingLeft fails if a temporary file or any staging remains.
func (s *modelStore) wantNothingLeft() {
	s.t.Helper()
	left := must(filepath.Glob(strings.TrimPrefix(s.env[1], "TMPDIR=") + "/*"))(s.t)
	noError(s.t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), ".pipeline-") && entry.Name() != ".pipeline-state" {
			left = append(left, path)
		}
		return err
	}))
	if len(left) > 0 {
		s.t.Errorf("left behind: %q", left)
	}
}

// serve starts one of the oracles' servers on a free port of loopback, and returns its address.
func serve(t *testing.T, name string, arguments func(port string) []string, env ...string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	noError(t, listener.Close())
	_, port, _ := net.SplitHostPort(address)
	cmd := exec.Command(filepath.Join(folderFromEnv(t, "PIPELINE_ORACLES"), "servers", "bin", name), arguments(port)...)
	cmd.Env = slices.Concat(env, []string{"HOME=" + t.TempDir()})
	background(t, cmd)
	eventually(t, name+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// scaled returns a count for a full run, or for -short.
func scaled(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}
