package host

import (
	"os"
	"syscall"
)

// needsTLS is true because go-plugin listens on a loopback port here, which any user can reach.
const needsTLS = true

func socketParent() string { return os.TempDir() }

// ownGroup keeps the console's Ctrl-C from the plugin.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(p *os.Process) {
	_ = p.Kill() // fails only if it has ended
}
