// Command pipeline converts, checks and optimises network files.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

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
	os.Exit(a.execute(interruptible(), os.Args[1:]))
}

// grace is how long a signal is left to work before another may end the program at once. A
// supervisor often sends two together, to the process and to its group.
const grace = 2 * time.Second

// interruptible returns a context that ends when the program is asked to stop.
func interruptible() context.Context {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, stop) })
	// With SIGPIPE caught, a closed output is an error, and the temporary files still go.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx
}
