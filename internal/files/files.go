// Package files owns the two questions whose answers decide whether a job must be redone: is this
// file as it was, and which files match this pattern? Plugins and the runtime must ask them alike.
package files

import (
	"fmt"
	"os"

	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Stamp returns the size and time of a regular file.
func Stamp(path string) (*pluginpb.File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return &pluginpb.File{Path: path, Size: info.Size(), ModifiedUnixNanos: info.ModTime().UnixNano()}, nil
}
