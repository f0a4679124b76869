// Package diff owns the comparison of two models: their structure, their attributes
// and their weights, which it streams.
package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Difference is one way in which the second model, B, differs from the first, A. Its JSON form
// only gains fields.
type Difference struct {
	Item   string `json:"item"`             // such as: node "conv1" (Conv)
	Aspect string `json:"aspect,omitempty"` // such as: attribute strides; empty if one model lacks the item
	A      string `json:"a,omitempty"`      // empty if A has none, and for values
	B      string `json:"b,omitempty"`
	Values *Error `json:"values,omitempty"`
}

// present stands in A or B for an item that only that model has.
const present = "present"

func (d Difference) String() string {
	switch {
	case d.Aspect == "" && d.A != "":
		return "- " + d.Item
	case d.Aspect == "":
		return "+ " + d.Item
	case d.Values != nil:
		return fmt.Sprintf("~ %s: %s: %v", d.Item, d.Aspect, d.Values)
	}
	return fmt.Sprintf("~ %s: %s: %s -> %s", d.Item, d.Aspect, cmp.Or(d.A, "none"), cmp.Or(d.B, "none"))
}

// Models lists the differences between two models. The store reads the tensors of both.
func Models(sideA, sideB Side, store *ir.Store) ([]Difference, error) {
	a, b := sideA.Model, sideB.Model
	c := &comparison{
		store: store, opsets: [2]ir.Opsets{a.Opsets, b.Opsets}, weightless: sideA.weightless || sideB.weightless,
		partners: map[*ir.Value]*ir.Value{}, paired: map[*ir.Value]bool{},
	}
	c.text("model", "weights", sideA.weights(), sideB.weights())
	dialectA, _ := a.Opsets.Dialect()
	dialectB, _ := b.Opsets.Dialect()
	if c.text("model", "dialect", dialectA, dialectB); dialectA != dialectB {
		return c.differences, nil
	}
	c.ordered = dialectA != ir.Standard
	c.table("model", "opset", versions(a.Opsets), versions(b.Opsets))
	c.table("model", "metadata", metadata(a.Metadata), metadata(b.Metadata))
	c.graphs("", a.Graph, b.Graph)
	c.functions(a.Functions, b.Functions)
	c.training(a.Training, b.Training)
	return c.differences, c.err
}

type comparison struct {
	store       *ir.Store
	opsets      [2]ir.Opsets
	ordered     bool                    // the order of nodes has a meaning, as it has for Caffe's layers
	weightless  bool                    // a model has only the types of its weights
	partners    map[*ir.Value]*ir.Value // from A's values to B's
	paired      map[*ir.Value]bool      // B's values that have a partner
	buffers     [2][]byte
	differences []Difference
	err         error // the first in reading weights
}

func (c *comparison) add(d Difference) { c.differences = append(c.differences, d) }

// text notes two descriptions if they differ. Long ones are cut down to where they first do.
func (c *comparison) text(item, aspect, a, b string) {
	if a == b {
		return
	}
	const before, most = 24, 72
	runesA, runesB, same := []rune(a), []rune(b), 0
	for same < min(len(runesA), len(runesB)) && runesA[same] == runesB[same] {
		same++
	}
	excerpt := func(text []rune) string {
		if max(len(runesA), len(runesB)) > most && same > before {
			text = append([]rune("..."), text[same-before:]...)
		}
		if len(text) > most {
			return string(text[:most]) + "..."
		}
		return string(text)
	}
	c.add(Difference{Item: item, Aspect: aspect, A: excerpt(runesA), B: excerpt(runesB)})
}

func (c *comparison) table(item, aspect string, a, b map[string]string) {
	for _, key := range keysOf(a, b) {
		c.text(item, aspect+" "+key, a[key], b[key])
	}
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// both reports whether both models have an item, and otherwise notes the one that does.
func (c *comparison) both(item string, inA, inB bool) bool {
	switch {
	case inA && !inB:
		c.add(Difference{Item: item, A: present})
	case inB && !inA:
		c.add(Difference{Item: item, B: present})
	}
	return inA && inB
}

func versions(opsets ir.Opsets) map[string]string {
	table := map[string]string{}
	for _, o := range opsets {
		table[cmp.Or(o.Domain, "ai.onnx")] = strconv.FormatInt(o.Version, 10)
	}
	return table
}

// metadata leaves out the keys that say only how a file was laid out.
func metadata(entries ir.Metadata) map[string]string {
	table := map[string]string{}
	for _, e := range entries {
		if !strings.HasPrefix(e.GetKey(), "pipeline.source.") {
			table[e.GetKey()] = strconv.Quote(e.GetValue())
		}
	}
	return table
}

func (c *comparison) functions(a, b []*ir.Function) {
	byName := func(functions []*ir.Function) map[string]*ir.Function {
		table := map[string]*ir.Function{}
		for _, f := range functions {
			table[strings.Trim(f.Domain+":"+f.Name+":"+f.Overload, ":")] = f
		}
		return table
	}
	inA, inB := byName(a), byName(b)
	for _, name := range keysOf(inA, inB) {
		item, f, g := fmt.Sprintf("function %q", name), inA[name], inB[name]
		if c.both(item, f != nil, g != nil) {
			c.table(item, "opset", versions(f.Opsets), versions(g.Opsets))
			c.text(item, "attributes", strings.Join(f.AttributeNames, ", "), strings.Join(g.AttributeNames, ", "))
			c.attributes(item, attributesByName(f.Defaults), attributesByName(g.Defaults))
			c.graphs(item+" > ", f.Body, g.Body)
		}
	}
}

func (c *comparison) training(a, b []*ir.Training) {
	for i := range max(len(a), len(b)) {
		if item := fmt.Sprintf("training step %d", i); c.both(item, i < len(a), i < len(b)) {
			c.table(item, "initial binding", metadata(a[i].InitializationBindings), metadata(b[i].InitializationBindings))
			c.table(item, "update binding", metadata(a[i].UpdateBindings), metadata(b[i].UpdateBindings))
			c.subgraphs(item+" > initialization", a[i].Initialization, b[i].Initialization)
			c.subgraphs(item+" > algorithm", a[i].Algorithm, b[i].Algorithm)
		}
	}
}
