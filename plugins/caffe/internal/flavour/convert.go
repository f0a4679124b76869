package flavour

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

const codeConvert = "caffe.dialect-lacks"

// converter rewrites a net for another flavour, by way of BVLC's.
type converter struct {
	store  *ir.Store
	target net.Flavour
	faults diag.List
	// following holds the layer that is to be added after another.
	following map[*prototxt.Field]*net.Layer
}

// Convert returns a net that gives the same results in another flavour. It takes n apart.
func Convert(n *net.Net, target net.Flavour, store *ir.Store) (*net.Net, diag.List) {
	c := &converter{store: store, target: target, following: map[*prototxt.Field]*net.Layer{}}
	if n.Flavour() == target {
		return n, nil
	}
	for _, l := range n.Layers {
		if l.Doubt != "" {
			c.refuse(l.Place(), "set the decode option dialect", "%s", l.Doubt)
		}
	}
	if n.Flavour() != net.BVLC {
		c.leave(n)
		n = c.reread(n, net.BVLC)
	}
	if target != net.BVLC {
		c.enter(n)
		n = c.reread(n, target)
	}
	return n, c.faults
}

func (c *converter) refuse(place diag.Place, hint, format string, args ...any) {
	c.faults = append(c.faults, diag.Errorf(codeConvert, format, args...).At(place).WithHint(hint))
}

func (c *converter) fail(l *net.Layer, err error) {
	if err != nil {
		c.refuse(l.Place(), "", "%v", err)
	}
}

// reread returns the edited net in a flavour, with the layers that were added.
func (c *converter) reread(n *net.Net, flavour net.Flavour) *net.Net {
	var fields []*prototxt.Field
	for _, f := range n.Tree.Fields {
		fields = append(fields, f)
		if added := c.following[f]; added != nil {
			fields, n.Layers = append(fields, added.Tree), append(n.Layers, added)
		}
	}
	n.Tree.Fields = fields
	clear(c.following)
	return n.As(flavour)
}

// respell writes every known value as all flavours read it.
func respell(n *net.Net, word func(*schema.Field, string) string) {
	for block := range n.Walk() {
		for _, f := range block.Tree.Fields {
			text, ok := block.Canonical(f)
			declared := block.Schema.Field(f.Name)
			if !ok || f.Kind == prototxt.Block || declared.Kind == schema.Any {
				continue
			}
			f.Kind, f.Text = prototxt.String, text
			if declared.Kind != schema.String {
				f.Kind, f.Text = prototxt.Word, word(declared, text)
			}
		}
	}
}

// state writes a field that a block leaves to its default, which differs between flavours.
func state(l *net.Layer, block, name string) {
	if p := l.Block(block); !p.Has(name) {
		l.Tree.Ensure(block).Add(prototxt.NewFloat(name, p.Float(name)))
	}
}

func stateLRNDefaults(_ *converter, l *net.Layer) {
	state(l, "lrn_param", "alpha")
	state(l, "lrn_param", "k")
}

func rename(block *prototxt.Field, from, to string) {
	block.Delete(to)
	for f := range block.All(from) {
		f.Name = to
	}
}

func setType(l *net.Layer, layerType string) { l.Tree.Set(prototxt.NewString("type", layerType)) }

// filled returns a blob whose elements are all the same.
func filled(value float32, count int64) net.Blob {
	return net.Blob{Tensor: ir.Vector(slices.Repeat([]float32{value}, int(count))...)}
}
