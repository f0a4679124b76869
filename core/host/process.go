package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/pipeline/pipeline/core/tempdir"
	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// process is one life of a plugin, from its start to its death.
type process struct {
	plugin   *Plugin
	patience patience
	stderr   *lastWords
	calls    atomic.Uint64 // numbers the calls

	// ctx ends when the process is to end, with a killOrder as its cause if it gets no time to exit.
	ctx context.Context
	end context.CancelCauseFunc

	ready    chan struct{} // closed when client or startErr is set
	client   pluginpb.FormatClient
	child    *child
	startErr error

	gone  chan struct{} // closed when death is set
	death string        // completes "the plugin ..."
}

// killOrder is why a process is killed.
type killOrder string

func (k killOrder) Error() string { return string(k) }

// launch starts a process in the background.
func launch(plugin *Plugin) *process {
	h := plugin.host
	p := &process{
		plugin: plugin, patience: h.patience, stderr: &lastWords{log: h.log, plugin: plugin},
		ready: make(chan struct{}), gone: make(chan struct{}),
	}
	p.ctx, p.end = context.WithCancelCause(h.ctx)
	if err := h.supervise(p.live); err != nil {
		p.neverStarted(err)
	}
	return p
}

func (p *process) neverStarted(cause error) {
	p.end(nil)
	p.startErr = p.startFault(cause)
	close(p.ready)
	close(p.gone)
}

// live is the process's whole life. go-plugin's Kill is not used: it waits for ever on a frozen
// plugin, and for two seconds on one that lacks go-plugin's own services.
func (p *process) live() {
	cmd, err := p.plugin.command()
	if err != nil {
		p.neverStarted(err)
		return
	}
	c := newChild(cmd, p.stderr)
	conn, err := p.connect(c)
	if err != nil {
		p.neverStarted(err)
		return
	}
	p.plugin.host.log.Debug("started "+p.plugin.String(), "pid", c.ID())
	p.client, p.child = pluginpb.NewFormatClient(conn), c
	close(p.ready)

	select {
	case <-c.exited:
	case <-p.ctx.Done():
	}
	p.end(nil)
	if order, ok := errors.AsType[killOrder](context.Cause(p.ctx)); ok {
		c.stop(0)
		p.death = "was killed because " + string(order)
	} else {
		c.stop(p.patience.grace)
		p.death = "crashed (" + c.cmd.ProcessState.String() + ")"
	}
	_ = conn.Close() // the other end is gone
	close(p.gone)
}

const socketPrefix = "pipeline-rpc-"

// connect starts the child and shakes hands with it. If that fails, the child is gone.
func (p *process) connect(c *child) (*grpc.ClientConn, error) {
	// go-plugin's own limit covers the handshake but not the connection, and cannot be cancelled.
	ctx, cancel := context.WithTimeout(p.ctx, p.patience.start)
	defer cancel()
	// Only a run that was killed while it started a plugin leaves such a folder.
	_ = tempdir.Sweep(socketParent(), socketPrefix, nil)
	sockets, err := tempdir.New(socketParent(), socketPrefix)
	if err != nil {
		return nil, err
	}
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake.Config,
		Plugins:          plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Logger:           hclog.NewNullLogger(),
		SkipHostEnv:      true,
		AutoMTLS:         needsTLS,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: sockets.Path},
		RunnerFunc: func(_ hclog.Logger, spec *exec.Cmd, _ string) (runner.Runner, error) {
			c.cmd.Env = append(allowedEnvironment(), spec.Env...)
			return c, c.spawn(ctx)
		},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithStaticStreamWindowSize(handshake.Window), grpc.WithStaticConnWindowSize(handshake.Window),
			grpc.WithReadBufferSize(handshake.Buffer), grpc.WithWriteBufferSize(handshake.Buffer),
			grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		},
	})
	conn, err := dial(client)
	// A connection outlives its socket's name, so from here on a killed run leaves nothing behind.
	_ = sockets.Remove()
	if !c.spawned() {
		return nil, err
	}
	if inTime := c.keep(); inTime && err == nil {
		return conn, nil
	}
	if conn != nil {
		_ = conn.Close()
	}
	c.stop(0)
	if ctx.Err() != nil {
		return nil, hinted{fmt.Errorf("it gave no handshake in %v", p.patience.start), "a plugin must flush its handshake line"}
	}
	return nil, explainHandshake(c, err)
}

func dial(client *plugin.Client) (conn *grpc.ClientConn, err error) {
	defer func() {
		if recover() != nil { // go-plugin does so at a certificate that it did not ask for
			err = errors.New("its handshake holds a certificate, and none was asked for")
		}
	}()
	protocol, err := client.Client()
	if err != nil {
		return nil, err
	}
	return protocol.(*plugin.GRPCClient).Conn, nil
}

// explainHandshake says in the user's terms why go-plugin gave up on a child.
func explainHandshake(c *child, err error) error {
	line := c.stdout.handshake()
	switch parts := strings.Split(line, "|"); {
	case line == "":
		return fmt.Errorf("it ended before its handshake (%v)", c.cmd.ProcessState)
	case len(parts) < 5 || parts[0] != strconv.Itoa(plugin.CoreProtocolVersion):
		return hinted{fmt.Errorf("it printed %.200q to standard output in place of its handshake", line), outputHint}
	case parts[1] != strconv.Itoa(handshake.Version):
		return hinted{
			fmt.Errorf("it speaks version %.20s of the plugin protocol, and this pipeline speaks version %d", parts[1], handshake.Version),
			"use a release of the plugin that was made for this pipeline",
		}
	}
	return err
}

// await waits until the process takes calls.
func (p *process) await(ctx context.Context) error {
	select {
	case <-p.ready:
		return p.startErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *process) ending() bool { return p.ctx.Err() != nil }

// stop lets the process exit, kills it if it does not, and waits until it is gone.
func (p *process) stop() {
	p.end(nil)
	<-p.gone
}

// kill is stop with no time to exit.
func (p *process) kill(because string) {
	p.end(killOrder(because))
	<-p.gone
}

// goneWithin reports whether the process ends by itself in the given time.
func (p *process) goneWithin(limit time.Duration) bool {
	select {
	case <-p.gone:
		return true
	case <-time.After(limit):
		return false
	}
}
