package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// drainTime bounds the wait for output that a process which left the plugin's group holds open.
const drainTime = 200 * time.Millisecond

// child is a plugin's operating system process. It is go-plugin's runner.Runner, in place of the
// usual one, which shares the host's standard input and process group and may never return from a kill.
type child struct {
	cmd    *exec.Cmd
	stderr io.Writer
	stdout *output

	lifeline *os.File      // the plugin's standard input; it exits when this closes
	keep     func() bool   // lifts spawn's time limit, and is false if it has passed
	exited   chan struct{} // closed when the process is gone and its output has been read
}

func newChild(cmd *exec.Cmd, stderr io.Writer) *child {
	return &child{cmd: cmd, stderr: stderr, exited: make(chan struct{})}
}

// spawn starts the process, and kills it if ctx ends before keep is called.
func (c *child) spawn(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	stdin, lifeline, errIn := os.Pipe()
	stdout, stdoutEnd, errOut := os.Pipe()
	stderr, stderrEnd, errErr := os.Pipe()
	defer closeAll(stdin, stderrEnd)
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr, c.cmd.SysProcAttr = stdin, stdoutEnd, stderrEnd, ownGroup()
	err := errors.Join(errIn, errOut, errErr)
	if err == nil {
		err = explainExec(c.cmd.Start())
	}
	if err != nil {
		closeAll(lifeline, stdout, stdoutEnd, stderr)
		return err
	}
	c.lifeline = lifeline
	c.keep = context.AfterFunc(ctx, c.kill)

	c.stdout = newOutput(stdoutEnd)
	var readers sync.WaitGroup
	readers.Go(func() { c.stdout.read(stdout) })
	readers.Go(func() { _, _ = io.Copy(c.stderr, stderr) })
	go func() {
		_ = c.cmd.Wait()         // the outcome is in ProcessState
		killGroup(c.cmd.Process) // whatever the plugin started
		closeAll(stdoutEnd)
		giveUp := time.AfterFunc(drainTime, func() { closeAll(stdout, stderr) })
		readers.Wait()
		giveUp.Stop()
		closeAll(lifeline, stdout, stderr)
		close(c.exited)
	}()
	return nil
}

func explainExec(err error) error {
	cause, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, fs.ErrPermission):
		return hinted{cause.Err, "make the file executable, with chmod +x"}
	case errors.Is(err, fs.ErrNotExist): // the file itself is known to be there
		return errors.New("the interpreter or loader that it names does not exist")
	}
	return hinted{cause.Err, "a plugin is a program for this system, or a script that starts with #!"}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // they are pipes, and may be nil or closed
	}
}

func (c *child) spawned() bool { return c.lifeline != nil }

func (c *child) kill() {
	select {
	case <-c.exited: // its number may be another process's by now
	default:
		killGroup(c.cmd.Process)
	}
}

// stop tells the process to exit, kills it after the grace period, and waits until it is gone.
func (c *child) stop(grace time.Duration) {
	closeAll(c.lifeline)
	defer time.AfterFunc(grace, c.kill).Stop()
	<-c.exited
}

// The rest is what go-plugin asks of a runner.

func (c *child) Start(context.Context) error     { return nil }
func (c *child) Kill(context.Context) error      { return nil } // connect does so, and waits
func (c *child) Diagnose(context.Context) string { return "" }
func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) ID() string                      { return strconv.Itoa(c.cmd.Process.Pid) }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }

func (c *child) Stdout() io.ReadCloser {
	return io.NopCloser(strings.NewReader(c.stdout.handshake() + "\n"))
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

// PluginToHost refuses a port without TLS, which any user of the machine could call.
func (c *child) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" && !needsTLS {
		cause := fmt.Errorf("it listens on %.20s, which other users could reach", network)
		return "", "", hinted{cause, "listen on a socket in $PLUGIN_UNIX_SOCKET_DIR"}
	}
	return network, address, nil
}
