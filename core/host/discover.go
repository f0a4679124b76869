package host

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const pathVariable = "PIPELINE_PLUGIN_PATH"

// FilePrefix starts the name of every plugin that is discovered.
const FilePrefix = "pipeline-plugin-"

// Folders returns the folders in which plugins are discovered. Relative ones are left out, since
// they would run whatever lies in the current folder.
func Folders() []string {
	folders := filepath.SplitList(os.Getenv(pathVariable))
	if config, err := os.UserConfigDir(); err == nil {
		folders = append(folders, filepath.Join(config, "pipeline", "plugins"))
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !filepath.IsAbs(folder) })
}

// discover returns the plugin files in the folders. It leaves out the listed ones, which would
// otherwise clash with themselves or escape their pins.
func discover(listed []Listed) []Listed {
	var found []Listed
	for _, folder := range Folders() {
		entries, _ := os.ReadDir(folder) // as with $PATH, a folder need not exist
		for _, entry := range entries {
			file := Listed{Path: filepath.Join(folder, entry.Name())}
			if !strings.HasPrefix(entry.Name(), FilePrefix) || slices.ContainsFunc(listed, file.sameFile) {
				continue
			}
			if info, err := os.Stat(file.Path); err != nil || !info.IsDir() {
				found = append(found, file)
			}
		}
	}
	return found
}

// distinct leaves out files that were named before, by any path. A pin on either is kept.
func distinct(all []Listed) []Listed {
	var kept []Listed
	for _, file := range all {
		switch i := slices.IndexFunc(kept, file.sameFile); {
		case i >= 0 && (file.SHA256 == "" || strings.EqualFold(file.SHA256, kept[i].SHA256)):
		case i >= 0 && kept[i].SHA256 == "":
			kept[i].SHA256 = file.SHA256
		default:
			kept = append(kept, file)
		}
	}
	return kept
}

// sameFile follows symbolic links only: a program with several hard links may act by its name.
func (l Listed) sameFile(other Listed) bool {
	a, errA := filepath.EvalSymlinks(l.Path)
	b, errB := filepath.EvalSymlinks(other.Path)
	return l.Path == other.Path || errA == nil && errB == nil && a == b
}

// checkPin is an error if the file is not the one that the pipeline file pins.
func (l Listed) checkPin() error {
	if l.SHA256 == "" {
		return nil
	}
	f, err := os.Open(l.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(sum, l.SHA256) {
		cause := fmt.Errorf("its SHA-256 is %s, but the pipeline file pins %s", sum, l.SHA256)
		return hinted{cause, "if you trust the new file, update the pin"}
	}
	return nil
}

// Executables returns the paths of this program and of every plugin. It starts none of them.
func (h *Host) Executables() ([]string, error) {
	self, err := os.Executable()
	paths := []string{self}
	for _, file := range slices.Concat(h.listed, discover(h.listed)) {
		paths = append(paths, file.Path)
	}
	return paths, err
}
