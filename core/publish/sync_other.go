//go:build !linux

package publish

// syncAll makes files and folders durable.
func syncAll(paths []string) error { return syncEach(paths) }
