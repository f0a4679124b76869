package net

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// FromModel reads a model in the caffe dialect. The net shares only tensors with it.
func FromModel(m *ir.Model) (*Net, error) {
	n, err := fromModel(m)
	if err != nil {
		return nil, diag.Errorf("caffe.dialect", "the model is not in the caffe dialect, version %d: %v", Version, err)
	}
	return n, nil
}

func fromModel(m *ir.Model) (*Net, error) {
	if name, version := m.Opsets.Dialect(); name != Dialect || version != Version {
		return nil, fmt.Errorf("it is in %s, version %d", name, version)
	}
	for _, key := range []string{keyKind, keyFlavour, keyWeights, keyFields} {
		if m.Metadata.Get(key) == "" {
			return nil, fmt.Errorf("its metadata lacks %s", key)
		}
	}
	flavour := Flavour(m.Metadata.Get(keyFlavour))
	if !slices.Contains([]Flavour{BVLC, MyCaffe, NVCaffe}, flavour) {
		return nil, fmt.Errorf("its %s is %q", keyFlavour, flavour)
	}
	tree, err := prototxt.ParseInline("net", m.Metadata.Get(keyFields))
	if err != nil {
		return nil, err
	}
	tree.Name = ""
	order := layout(m.Graph.Metadata.Get(keyLayout))
	if m.Metadata.Get(keyKind) == kindSolver {
		order.arrange(tree, never)
		return NewSolver(tree, flavour), nil
	}
	n := New(tree, flavour)
	n.HasWeights, n.Binary = m.Metadata.Get(keyWeights) == "true", m.Metadata.Get(keyBinary) == "true"
	n.Trailer = m.Metadata.Get(keyTrailer) == "true"
	for node := range m.Graph.Nodes() {
		l, err := layerOf(node, flavour)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%v: %w", node, err)
		case node.Int(attrSpare, 0) != 0:
			n.Spare = append(n.Spare, l)
		default:
			n.Layers = append(n.Layers, l)
			tree.Add(l.Tree)
		}
	}
	order.arrange(tree, isLayer)
	return n, nil
}

func layerOf(node *ir.Node, flavour Flavour) (*Layer, error) {
	if node.Domain != ir.DialectDomain(Dialect) {
		return nil, fmt.Errorf("its domain is %q", node.Domain)
	}
	tree := impliedBy(node)
	tree.Name = "layer"
	for _, name := range []string{"name", "type", "bottom", "top"} {
		if node.Attr(name) != nil {
			tree.Take(name)
		}
	}
	extras := map[string]*ir.Attribute{}
	for _, a := range node.Attributes {
		if strings.Contains(a.Name(), ".") {
			extras[a.Name()] = a
		} else if err := addField(tree, a); err != nil {
			return nil, err
		}
	}
	layout(node.Metadata.Get(keyLayout)).arrange(tree, never)
	l := NewLayer(tree, flavour)
	l.Blobs, l.Doubt = blobsOf(node, extras), extras[attrDoubt].Text()
	return l, nil
}

func addField(tree *prototxt.Field, a *ir.Attribute) error {
	values := a.Texts()
	if a.Type() != ir.AttrStrings {
		values = []string{a.Text()}
	}
	for _, value := range values {
		f, err := prototxt.ParseInline(a.Name(), value)
		if err != nil {
			return err
		}
		tree.Add(f)
	}
	return nil
}

func blobsOf(node *ir.Node, extras map[string]*ir.Attribute) []Blob {
	var blobs []Blob
	for _, v := range node.Inputs() {
		if v == nil || v.Const == nil {
			continue
		}
		blob := Blob{Tensor: v.Const}
		if i := len(blobs); len(extras) > 0 {
			blob.Diff, blob.Unknown = extras[fmt.Sprintf(attrDiff, i)].Tensor(), extras[fmt.Sprintf(attrUnknown, i)].Source().GetS()
		}
		blobs = append(blobs, blob)
	}
	mark := func(attribute string, set func(*Blob)) {
		for _, i := range extras[attribute].Ints() {
			if i >= 0 && i < int64(len(blobs)) {
				set(&blobs[i])
			}
		}
	}
	mark(attrLegacy, func(b *Blob) { b.Legacy = len(b.Dims) == 4 })
	mark(attrPacked, func(b *Blob) { b.Packed = true })
	return blobs
}
