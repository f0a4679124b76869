package files

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
)

func folderWith(t *testing.T, names ...string) string {
	tree := fstest.MapFS{}
	for _, name := range names {
		tree[name] = &fstest.MapFile{}
	}
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.CopyFS(folder, tree)
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestSearch(t *testing.T) {
	names := []string{"a[1].bin", "a1.bin", "b.bin", "b.bin.d/c.bin", "set [2]/x.bin", "set 2/y.bin"}
	for i := range largeFolder {
		names = append(names, fmt.Sprintf("large/m%d_iter_1.bin", i))
	}
	folder := folderWith(t, names...)
	for pattern, want := range map[string][]string{
		"a[1].bin":                 {"a[1].bin"},
		"a[0-9].bin":               {"a1.bin"},
		"b*":                       {"b.bin"},
		"{b,a1}.bin":               {"a1.bin", "b.bin"},
		"**/c.bin":                 {"b.bin.d/c.bin"},
		"set [2]/*.bin":            {"set [2]/x.bin"},
		folder + "/set [2]/*.bin":  {"set [2]/x.bin"},
		"set [0-9]/*.bin":          {"set 2/y.bin"},
		"large/m99_iter_*.bin":     {"large/m99_iter_1.bin"},
		"large/m99{8,9}_iter_?.b*": {"large/m998_iter_1.bin", "large/m999_iter_1.bin"},
		"large/z*":                 nil,
		"none/*":                   nil,
	} {
		for i, name := range want {
			want[i] = filepath.Join(folder, name)
		}
		if got, err := Search(folder, pattern); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", pattern, got, err)
		}
	}
}

func TestParentOfALink(t *testing.T) {
	folder := folderWith(t, "real/deep/a", "real/deep/er/b")
	link := filepath.Join(folder, "link")
	if err := os.Symlink(filepath.Join(folder, "real", "deep"), link); err != nil {
		t.Skip(err)
	}
	t.Chdir(link)
	for path, want := range map[string]string{"../x": "real/x", "..": "real", "er/../x": "link/x", "x..y": "link/x..y", link + "/../x": "real/x"} {
		if got, err := Abs(path); err != nil || got != filepath.Join(folder, want) {
			t.Errorf("%s: got %s, %v", path, got, err)
		}
	}
}
