package console

import (
	"os"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/sdk/diag"
)

func TestDiagnosticsShowTheLineAndStayText(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("net.txt", []byte("\ufeffname: \"é\"\tpol: 1\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	New(&out, "info", "text").Diagnostics("input.bin", diag.List{
		diag.Errorf("a.b", "no such field").At(diag.Place{File: "net.txt", Line: 1, Column: 11, Item: "layer \x1b[2J"}).WithHint("try pool"),
		diag.Warningf("a.c", "odd"),
	})
	want := "net.txt:1:11: error: layer \ufffd[2J: no such field [a.b]\n" +
		"    1 | name: \"é\" pol: 1\n" +
		"      |           ^\n" +
		"  hint: try pool\n" +
		"input.bin: warning: odd [a.c]\n"
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", out.String(), want)
	}
}
