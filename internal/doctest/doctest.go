// Package doctest keeps the generated parts of the manual in step with the code.
package doctest

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Section fails the test unless the page holds want between the lines `<!-- generated: NAME -->`
// and `<!-- end -->`. With UPDATE_DOCS=1 it rewrites the page instead.
func Section(t *testing.T, page, name, want string) {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	start, end := "<!-- generated: "+name+" -->\n", "<!-- end -->"
	before, rest, opened := strings.Cut(string(text), start)
	got, after, closed := strings.Cut(rest, end)
	want = strings.TrimSpace(want) + "\n"
	switch {
	case !opened || !closed:
		t.Fatalf("%s has no generated section %q", page, name)
	case got == want:
	case os.Getenv("UPDATE_DOCS") != "":
		if err := os.WriteFile(page, []byte(before+start+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s is stale; run the tests with UPDATE_DOCS=1 (-page +code):\n%s", page, cmp.Diff(got, want))
	}
}
