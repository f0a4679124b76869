package publish

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type tree = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, root string, files tree) string {
	t.Helper()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o666))
	}
	return root
}

// wantTree compares all that is below root. An empty folder counts as an empty file.
func wantTree(t *testing.T, root string, want tree) {
	t.Helper()
	got := tree{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if inside, _ := os.ReadDir(filepath.Join(root, name)); len(inside) == 0 && name != "." {
			data, _ := os.ReadFile(filepath.Join(root, name))
			got[name] = string(data)
		}
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// stage stages outputs, each written as the names of its files, all holding text.
func stage(t *testing.T, p *Publisher, root, text string, outputs ...string) *Transaction {
	t.Helper()
	tx := p.Begin()
	for _, output := range outputs {
		names := strings.Fields(output)
		o, err := tx.Stage(filepath.Join(root, names[0]))
		must(t, err)
		for _, name := range names {
			o.Written = append(o.Written, filepath.Base(name))
			write(t, o.Staging, tree{filepath.Base(name): text})
		}
	}
	return tx
}

func TestCommit(t *testing.T) {
	yes := func(string) bool { return true }
	for _, c := range []struct {
		name         string
		before, want tree
		outputs      []string
		adjust       func(tx *Transaction, root string)
		fault        string
	}{
		{name: "new folders", outputs: []string{"a/b/m", "c/m w"}, want: tree{"a/b/m": "new", "c/m": "new", "c/w": "new"}},
		{name: "a named file is replaced", before: tree{"m": "old"}, outputs: []string{"m"}, want: tree{"m": "new"}},
		{name: "an equal companion", before: tree{"m": "old", "w": "new"}, outputs: []string{"m w"}, want: tree{"m": "new", "w": "new"}},
		{name: "another's companion", before: tree{"w": "old"}, outputs: []string{"x/y", "m w"}, fault: "--force"},
		{
			name: "a forced companion", before: tree{"w": "old"}, outputs: []string{"m w"}, want: tree{"m": "new", "w": "new"},
			adjust: func(tx *Transaction, _ string) { tx.Force = true },
		},
		{
			name: "our own companion", before: tree{"w": "old"}, outputs: []string{"m w"}, want: tree{"m": "new", "w": "new"},
			adjust: func(tx *Transaction, _ string) { tx.Owned = yes },
		},
		{
			name: "our companion is no longer needed", before: tree{"m": "old", "w": "old"}, outputs: []string{"m"}, want: tree{"m": "new"},
			adjust: func(tx *Transaction, _ string) { tx.Owned, tx.Outputs[0].Unused = yes, []string{"w"} },
		},
		{
			name: "an input, even by force", before: tree{"w": "old"}, outputs: []string{"m w"}, fault: "is an input",
			adjust: func(tx *Transaction, root string) { tx.Force, tx.IsInput = true, Among([]string{root + "/./w"}) },
		},
		{name: "one file twice", before: tree{"m": "old"}, outputs: []string{"m w", "n w"}, fault: "twice"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root, p := write(t, t.TempDir(), c.before), New()
			tx := stage(t, p, root, "new", c.outputs...)
			if c.adjust != nil {
				c.adjust(tx, root)
			}
			if err := p.Commit(tx)[0]; (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got the error %v, want %q", err, c.fault)
			}
			if c.fault != "" {
				c.want = c.before
			}
			wantTree(t, root, c.want)
		})
	}
}

func TestAFileIsReplacedAsCpWould(t *testing.T) {
	root, p := write(t, t.TempDir(), tree{"real/m": "old"}), New()
	must(t, os.Chmod(root+"/real/m", 0o600))
	must(t, os.Symlink("real/m", root+"/link"))
	must(t, p.Commit(stage(t, p, root, "new", "link"))[0])
	wantTree(t, root, tree{"link": "new", "real/m": "new"})
	if info, err := os.Stat(root + "/real/m"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is not kept: %v, %v", info.Mode(), err)
	}
}

func TestAFailedRenameIsTakenBack(t *testing.T) {
	before := tree{"m": "old", "w": "old"}
	root := write(t, t.TempDir(), before)
	tx := stage(t, New(), root, "new", "m w")
	tx.Force = true
	e, err := tx.plan()
	must(t, err)
	must(t, os.Remove(e.last().From))
	if e.apply() == nil {
		t.Error("no error")
	}
	tx.Discard()
	wantTree(t, root, before)
}

// A kill is staged after each number of renames, and either folder is mended first.
func TestAKilledCommitIsCompleted(t *testing.T) {
	const renames = 6
	for step := range 2 * (renames + 1) {
		root := write(t, t.TempDir(), tree{"a/m": "old", "a/w": "old", "b/m": "old"})
		p := New()
		p.Owner = "killed"
		tx := stage(t, p, root, "new", "a/m w", "b/m")
		tx.Force = true
		e, err := tx.plan()
		must(t, err)
		journal, err := json.Marshal([]*entry{e})
		must(t, err)
		for _, o := range tx.Outputs {
			write(t, o.area.dir.Path, tree{journalName: string(journal)})
		}
		for _, r := range e.Renames[:step/2] {
			must(t, r.do())
		}
		main, err := os.ReadFile(root + "/a/m")
		if companion, _ := os.ReadFile(root + "/a/w"); err == nil && string(main) != string(companion) {
			t.Errorf("after %d renames, the %s main file stands beside %q", step/2, main, companion)
		}
		for _, folder := range [][]string{{"a", "b"}, {"b", "a"}}[step%2] {
			must(t, Revoke(filepath.Join(root, folder), p.Owner))
			must(t, New().Mend(filepath.Join(root, folder)))
		}
		wantTree(t, root, tree{"a/m": "new", "a/w": "new", "b/m": "new"})
	}
}

func TestRevokedStagingIsNotPublished(t *testing.T) {
	root, p := write(t, t.TempDir(), tree{"m": "old"}), New()
	p.Owner = "lost"
	tx := stage(t, p, root, "stale", "m")
	must(t, Revoke(root, "lost"))
	if p.Commit(tx)[0] == nil {
		t.Error("no error")
	}
	wantTree(t, root, tree{"m": "old"})
}

func TestRunsSideBySideLeaveOnePair(t *testing.T) {
	root := t.TempDir()
	var runs sync.WaitGroup
	for i := range 8 {
		runs.Go(func() {
			p := New()
			tx := stage(t, p, root, fmt.Sprint(i), "out/m w")
			tx.Force = true
			if err := p.Commit(tx)[0]; err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	last, err := os.ReadFile(root + "/out/m")
	must(t, err)
	wantTree(t, root, tree{"out/m": string(last), "out/w": string(last)})
}
