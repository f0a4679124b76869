//go:build unix

package host

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// needsTLS is false because the socket lies in a folder that only this user can enter.
const needsTLS = false

// maxSocketParent leaves room for two folders and the socket in macOS's limit of 103 bytes.
const maxSocketParent = 39

func socketParent() string {
	folder := os.TempDir()
	if len(folder) > maxSocketParent || !filepath.IsAbs(folder) || strings.ContainsAny(folder, "|\n") { // the handshake's separators
		return "/tmp"
	}
	return folder
}

// ownGroup keeps the terminal's Ctrl-C from the plugin, and lets killGroup reach its children.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // fails only if the group is empty
	_ = p.Kill()                              // in case it has left its group
}
