package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// ballastSize is memory that is allocated and never touched, so it is not resident. The collector
// counts it as live, and so lets a small heap gather this much more garbage between collections.
// Raising GOGC would do that too, but would also multiply a large heap.
const ballastSize = 12 << 20

// Serve offers a format to the runtime that started this process, and exits when the runtime has
// finished or has died. It is all that a plugin's main function does.
func Serve(format *Format) {
	if os.Getenv(handshake.Config.MagicCookieKey) != handshake.Config.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "This is the %q format plugin for pipeline, which starts it when it is needed.\n"+
			"Put it in a folder of $PIPELINE_PLUGIN_PATH as pipeline-plugin-%s, or list it under `plugins:` in a pipeline file.\n",
			format.Name, format.Name)
		os.Exit(2)
	}
	// A handshake that no one is left to read must not end the process before it has tidied up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go exitWithRuntime(os.Stdin)
	ballast := make([]byte, ballastSize)
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake.Config,
		Plugins:         plugin.PluginSet{"format": registration{server: newServer(format)}},
		GRPCServer:      newGRPCServer,
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true}),
	})
	runtime.KeepAlive(ballast)
	exit(1) // it could not listen, and has said why
}

// exitWithRuntime waits for the end of a pipe that only the runtime holds open. The system closes
// it however the runtime ends.
func exitWithRuntime(lifeline io.Reader) {
	_, _ = io.Copy(io.Discard, lifeline) // an error ends it too
	exit(0)
}

// exit removes the socket's folder, which is still there if the runtime died before it had connected.
func exit(code int) {
	folder := os.Getenv(plugin.EnvUnixSocketDir)
	// The socket may be made between the listing and the removal, so there is more than one try.
	for try := 0; try < 3 && folder != ""; try++ {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), "plugin") {
				_ = os.Remove(filepath.Join(folder, entry.Name()))
			}
		}
		if err := os.Remove(folder); err == nil || errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	os.Exit(code)
}

func newGRPCServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(handshake.Window), grpc.StaticConnWindowSize(handshake.Window),
		grpc.ReadBufferSize(handshake.Buffer), grpc.WriteBufferSize(handshake.Buffer),
		// Workers keep their grown stacks from call to call. go-plugin's own streams occupy two.
		grpc.NumStreamWorkers(uint32(2+2*runtime.GOMAXPROCS(0))),
	)...)
}

// registration is the form in which go-plugin takes a service.
type registration struct {
	plugin.NetRPCUnsupportedPlugin
	server pluginpb.FormatServer
}

func (r registration) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	pluginpb.RegisterFormatServer(s, r.server)
	return nil
}

func (registration) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
