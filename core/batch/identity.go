package batch

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/djherbis/times"
	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/core/storage"
)

// identity recognises a file: at once by its stamp, and by its content if only that has changed.
type identity struct {
	Path  string `json:"path"`
	Stamp stamp  `json:"stamp"`
	Hash  string `json:"hash"`
}

type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
	// Changed is the time of the last change to the inode, which a copy that keeps times cannot set.
	Changed int64 `json:"changed"`
	// Inode tells apart files that were made at one moment, when a link or a folder is switched between them.
	Inode uint64 `json:"inode,omitempty"`
}

func stampOf(path string) (stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}, err
	}
	s := stamp{Size: info.Size(), Modified: info.ModTime().UnixNano(), Inode: inodeOf(info)}
	if t := times.Get(info); t.HasChangeTime() {
		s.Changed = t.ChangeTime().UnixNano()
	}
	return s, nil
}

// identify reads a file. The stamp is from before that, so a later change cannot hide behind it.
func identify(path string) (identity, error) {
	s, err := stampOf(path)
	if err != nil {
		return identity{}, err
	}
	hash, err := hashFile(path)
	return identity{path, s, hash}, err
}

// identityOf recognises an object by its ETag, which the server derives from the content.
func identityOf(object storage.Object) identity {
	return identity{object.Path, stamp{Size: object.Size}, "etag:" + object.ETag}
}

// hashOf hashes a value's JSON.
func hashOf(value any) string {
	data, _ := json.Marshal(value) // options and strings always have one
	sum := xxh3.Hash128(data).Bytes()
	return hex.EncodeToString(sum[:])
}

var hashBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	buffer := hashBuffers.Get().(*[256 << 10]byte)
	defer hashBuffers.Put(buffer)
	h := xxh3.New()
	// Hiding the file's WriteTo makes the copy use the buffer.
	_, err = io.CopyBuffer(h, struct{ io.Reader }{f}, buffer[:])
	sum := h.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), err
}

// holds reports whether the file is still the one identified. If it was only touched, the stamp
// is brought up to date and touched is true.
func (id *identity) holds(ctx context.Context, s *storage.Storage) (same, touched bool) {
	if storage.IsRemote(id.Path) {
		object, err := s.Stat(ctx, id.Path)
		return err == nil && identityOf(object) == *id, false
	}
	now, err := stampOf(id.Path)
	switch {
	case err != nil || now.Size != id.Stamp.Size:
		return false, false
	case now == id.Stamp:
		return true, false
	}
	if hash, err := hashFile(id.Path); err != nil || hash != id.Hash {
		return false, false
	}
	id.Stamp = now
	return true, true
}
