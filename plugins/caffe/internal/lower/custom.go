package lower

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// KeptDomain is the domain of the layers that custom_layers keeps.
const KeptDomain = "caffe.custom"

// customFor returns what custom_layers makes of a layer. A Python layer goes by its class too.
func (w *walk) customFor(l *net.Layer) (target string, ok bool) {
	if class := pythonClass(l); class != "" && w.options.CustomLayers[class] != "" {
		return w.options.CustomLayers[class], true
	}
	target, ok = w.options.CustomLayers[l.Type]
	return target, ok && (l.Type != "Python" || roleOf(l) == unknown)
}

func (w *walk) custom(s *step, target string, bottoms []*ir.Value) []*ir.Value {
	if kind := layers.Find(target); kind != nil {
		return w.known(s, kind, respelt(s.layer, kind), bottoms)
	}
	s.learned = s.learned || len(s.layer.Blobs) > 0
	for _, name := range s.layer.Tops {
		w.shaped[name] = true
	}
	tops, err := w.foreign(s, target, bottoms)
	if err != nil {
		s.faults = append(s.faults, diag.Errorf(codeCustom, "custom_layers maps it to %s: %v", filepath.Base(target), err).
			At(s.layer.Place()))
	}
	return tops
}

// foreign translates a layer that is kept or inlined. Its weights follow its bottoms.
func (w *walk) foreign(s *step, target string, inputs []*ir.Value) ([]*ir.Value, error) {
	body, err := w.call.Auxiliary(target)
	switch {
	case err != nil:
		return nil, err
	case body == nil && target != "keep":
		return nil, fmt.Errorf("that is not a known type, an ONNX file or keep; %s",
			cmp.Or(diag.Suggest(target, layers.Types()), "see the table of layers"))
	case s.broken || w.net.Store == nil:
		return nil, nil
	}
	for i, blob := range s.layer.Blobs {
		t, err := floats.Stored(w.net.Store, blob.Tensor)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, w.Constant(fmt.Sprintf("%s/%d", w.Scope, i), t.Reshaped(t.Dims...)))
	}
	var tops []*ir.Value
	if body == nil {
		tops = w.keep(s.layer, inputs)
	} else if tops, err = w.inline(body, inputs, len(s.layer.Tops)); err != nil {
		return nil, err
	}
	for i, top := range tops {
		w.assumeShape(s, i, top, inputs)
	}
	return tops, nil
}

// assumeShape types a top that nothing has told the rank of, since later layers need that.
func (w *walk) assumeShape(s *step, index int, top *ir.Value, inputs []*ir.Value) {
	name := s.layer.Tops[index]
	switch shape, given := w.options.InputShapes[name]; {
	case top.Type.Ranked():
		return
	case index < len(s.layer.Bottoms) && s.layer.Bottoms[index] == name: // in place
		top.Type = inputs[index].Type
		return
	case given:
		top.Type = &ir.Type{Elem: ir.Float32, Shape: shape.Dims()}
		return
	}
	rank := 4
	if len(s.layer.Bottoms) > 0 {
		rank = len(inputs[0].Type.Shape)
	}
	top.Type = &ir.Type{Elem: ir.Float32, Shape: slices.Repeat([]ir.Dim{ir.Free("")}, rank)}
	s.faults = append(s.faults, diag.Warningf(codeCustom, "its top %q is taken to have %d axes, of any size", name, rank).
		At(s.layer.Place()).WithHint("give its shape in the option input_shapes"))
}

// keep makes a node of a layer as it is. Each of its parameter blocks is an attribute, as prototxt.
func (w *walk) keep(l *net.Layer, inputs []*ir.Value) []*ir.Value {
	var attributes []any
	for _, f := range l.Tree.Fields {
		if strings.HasSuffix(f.Name, "_param") && l.Tree.Get(f.Name) == f {
			attributes = append(attributes, ir.StringAttr(f.Name, f.Inline()))
		}
	}
	tops := w.Ops(cmp.Or(pythonClass(l), l.Type), len(l.Tops), append(attributes, inputs)...)
	if len(tops) > 0 {
		tops[0].Producer().Domain = KeptDomain
	}
	return tops
}

// respelt returns a layer as one of a known type. If it has none of that type's parameters, and one
// block of its own, that block is read as them.
func respelt(l *net.Layer, kind *layers.Kind) *net.Layer {
	tree := *l.Tree
	tree.Fields = slices.Clone(tree.Fields)
	own := slices.IndexFunc(tree.Fields, func(f *prototxt.Field) bool {
		return f.Kind == prototxt.Block && (f.Name == "python_param" || l.Schema.Field(f.Name) == nil || f.Name == blockOf(l.Type))
	})
	if own >= 0 && kind.Block != "" && !l.Has(kind.Block) {
		block := *tree.Fields[own]
		if block.Name == "python_param" {
			block.Fields = pythonFields(block.Value("param_str"))
		}
		block.Name, tree.Fields[own] = kind.Block, &block
	}
	known := net.NewLayer(&tree, l.Flavour())
	known.Type, known.Blobs, known.Doubt = kind.Type, l.Blobs, l.Doubt
	return known
}

func blockOf(layerType string) string {
	if kind := layers.Find(layerType); kind != nil {
		return kind.Block
	}
	return ""
}

var pythonWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\w.+-]+)['"]?\s*(:?)`) })

// pythonFields reads a param_str, which by custom is a flat dictionary of words and lists.
func pythonFields(text string) (fields []*prototxt.Field) {
	name := "param_str"
	for _, word := range pythonWord().FindAllStringSubmatch(text, -1) {
		if word[2] == ":" {
			name = cmp.Or(map[string]string{"scales": "scale", "ratios": "ratio"}[word[1]], word[1])
		} else {
			fields = append(fields, prototxt.NewWord(name, word[1]))
		}
	}
	return fields
}
