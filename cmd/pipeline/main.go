// Command pipeline converts, checks and optimises network files.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/pipeline/pipeline/core/builtin"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/plugins/pickle"
	"github.com/pipeline/pipeline/sdk"
)

// formats are the built-in plugins.
var formats = []*sdk.Format{onnx.Format, caffe.Format, pickle.Format}

func main() {
	a := &app{builtins: builtin.Register(formats...)}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// With SIGPIPE caught, a closed output is an error, and the temporary files still go.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	code := a.execute(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}
