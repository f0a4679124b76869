package host

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/status"

	"github.com/pipeline/pipeline/sdk/diag"
)

const (
	codeStart   = "plugin.start"
	codeCrashed = "plugin.crashed"
	codeHung    = "plugin.hung"
	codeOutput  = "plugin.output"
	codeFailed  = "plugin.failed"
)

// ErrCrashed marks the error of a call whose process died under it or had to be killed. The cause may lie
// in another call that shared the process, so the job deserves a second try under [Alone].
var ErrCrashed = errors.New("the plugin crashed")

// crash is a diagnostic that is also ErrCrashed.
type crash struct{ diag.Diagnostic }

func (c crash) Is(target error) bool { return target == ErrCrashed }
func (c crash) Unwrap() error        { return c.Diagnostic }

// hinted is a cause with its way out.
type hinted struct {
	error
	hint string
}

// fault returns a diagnostic about the plugin, with the last that it wrote to standard error.
func (p *process) fault(code, format string, args ...any) diag.Diagnostic {
	d := diag.Errorf(code, "%v %s", p.plugin, fmt.Sprintf(format, args...))
	if words := p.stderr.String(); words != "" {
		d.Message += "\nits standard error ends:\n" + words
	}
	return d
}

func (p *process) startFault(cause error) error {
	d := p.fault(codeStart, "did not start: %v", cause)
	if h, ok := errors.AsType[hinted](cause); ok {
		d.Hint = h.hint
	}
	return d
}

func rpcMessage(err error) string {
	s := status.Convert(err)
	return fmt.Sprintf("%s (%v)", s.Message(), s.Code())
}
