package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// scratch is a folder that lasts for all the tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "conformance-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
	for _, process := range oracleProcesses.Range {
		process.(*oracleProcess).stop()
	}
}

var buildBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "pipeline")
	if output, err := exec.Command("go", "build", "-o", path, "../cmd/pipeline").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the command: %w\n%s", err, output)
	}
	return path, nil
})

// outcome is how a run of the command ended.
type outcome struct {
	Stdout, Stderr string
	ExitCode       int
}

// pipeline runs the command, which is built on first use.
func pipeline(t testing.TB, args ...string) outcome {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must(buildBinary())(t), args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		noError(t, err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// tally counts verdicts. `go test -v` prints each, and the totals when the test ends.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func newTally(t testing.TB) *tally {
	s := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("%d right, %d refused, %d wrong", s.count("right"), s.count("refused"), s.count("wrong"))
	})
	return s
}

func (s *tally) add(verdict string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[verdict]++
}

// count returns how many cases were "right", "refused" or "wrong".
func (s *tally) count(verdict string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[verdict]
}

// judged records a case as right, or as wrong if there is a problem, which fails the test.
func (s *tally) judged(t testing.TB, id string, problem error) {
	t.Helper()
	if problem != nil {
		s.add("wrong")
		t.Errorf("wrong    %s: %v", id, problem)
		return
	}
	s.add("right")
	t.Logf("right    %s", id)
}

// refused records a case that the product declined. That does not fail the test.
func (s *tally) refused(t testing.TB, id, reason string) {
	t.Helper()
	s.add("refused")
	t.Logf("refused  %s: %s", id, strings.TrimSpace(reason))
}
