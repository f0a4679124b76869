package bees

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// table is the operator types of one release, by type id.
type table struct {
	name string
	rows []row
}

func tableNames() []string {
	names := make([]string, len(releases))
	for i, r := range releases {
		names[i] = r.name
	}
	return names
}

// tableNamed returns a release's table, or nil.
func tableNamed(name string) *table {
	t := &table{name: name}
	for _, r := range releases {
		for id, row := range r.rows {
			if id == len(t.rows) {
				t.rows = append(t.rows, row)
			} else if row.name != "" {
				t.rows[id] = row
			}
		}
		if r.name == name {
			return t
		}
	}
	return nil
}

// stampedTable returns the name of the table that a version of BEES uses, or "".
func stampedTable(v version) string {
	name := fmt.Sprintf("%d.%d", v.Major, v.Minor)
	switch {
	case name == "0.4" && v.Revision >= 3:
		return "0.5"
	case slices.Contains(tableNames(), name):
		return name
	}
	return ""
}

// find returns the id of an operator type, or -1.
func (t *table) find(name string) int {
	return slices.IndexFunc(t.rows, func(r row) bool { return r.name == name })
}

func (t *table) typeNames() []string {
	names := make([]string, len(t.rows))
	for id, r := range t.rows {
		names[id] = r.name
	}
	return names
}

// field is one part of an operator's state.
type field struct {
	name  string
	count int
	bytes bool // its elements are unsigned bytes, not signed words
}

func (r row) fields() []field {
	var fields []field
	for declaration := range strings.FieldsSeq(r.state) {
		name, array, _ := strings.Cut(declaration, ":")
		f := field{name: name, count: 1, bytes: strings.HasPrefix(array, "u8")}
		if _, length, ok := strings.Cut(array, "["); ok {
			f.count, _ = strconv.Atoi(strings.TrimSuffix(length, "]")) // a test checks every row
		}
		fields = append(fields, f)
	}
	return fields
}
