// Package net owns a Caffe net in memory: its layers, their parameters with Caffe's defaults, the
// checking of single fields, and the net's form as the caffe dialect of [ir.Model].
//
// A net here is always of the current generation, V2.
package net

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Flavour is the line of Caffe whose defaults and arithmetic a net follows. Users call it the dialect.
type Flavour string

// The flavours. The SSD, YOLO and other forks only add to BVLC.
const (
	BVLC    Flavour = "bvlc"
	MyCaffe Flavour = "mycaffe"
	NVCaffe Flavour = "nvcaffe"
)

// Net is a NetParameter, or a solver.
type Net struct {
	Params          // the whole file, layers included
	Layers []*Layer // of all phases
	// Spare are the weights of layers that the prototxt lacks. They have a Name, Blobs and perhaps a Type.
	Spare []*Layer

	Solver     bool // a SolverParameter, which has no Layers
	HasWeights bool // a caffemodel was read, though it may lack some layers
	Binary     bool // the layers come from a caffemodel, so they are usually the training net's
	Trailer    bool // the weights are in a .mycaffemodel
}

// Layer is a LayerParameter. Name, Type, Bottoms and Tops are copies from the tree, for reading.
type Layer struct {
	Params
	Name          string
	Type          string // in BVLC's spelling, if MyCaffe's differs only in case or underscores
	Bottoms, Tops []string
	Blobs         []Blob
	Doubt         string // why the net's flavour must be stated before the layer is run, if it must
}

// MaxAxes is Caffe's limit on the axes of a blob.
const MaxAxes = 32

// Blob is one of a layer's weights: float32, float64, or from NVCaffe float16.
type Blob struct {
	*ir.Tensor
	// Legacy means that the shape was given as num, channels, height and width. Caffe then loads the
	// blob into any shape that is the same but for leading ones.
	Legacy  bool
	Packed  bool       // stored as NVCaffe's raw_data
	Diff    *ir.Tensor // the gradient, which some snapshots hold
	Unknown []byte     // fields that a fork added, as they were encoded
}

// New returns the net that a tree of V2 layers describes, with no weights.
func New(tree *prototxt.Field, flavour Flavour) *Net {
	n := &Net{Params: Params{Tree: tree, Schema: schema.Of("NetParameter"), flavour: flavour}}
	for f := range tree.All("layer") {
		if f.Kind == prototxt.Block {
			n.Layers = append(n.Layers, NewLayer(f, flavour))
		}
	}
	return n
}

// NewSolver returns the solver that a tree describes.
func NewSolver(tree *prototxt.Field, flavour Flavour) *Net {
	return &Net{Params: Params{Tree: tree, Schema: schema.Of("SolverParameter"), flavour: flavour}, Solver: true}
}

// NewLayer returns the layer that a block describes, with no weights.
func NewLayer(tree *prototxt.Field, flavour Flavour) *Layer {
	l := &Layer{Name: tree.Value("name"), Type: tree.Value("type")}
	place := diag.Place{Line: tree.Pos.Line, Column: tree.Pos.Column, Item: l.String()}
	l.Params = Params{Tree: tree, Schema: schema.Of("LayerParameter"), flavour: flavour, around: place}
	l.Bottoms, l.Tops = l.Texts("bottom"), l.Texts("top")
	if flavour == MyCaffe {
		l.Type = BVLCSpelling(l.Type)
	}
	return l
}

// As returns the net as a flavour reads it. The two share their tree, which may have been edited.
func (n *Net) As(flavour Flavour) *Net {
	before := make(map[*prototxt.Field]*Layer, len(n.Layers))
	for _, l := range n.Layers {
		before[l.Tree] = l
	}
	reread := *n
	if reread.flavour = flavour; !n.Solver {
		reread.Layers = New(n.Tree, flavour).Layers
	}
	for _, l := range reread.Layers {
		if old := before[l.Tree]; old != nil {
			l.Blobs = old.Blobs
		}
	}
	return &reread
}

// String names the layer for messages: layer "conv1".
func (l *Layer) String() string {
	if l.Name == "" {
		return fmt.Sprintf("unnamed %s layer", l.Type)
	}
	return fmt.Sprintf("layer %q", l.Name)
}

// learningBlocks are the parameter blocks of layers that always have weights.
var learningBlocks = []string{"convolution_param", "inner_product_param", "embed_param", "recurrent_param", "parameter_param", "bn_param"}

// Learns reports whether the layer is known to need weights.
func (l *Layer) Learns() bool {
	switch l.Type {
	case "BatchNorm", "BN", "PReLU", "Normalize", "NormalizeBBox", "Normalization2":
		return true
	case "Scale", "Bias":
		return len(l.Bottoms) == 1 || l.Block("scale_param").Bool("bias_term")
	}
	return slices.ContainsFunc(learningBlocks, l.Has)
}

// Input is a blob that the user feeds.
type Input struct {
	Name     string
	Dims     []int64
	Declared bool // false if the file gives no shape for it
	Place    diag.Place
}

// Inputs returns the inputs that the net's own fields declare: input, with input_shape or input_dim.
func (n *Net) Inputs() []Input {
	shapes := dimsOf(n.Blocks("input_shape"))
	if len(shapes) == 0 {
		shapes = slices.Collect(slices.Chunk(n.Ints("input_dim"), 4))
	}
	return n.inputs("input", shapes)
}

// Inputs returns the tops of an Input layer, and nothing for any other. One shape serves all tops.
func (l *Layer) Inputs() []Input {
	if l.Type != "Input" {
		return nil
	}
	shapes := dimsOf(l.Block("input_param").Blocks("shape"))
	if len(shapes) == 1 {
		shapes = slices.Repeat(shapes, len(l.Tops))
	}
	return l.inputs("top", shapes)
}

func dimsOf(shapes []Params) [][]int64 {
	dims := make([][]int64, len(shapes))
	for i, shape := range shapes {
		dims[i] = shape.Ints("dim")
	}
	return dims
}

func (p Params) inputs(field string, shapes [][]int64) []Input {
	var inputs []Input
	for f := range p.Tree.All(field) {
		input := Input{Name: f.Text, Place: p.PlaceOf(f)}
		if i := len(inputs); i < len(shapes) {
			input.Dims, input.Declared = shapes[i], true
		}
		inputs = append(inputs, input)
	}
	return inputs
}
