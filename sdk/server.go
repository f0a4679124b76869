package sdk

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// progressInterval is the least time between two progress events of a call.
const progressInterval = 100 * time.Millisecond

type eventStream = grpc.ServerStreamingServer[pluginpb.Event]

// server is a format as a gRPC service.
type server struct {
	pluginpb.UnimplementedFormatServer
	format       *Format
	running      sync.Map // a call's name to its context.CancelFunc
	restoreStdio func()
}

func newServer(format *Format) *server {
	// go-plugin reroutes these over gRPC before it serves, which loses a process's last words.
	stdout, stderr := os.Stdout, os.Stderr
	return &server{format: format, restoreStdio: sync.OnceFunc(func() { os.Stdout, os.Stderr = stdout, stderr })}
}

func (s *server) Describe(context.Context, *pluginpb.DescribeRequest) (*pluginpb.Description, error) {
	s.restoreStdio()
	return s.format.Describe(), nil
}

func (s *server) Decode(r *pluginpb.Request, events eventStream) error {
	return s.answer(pluginpb.Decode, r, events)
}

func (s *server) Validate(r *pluginpb.Request, events eventStream) error {
	return s.answer(pluginpb.Validate, r, events)
}

func (s *server) Encode(r *pluginpb.Request, events eventStream) error {
	return s.answer(pluginpb.Encode, r, events)
}

func (s *server) Lower(r *pluginpb.Request, events eventStream) error {
	return s.answer(pluginpb.Lower, r, events)
}

func (s *server) Raise(r *pluginpb.Request, events eventStream) error {
	return s.answer(pluginpb.Raise, r, events)
}

func (s *server) Cancel(_ context.Context, r *pluginpb.CancelRequest) (*pluginpb.CancelResponse, error) {
	if cancel, ok := s.running.Load(r.GetCall()); ok {
		cancel.(context.CancelFunc)()
	}
	return &pluginpb.CancelResponse{}, nil
}

func (s *server) answer(method pluginpb.Method, request *pluginpb.Request, events eventStream) error {
	s.restoreStdio()
	ctx, cancel := context.WithCancel(events.Context())
	defer cancel()
	name := strings.Join(metadata.ValueFromIncomingContext(ctx, handshake.CallKey), "")
	s.running.Store(name, cancel)
	defer s.running.Delete(name)

	out := &eventSender{stream: events, last: time.Now()}
	result := s.format.Invoke(ctx, method, request, out.progress)
	if faults := checkPaths(result); faults != nil {
		result = &pluginpb.Result{Diagnostics: faults.Proto()}
	}
	return out.finish(result)
}

func checkPaths(result *pluginpb.Result) diag.List {
	paths := append([]string(nil), result.GetWritten()...)
	for _, file := range result.GetRead() {
		paths = append(paths, file.GetPath())
	}
	for _, search := range result.GetSearched() {
		paths = append(append(paths, search.GetFolder(), search.GetPattern()), search.GetFound()...)
	}
	return handshake.CheckPaths(paths...)
}

// eventSender thins out a call's progress, which comes from any goroutine, and ends it with the result.
type eventSender struct {
	mu       sync.Mutex
	stream   eventStream
	last     time.Time
	finished bool
}

func (e *eventSender) progress(total int64) {
	if !e.mu.TryLock() {
		return
	}
	defer e.mu.Unlock()
	if e.finished || time.Since(e.last) < progressInterval {
		return
	}
	e.last = time.Now()
	// A broken stream also ends the call's context.
	_ = e.stream.Send(&pluginpb.Event{Kind: &pluginpb.Event_Progress{Progress: &pluginpb.Progress{Bytes: total}}})
}

func (e *eventSender) finish(result *pluginpb.Result) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finished = true
	return e.stream.Send(&pluginpb.Event{Kind: &pluginpb.Event_Result{Result: result}})
}
