package batch

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.etcd.io/bbolt"

	"github.com/pipeline/pipeline/core/storage"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A pipeline file, and the name of its state, which no release may change.
const (
	somePipeline = "/store/nightly.yaml"
	itsState     = "e20bdda4de39be52d0a0db7b0feaebbe.db"
)

func openState(t *testing.T, folder string) (s *state, done func()) {
	shelf, err := openEmbedded(folder, somePipeline, false, hclog.NewNullLogger())
	check(t, err)
	return &state{shelf: shelf, storage: &storage.Storage{}, log: hclog.NewNullLogger()}, shelf.close
}

// testdata/state-1 holds the first form of the state, with the files that it describes. Never edit it.
func TestTheFirstFormOfStateStillOpens(t *testing.T) {
	store := t.TempDir()
	check(t, os.CopyFS(store, os.DirFS("testdata/state-1")))
	text, err := os.ReadFile(filepath.Join(store, "tables.json"))
	check(t, err)
	var tables map[string]map[string]json.RawMessage
	check(t, json.Unmarshal([]byte(strings.ReplaceAll(string(text), "/store", store)), &tables))
	db, err := bbolt.Open(filepath.Join(store, itsState), 0o600, nil)
	check(t, err)
	check(t, db.Update(func(tx *bbolt.Tx) error {
		for name, table := range tables {
			bucket, err := tx.CreateBucket([]byte(name))
			check(t, err)
			for key, value := range table {
				check(t, bucket.Put([]byte(key), value))
			}
		}
		return nil
	}))
	check(t, db.Close())

	s, done := openState(t, store)
	defer done()
	if !s.wrote(t.Context(), filepath.Join(store, "out", "a.prototxt")) {
		t.Error("the output is no longer known as the pipeline's")
	}
	r := s.record(t.Context(), filepath.Join(store, "models", "a.prototxt"))
	today := &record{Program: "6390a063c6a4cb48c2ed7a62d771698a", Steps: "676ce751d3a3815ea0b7094117fdc418"}
	if why, _ := r.staleness(t.Context(), s.storage, today); why != "" {
		t.Fatal("the job would run: ", why)
	}
	check(t, os.WriteFile(filepath.Join(store, "models", "a.caffemodel"), nil, 0o600))
	if why, _ := r.staleness(t.Context(), s.storage, today); !strings.Contains(why, "a.caffemodel") {
		t.Errorf("new weights give the reason %q", why)
	}
}

func TestDamagedStateMendsItself(t *testing.T) {
	folder := t.TempDir()
	records := map[string]*record{}
	for i := range 200 {
		records[fmt.Sprint("/models/", i)] = &record{Read: []identity{{Path: "weights"}}}
	}
	// run returns how many records it found.
	run := func() (found int) {
		s, done := openState(t, folder)
		defer done()
		for input := range records {
			if r := s.record(t.Context(), input); r != nil && len(r.Read) == 0 {
				t.Fatal("a record that has lost its inputs is believed")
			} else if r != nil {
				found++
			}
		}
		s.save(t.Context(), records)
		return found
	}
	run()
	path := filepath.Join(folder, itsState)
	sound, err := os.ReadFile(path)
	check(t, err)
	random, page := rand.New(rand.NewPCG(1, 2)), os.Getpagesize()
	for round := range 90 {
		damaged := []byte(string(sound))
		switch at := random.IntN(16) * page % len(sound); round % 3 {
		case 0:
			damaged = damaged[:at+random.IntN(2)*100]
		case 1:
			clear(damaged[at : at+page])
		default:
			damaged = []byte(strings.Replace(string(sound), `"read"`, `"reed"`, round))
		}
		check(t, os.WriteFile(path, damaged, 0o600))
		run()
		run()
		if found := run(); found != len(records) {
			t.Fatalf("round %d: two runs later the state has %d records", round, found)
		}
	}
}

func TestFilesWithEqualTimesAreToldApart(t *testing.T) {
	folder := t.TempDir()
	old, fresh := filepath.Join(folder, "1"), filepath.Join(folder, "2")
	check(t, os.WriteFile(old, []byte("old"), 0o600))
	check(t, os.WriteFile(fresh, []byte("new"), 0o600))
	id, err := identify(old)
	check(t, err)
	other, err := stampOf(fresh)
	check(t, err)
	if other.Inode == 0 {
		t.Skip("no inodes here")
	}
	id.Path, id.Stamp.Modified, id.Stamp.Changed = fresh, other.Modified, other.Changed
	if same, _ := id.holds(t.Context(), nil); same {
		t.Error("another file passes for the one that was read")
	}
}

func TestAProgramIsKnownByItsContent(t *testing.T) {
	folder := t.TempDir()
	s, done := openState(t, folder)
	defer done()
	install := func(content string) string {
		path := filepath.Join(folder, "program")
		check(t, os.WriteFile(path+".new", []byte(content), 0o600))
		check(t, os.Rename(path+".new", path))
		return s.hashProgram(t.Context(), path)
	}
	if first, again, next := install("one"), install("one"), install("three"); first != again || first == next {
		t.Errorf("the hashes are %s, %s and %s", first, again, next)
	}
}
