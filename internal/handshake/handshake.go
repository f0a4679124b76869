// Package handshake owns what the runtime and the SDK must agree on to reach each other.
// docs/protocol.md states the same for plugins in other languages.
package handshake

import (
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-plugin"

	"github.com/pipeline/pipeline/sdk/diag"
)

// Version changes only when plugins that were built before would no longer work.
const Version = 1

// Config tells a plugin that the runtime started it, and not a person. It is no secret.
var Config = plugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: "PIPELINE_PLUGIN", MagicCookieValue: "format"}

// Silence is how long a call may go without an event before it has hung.
const Silence = 60 * time.Second

// CallKey is the gRPC metadata that names a call, so that Cancel can refer to it.
const CallKey = "pipeline-call"

const (
	// Window lets a large graph cross without waiting for acknowledgements. Fixing it also turns
	// off gRPC's bandwidth probes, which cost a round trip on small calls.
	Window = 64 << 20
	// Buffer is the most that one system call moves over the socket.
	Buffer = 256 << 10
)

// CheckPaths refuses paths that are not UTF-8, since protobuf cannot carry them as strings.
func CheckPaths(paths ...string) diag.List {
	for _, path := range paths {
		if !utf8.ValidString(path) {
			return diag.List{diag.Errorf("path.encoding", "the path %q is not valid UTF-8", path).WithHint("rename the file or folder")}
		}
	}
	return nil
}
