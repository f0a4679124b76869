package tempdir

import (
	"errors"
	"os"
	"sync"
	"testing"
)

func entries(t *testing.T, folder string) int {
	t.Helper()
	list, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	return len(list)
}

func newDir(t *testing.T, parent, prefix string, abandoned bool) *Dir {
	t.Helper()
	d, err := New(parent, prefix)
	if err != nil {
		t.Fatal(err)
	}
	if abandoned {
		_ = d.lock.file.Unlock() // all that a kill does
	}
	return d
}

func TestSweepTakesOnlyAbandonedFolders(t *testing.T) {
	parent := t.TempDir()
	held, other, dead := newDir(t, parent, "a-", false), newDir(t, parent, "b-", true), newDir(t, parent, "a-", true)
	refusal := errors.New("not yet")
	if err := Sweep(parent, "a-", func(string) error { return refusal }); !errors.Is(err, refusal) || entries(t, parent) != 6 {
		t.Fatalf("a failed rescue gives %v and leaves %d entries", err, entries(t, parent))
	}
	if err := Sweep(parent, "a-", nil); err != nil {
		t.Fatal(err)
	}
	for d, want := range map[*Dir]bool{held: true, other: true, dead: false} {
		if _, err := os.Stat(d.Path); (err == nil) != want {
			t.Errorf("%s: exists is %v", d.Path, !want)
		}
	}
	if err := errors.Join(held.Remove(), Sweep(parent, "", nil)); err != nil || entries(t, parent) != 0 {
		t.Errorf("%v, with %d entries left", err, entries(t, parent))
	}
}

func TestSweepsNeverTakeAFolderInUse(t *testing.T) {
	parent := t.TempDir()
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 100 {
				d, err := New(parent, "")
				if err == nil {
					err = errors.Join(Sweep(parent, "", nil), os.WriteFile(d.Path+"/file", nil, 0o600), d.Remove())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
}

func TestALentFolderIsEmpty(t *testing.T) {
	d := newDir(t, t.TempDir(), "", false)
	for round := range 4 {
		path, err := d.Lend()
		if err != nil || entries(t, path) != 0 || entries(t, d.Path) != 1 {
			t.Fatalf("round %d: %v, or a folder with something in it", round, err)
		}
		if round%2 == 0 {
			if err := os.WriteFile(path+"/left", nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		d.TakeBack(path)
	}
}
