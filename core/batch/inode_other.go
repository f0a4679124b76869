//go:build !unix

package batch

import "io/fs"

func inodeOf(fs.FileInfo) uint64 { return 0 }
