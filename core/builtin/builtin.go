// Package builtin owns the formats that are linked into a program. They are plugins like any
// other: the program serves each by starting itself again.
package builtin

import (
	"os"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/sdk"
)

// serveArgument, with a format's name after it, is the command line of a plugin process.
const serveArgument = "__serve-plugin"

// Register returns the formats as a host takes them. In a process that was started to be one of
// them, it serves that format and exits, so call it before doing anything else.
func Register(formats ...*sdk.Format) []host.Builtin {
	for _, format := range formats {
		if len(os.Args) == 3 && os.Args[1] == serveArgument && os.Args[2] == format.Name {
			sdk.Serve(format)
			os.Exit(0)
		}
	}
	builtins := make([]host.Builtin, len(formats))
	for i, format := range formats {
		builtins[i] = host.Builtin{Description: format.Describe(), Args: []string{serveArgument, format.Name}}
	}
	return builtins
}
