package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/diag"
)

// embedded is the shelf of a run on one machine: a bbolt file. Holding it keeps a second run of
// the pipeline out.
type embedded struct {
	db *bbolt.DB // nil if there is none
	// damaged says that the file has shown damage since it was opened.
	damaged atomic.Bool
}

// openEmbedded opens a pipeline's state in a folder, or if that is empty in the user's cache.
func openEmbedded(folder, pipeline string, readOnly bool, log hclog.Logger) (*embedded, error) {
	if storage.IsRemote(folder) {
		return nil, diag.Errorf("batch.state", "a run on one machine keeps its state in a local folder, not in %s", storage.URL(folder))
	}
	var err error
	if folder == "" {
		folder, err = os.UserCacheDir()
		folder = filepath.Join(folder, "pipeline", "state")
	}
	s, path := &embedded{}, filepath.Join(folder, pipelineKey(pipeline)+".db")
	if err == nil {
		s.db, err = openDatabase(path, readOnly)
	}
	if errors.Is(err, errDamaged) && !readOnly {
		log.Warn("the state is damaged, so every job runs again", "state", path)
		if err = os.Remove(path); err == nil {
			s.db, err = openDatabase(path, readOnly)
		}
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrRunning(pipeline)
	case err != nil && !readOnly:
		log.Warn("cannot keep state, so no job will be skipped; name a writable folder with --state", "error", err)
	}
	return s, nil
}

// ErrRunning is the refusal of a second run of one pipeline file.
func ErrRunning(pipeline string) error {
	return diag.Errorf("batch.running", "another run of this pipeline is under way").At(diag.Place{File: pipeline}).
		WithHint("wait for it to end")
}

// pipelineKey names a pipeline's state after its file, by whichever link it is reached.
func pipelineKey(path string) string {
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(folder, filepath.Base(path))
	}
	return hashOf(path)
}

var errDamaged = errors.New("the state is damaged")

func openDatabase(path string, readOnly bool) (db *bbolt.DB, err error) {
	if !readOnly {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
	}
	// Writes are not synced: they survive a kill, and after a power cut each record is still held
	// against the files before it is believed.
	options := &bbolt.Options{Timeout: time.Nanosecond, ReadOnly: readOnly, NoSync: true, NoGrowSync: true}
	err = guarded(func() error {
		if db, err = bbolt.Open(path, 0o600, options); err != nil {
			return err
		}
		// Every run reads the jobs, so damage to them is met now, while the state can be replaced.
		// The other tables are left out of memory until they are needed.
		return db.View(func(tx *bbolt.Tx) error {
			if jobs := tx.Bucket([]byte(jobsTable)); jobs != nil {
				return jobs.ForEach(func(_, _ []byte) error { return nil })
			}
			return nil
		})
	})
	if err == nil {
		return db, nil
	}
	if db != nil {
		_ = db.Close()
	}
	if _, system := errors.AsType[*os.PathError](err); system || errors.Is(err, bolterrors.ErrTimeout) {
		return nil, err
	}
	return nil, errors.Join(errDamaged, err)
}

// guarded turns the panics with which bbolt meets a damaged file into an error.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return use()
}

// close removes a damaged file, which would otherwise fail in the same way in every run.
func (s *embedded) close() {
	if s.db == nil {
		return
	}
	if s.damaged.Load() && !s.db.IsReadOnly() {
		defer os.Remove(s.db.Path())
	}
	_ = s.db.Close()
}

func (s *embedded) transact(begin func(func(*bbolt.Tx) error) error, use func(*bbolt.Tx) error) error {
	if s.db == nil || s.damaged.Load() {
		return nil
	}
	err := guarded(func() error { return begin(use) })
	if errors.Is(err, errDamaged) {
		s.damaged.Store(true)
	}
	return err
}

func (s *embedded) get(_ context.Context, table, key string) (value []byte) {
	_ = s.transact(s.db.View, func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket([]byte(table)); bucket != nil {
			value = bytes.Clone(bucket.Get([]byte(key)))
		}
		return nil
	})
	return value
}

func (s *embedded) put(_ context.Context, entries []entry) error {
	return s.transact(s.db.Update, func(tx *bbolt.Tx) error {
		for _, e := range entries {
			bucket, err := tx.CreateBucketIfNotExists([]byte(e.table))
			if err != nil {
				return err
			}
			bucket.FillPercent = 0.9 // keys come nearly in order
			if err := bucket.Put([]byte(e.key), e.value); err != nil {
				return err
			}
		}
		return nil
	})
}
