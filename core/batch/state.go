package batch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pipeline/pipeline/sdk/diag"
)

// The buckets of the state. Their values are JSON, and their keys are paths. A change of either
// form needs new names here and a migration.
var (
	jobsBucket    = []byte("jobs/1")    // an input, to its job's record
	writtenBucket = []byte("written/1") // an output, to the identities that the pipeline last gave it
)

// state is what a pipeline remembers between runs. It only saves time, so a state that cannot be
// read or written is an empty one. Holding it keeps a second run of the pipeline out.
type state struct {
	db  *bbolt.DB // nil if there is none
	log hclog.Logger
}

// openState opens the state at path, or if that is empty the default one for a pipeline file.
func openState(path, pipeline string, readOnly bool, log hclog.Logger) (*state, error) {
	s := &state{log: log}
	named := path != ""
	var err error
	if !named {
		path, err = defaultStatePath(pipeline)
	}
	if err == nil {
		s.db, err = openDatabase(path, readOnly)
	}
	if errors.Is(err, errDamaged) && !readOnly {
		log.Warn("the state is damaged, so every job runs again", "state", path)
		if err = os.Rename(path, path+".damaged"); err == nil {
			s.db, err = openDatabase(path, readOnly)
		}
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, diag.Errorf("batch.running", "another run of this pipeline is under way").At(diag.Place{File: pipeline}).
			WithHint("wait for it to end")
	case err != nil && !readOnly:
		log.Warn("cannot keep state, so no job will be skipped; name a writable file with --state", "error", err)
	}
	return s, nil
}

func defaultStatePath(pipeline string) (string, error) {
	cache, err := os.UserCacheDir()
	if resolved, err := filepath.EvalSymlinks(pipeline); err == nil {
		pipeline = resolved
	}
	sum := sha256.Sum256([]byte(pipeline))
	return filepath.Join(cache, "pipeline", "state", fmt.Sprintf("%x.db", sum[:12])), err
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
		return db.View(func(tx *bbolt.Tx) error { // meets any damage now, while the state can be replaced
			return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error { return b.ForEach(func(_, _ []byte) error { return nil }) })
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

func (s *state) close() {
	if s.db != nil {
		_ = s.db.Close()
	}
}

func read[T any](bucket *bbolt.Bucket, key string) (value T) {
	if bucket != nil && json.Unmarshal(bucket.Get([]byte(key)), &value) != nil {
		return *new(T)
	}
	return value
}

func lookup[T any](s *state, bucket []byte, key string) (value T) {
	if s.db != nil {
		_ = guarded(func() error {
			return s.db.View(func(tx *bbolt.Tx) error {
				value = read[T](tx.Bucket(bucket), key)
				return nil
			})
		})
	}
	return value
}

// record returns the record of an input's job, or nil.
func (s *state) record(input string) *record { return lookup[*record](s, jobsBucket, input) }

// wrote reports whether the pipeline wrote the file as it now is.
func (s *state) wrote(path string) bool {
	return slices.ContainsFunc(lookup[[]identity](s, writtenBucket, path), func(id identity) bool {
		same, _ := id.holds()
		return same
	})
}

// save stores records by input.
func (s *state) save(records map[string]*record) {
	if s.db == nil || s.db.IsReadOnly() || len(records) == 0 {
		return
	}
	err := guarded(func() error {
		return s.db.Update(func(tx *bbolt.Tx) error {
			for input, r := range records {
				if err := saveRecord(tx, input, r); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		s.log.Warn("cannot save the state, so some jobs will run again", "error", err)
	}
}

func saveRecord(tx *bbolt.Tx, input string, r *record) error {
	put := func(name []byte, key string, value any) error {
		bucket, err := tx.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		bucket.FillPercent = 0.9 // keys come nearly in order
		data, err := json.Marshal(value)
		return errors.Join(err, bucket.Put([]byte(key), data))
	}
	for _, output := range r.Outputs {
		// The file that is there stays ours until the new one has replaced it.
		standing := slices.DeleteFunc(read[[]identity](tx.Bucket(writtenBucket), output.Path), func(id identity) bool {
			if id.Hash == output.Hash {
				return true
			}
			same, _ := id.holds()
			return !same
		})
		if err := put(writtenBucket, output.Path, append(standing, output)); err != nil {
			return err
		}
	}
	return put(jobsBucket, input, r)
}
