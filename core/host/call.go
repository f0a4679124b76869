package host

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

type eventStream = grpc.ServerStreamingClient[pluginpb.Event]

type rpc func(pluginpb.FormatClient, context.Context, *pluginpb.Request, ...grpc.CallOption) (eventStream, error)

var rpcs = map[pluginpb.Method]rpc{
	pluginpb.Decode:   pluginpb.FormatClient.Decode,
	pluginpb.Validate: pluginpb.FormatClient.Validate,
	pluginpb.Encode:   pluginpb.FormatClient.Encode,
	pluginpb.Lower:    pluginpb.FormatClient.Lower,
	pluginpb.Raise:    pluginpb.FormatClient.Raise,
}

// silenceSteps is the number of steps in which silence is measured. A run that was suspended, and
// has events waiting, then loses one step and not its plugin.
const silenceSteps = 12

// call is one call in progress.
type call struct {
	process *process
	name    string
	heard   atomic.Bool // an event has come since the watch last looked
	hung    atomic.Bool
}

func (p *process) call(
	ctx context.Context, method pluginpb.Method, request *pluginpb.Request, progress func(int64),
) (*pluginpb.Result, error) {
	c := &call{process: p, name: strconv.FormatUint(p.calls.Add(1), 10)}
	// The stream outlasts ctx, because its end is the only sign that the plugin has let go of the files.
	running, finish := context.WithCancel(context.Background())
	go c.watch(running, ctx)
	result, err := c.exchange(running, rpcs[method], request, progress)
	finish()

	lost := err != nil && (p.ending() || status.Code(err) == codes.Unavailable)
	if lost && !p.goneWithin(p.patience.grace) {
		p.kill("its connection broke")
	}
	stray := p.child.stdout.stray()
	if stray != "" {
		p.kill("it printed to standard output")
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case stray != "" && !lost:
		fault := p.fault(codeOutput, "printed %.200q to standard output during %s", stray, method)
		return nil, crash{fault.WithHint(outputHint)}
	case err == nil:
		return result, nil
	case c.hung.Load():
		return nil, p.fault(codeHung, "hung in %s: it gave no sign of progress for %v, and was killed", method, p.patience.silence)
	case lost:
		return nil, crash{p.fault(codeCrashed, "%s during %s", p.death, method)}
	}
	// The process is sound: this is how an exception in another language arrives.
	failure := diag.Errorf(codeFailed, "%v failed in %s: %s", p.plugin, method, rpcMessage(err))
	return &pluginpb.Result{Diagnostics: diag.List{failure}.Proto()}, nil
}

// exchange sends the request and reads events to the end of the stream.
func (c *call) exchange(ctx context.Context, open rpc, request *pluginpb.Request, progress func(int64)) (*pluginpb.Result, error) {
	stream, err := open(c.process.client, metadata.AppendToOutgoingContext(ctx, handshake.CallKey, c.name), request)
	if errors.Is(err, io.EOF) { // the stream broke while the request was on its way
		return nil, status.Error(codes.Unavailable, "the request was not taken")
	} else if err != nil {
		return nil, err
	}
	var result *pluginpb.Result
	for {
		event, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && result == nil:
			return nil, status.Error(codes.Internal, "the call ended without a result")
		case errors.Is(err, io.EOF):
			return result, nil
		case err != nil:
			return nil, err
		case event.GetResult() != nil:
			result = event.GetResult()
		case progress != nil:
			progress(event.GetProgress().GetBytes())
		}
		c.heard.Store(true)
	}
}

// watch ends a call that hangs or whose job is cancelled.
func (c *call) watch(running, job context.Context) {
	step := time.NewTicker(c.process.patience.silence / silenceSteps)
	defer step.Stop()
	for silent := 0; silent < silenceSteps; {
		select {
		case <-running.Done():
			return
		case <-job.Done():
			c.cancel(running)
			return
		case <-step.C:
			if silent++; c.heard.Swap(false) {
				silent = 0
			}
		}
	}
	c.hung.Store(true)
	c.process.kill("another job's call hung")
}

// cancel asks the plugin to end the call, and kills it if the call goes on.
func (c *call) cancel(running context.Context) {
	grace := c.process.patience.grace
	ctx, stop := context.WithTimeout(running, grace)
	defer stop()
	// Asking again covers a request that overtook the call.
	for ctx.Err() == nil {
		_, _ = c.process.client.Cancel(ctx, &pluginpb.CancelRequest{Call: c.name}) // a plugin need not have it
		select {
		case <-ctx.Done():
		case <-time.After(grace / 10):
		}
	}
	if running.Err() == nil {
		c.process.kill("another job's call went on after it was cancelled")
	}
}
