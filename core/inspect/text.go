package inspect

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/pipeline/pipeline/core/console"
)

// table aligns rows of text that may come from a file.
type table struct{ *tabwriter.Writer }

func (t table) row(cells ...string) {
	for i := range cells {
		cells[i] = strings.ReplaceAll(console.Printable(cells[i]), "\t", " ")
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// WriteText writes the report for a person, with a row for each layer if asked.
func (r *Report) WriteText(to io.Writer, layers bool) error {
	w := bufio.NewWriter(to)
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	r.writeSummary(t)
	t.row()
	t.row("OPERATOR", "COUNT")
	commonFirst := func(a, b string) int { return cmp.Or(r.Operators[b]-r.Operators[a], strings.Compare(a, b)) }
	for _, op := range slices.SortedFunc(maps.Keys(r.Operators), commonFirst) {
		t.row(op, strconv.Itoa(r.Operators[op]))
	}
	if layers {
		t.row()
		t.row("LAYER", "OPERATOR", "PARAMETERS", "MULTIPLY-ADDS", "OUTPUT")
		for _, l := range r.Layers {
			l.writeText(t)
		}
	}
	return errors.Join(t.Flush(), w.Flush())
}

func (r *Report) writeSummary(t table) {
	var opsets []string
	for _, domain := range slices.Sorted(maps.Keys(r.Opsets)) {
		opsets = append(opsets, fmt.Sprint(domain, " ", r.Opsets[domain]))
	}
	t.row("format", fmt.Sprintf("%s, %s", r.Format, humanize.Bytes(uint64(r.FileBytes))))
	t.row("dialect", fmt.Sprintf("%s (%s)", r.Dialect, strings.Join(opsets, ", ")))
	if r.Producer != "" {
		t.row("producer", r.Producer)
	}
	for _, v := range r.Inputs {
		t.row("input", v.Name+": "+v.Type)
	}
	for _, v := range r.Outputs {
		t.row("output", v.Name+": "+v.Type)
	}
	if r.Parameters == 0 && r.MultiplyAdds == nil {
		return // it is no neural network, or nothing is known of it
	}
	t.row("parameters", humanize.Comma(r.Parameters))
	t.row("weights", humanize.Bytes(uint64(r.WeightBytes)))
	if r.MultiplyAdds != nil && r.Uncounted > 0 {
		t.row("multiply-adds", fmt.Sprintf("at least %s; nodes not counted: %d", count(r.MultiplyAdds), r.Uncounted))
	} else {
		t.row("multiply-adds", count(r.MultiplyAdds))
	}
}

func (l Layer) writeText(t table) {
	name, types := l.Name, make([]string, len(l.Outputs))
	for i, v := range l.Outputs {
		name, types[i] = cmp.Or(name, v.Name), v.Type
	}
	t.row(name, l.Operator, humanize.Comma(l.Parameters), count(l.MultiplyAdds), strings.Join(types, " "))
}

func count(n *float64) string {
	if n == nil {
		return "unknown"
	}
	return humanize.Commaf(*n)
}
