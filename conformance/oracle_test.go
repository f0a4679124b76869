package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// defaultTolerance is relative to an output's largest magnitude.
const defaultTolerance = 1e-3

// python returns a command that runs the interpreter of an environment: onnx, caffe or opencv.
func python(t testing.TB, environment string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(filepath.Join(folderFromEnv(t, "PIPELINE_ORACLES"), environment, "bin", "python"), args...)
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "GLOG_minloglevel=2")
	return cmd
}

// runScript runs a script of the oracle folder in a process of its own, and returns what it prints.
func runScript(t testing.TB, environment, script string, args ...string) []byte {
	t.Helper()
	cmd := python(t, environment, append([]string{filepath.Join("oracle", script)}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return stdout
}

// backendData returns the folder of the onnx package's test models.
func backendData(t testing.TB) string {
	t.Helper()
	pattern := filepath.Join(folderFromEnv(t, "PIPELINE_ORACLES"), "onnx/lib/python3*/site-packages/onnx/backend/test/data")
	found := must(filepath.Glob(pattern))(t)
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found[0]
}

// judge holds an ONNX file against a recorded reference, as `onnx_reference.py check` does.
// The error says what differs.
func judge(t testing.TB, model, reference string, tolerance float64) error {
	t.Helper()
	return oracle(t, "onnx").objection("onnx_reference.check", model, reference, tolerance)
}

// errOracleDied is the answer to a call that ended its process, as Caffe does to reject a net.
var errOracleDied = errors.New("the oracle's process ended")

// oracleProcess is a Python process that outlives its calls, so that they do not each pay for imports.
type oracleProcess struct {
	command func() *exec.Cmd

	mu       sync.Mutex
	running  *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
	stderr   bytes.Buffer
}

var oracleProcesses sync.Map // by environment

// oracle returns the process of an environment: onnx, caffe or opencv.
func oracle(t testing.TB, environment string) *oracleProcess {
	t.Helper()
	template := python(t, environment, filepath.Join("oracle", "serve.py"))
	process, _ := oracleProcesses.LoadOrStore(environment, &oracleProcess{command: func() *exec.Cmd {
		return &exec.Cmd{Path: template.Path, Args: template.Args, Env: template.Env}
	}})
	return process.(*oracleProcess)
}

// call calls a function of a script in the oracle folder, such as "onnx_reference.check", and
// decodes what it returns into result, which may be nil. An exception is an error.
func (p *oracleProcess) call(result any, function string, arguments ...any) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		if err := p.start(); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(p.requests).Encode(map[string]any{"function": function, "arguments": arguments}); err != nil {
		return err
	}
	answer := struct {
		Result any
		Error  string
	}{Result: result}
	if err := p.answers.Decode(&answer); errors.Is(err, io.EOF) {
		p.stop()
		return fmt.Errorf("%w: %s", errOracleDied, p.stderr.Bytes()[max(0, p.stderr.Len()-1000):])
	} else if err != nil {
		return err
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return nil
}

// objection calls a function that says what is wrong, or returns nothing.
func (p *oracleProcess) objection(function string, arguments ...any) error {
	var problem string
	if err := p.call(&problem, function, arguments...); err != nil || problem == "" {
		return err
	}
	return errors.New(problem)
}

func (p *oracleProcess) start() (err error) {
	cmd := p.command()
	p.stderr.Reset()
	cmd.Stderr = &p.stderr
	if p.requests, err = cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.running, p.answers = cmd, json.NewDecoder(stdout)
	return nil
}

func (p *oracleProcess) stop() {
	if p.running != nil {
		p.requests.Close()
		_ = p.running.Wait() // its calls have reported any failure
		p.running = nil
	}
}
