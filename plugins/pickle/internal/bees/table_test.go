package bees

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/doctest"
)

// Ports, types and state are found by name, so no name may repeat.
func TestTablesAreSound(t *testing.T) {
	for _, name := range tableNames() {
		table := tableNamed(name)
		lists := [][]string{table.typeNames()}
		for _, r := range table.rows {
			var state []string
			for _, f := range r.fields() {
				if state = append(state, f.name); f.count < 1 {
					t.Errorf("table %s: %s has no size for %s", name, r.name, f.name)
				}
			}
			lists = append(lists, strings.Fields(r.inputs), strings.Fields(r.outputs), state)
		}
		for _, list := range lists {
			if len(slices.Compact(slices.Sorted(slices.Values(list)))) != len(list) || slices.Contains(list, "") {
				t.Errorf("table %s: a name is empty or repeated in %q", name, list)
			}
		}
	}
}

func TestStampedTable(t *testing.T) {
	for stamp, want := range map[string]string{"0.4.2": "", "0.4.3": "0.5", "0.5.9": "0.5", "0.7.2": "0.7", "0.9.0": "", "1.8.0": ""} {
		if v, _ := parseVersion(stamp); stampedTable(v) != want {
			t.Errorf("%s has the table %q, want %q", stamp, stampedTable(v), want)
		}
	}
}

func TestManualListsTheOperators(t *testing.T) {
	var page strings.Builder
	page.WriteString("| Id | Type | Inputs | Outputs | State |\n|---|---|---|---|---|\n")
	for id, r := range tableNamed("0.8").rows {
		fmt.Fprintf(&page, "| %d | `%s` | %s | %s | %s |\n", id, r.name, r.inputs, r.outputs, r.state)
	}
	doctest.Section(t, "../../../../docs/scenes.md", "operators", page.String())
}
