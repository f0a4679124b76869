package net

// The caffe dialect, version 1. Files hold it for ever, so a change needs a new version.
//
// A node is a layer, of any phase, in the file's order. Its operator is the layer's type as written.
// Each field of the layer is an attribute that holds the value as prototxt, on one line: a string,
// or strings if the field is repeated. The fields name, type, bottom and top are left out where the
// node's name, operator, inputs and outputs say the same.
//
// A value has its blob's name, with a number added if a later layer writes the blob again. The tops
// of Input layers are inputs of the graph. A layer's weights are initializers named LAYER/INDEX,
// and follow its bottoms among the node's inputs.
//
// Attributes that are not fields have a dot in their name.
const (
	// Dialect is the dialect's name.
	Dialect = "caffe"
	// Version is the dialect's version.
	Version = 1

	attrSpare   = "blobs.spare"      // 1: the node only carries the weights of a layer that the net lacks
	attrLegacy  = "blobs.legacy"     // the indices of the blobs whose shape is num, channels, height and width
	attrPacked  = "blobs.packed"     // the indices of the blobs that are stored as NVCaffe's raw_data
	attrDoubt   = "dialect.doubt"    // Layer.Doubt
	attrDiff    = "blobs.%d.diff"    // a blob's gradient
	attrUnknown = "blobs.%d.unknown" // the encoded fields of a blob that Caffe lacks

	// Keys that the model's metadata must have.
	keyFlavour = "caffe.dialect" // a Flavour
	keyKind    = "caffe.kind"    // kindNet or kindSolver
	keyFields  = "caffe.fields"  // all fields but the layers, as one block of prototxt
	keyWeights = "caffe.weights" // "true" if Net.HasWeights

	// Optional keys, which say how the file was written.
	keyLayout  = "pipeline.source.layout"  // of the graph and of nodes; see layout.go
	keyBinary  = "pipeline.source.binary"  // of the model: "true" if Net.Binary
	keyTrailer = "pipeline.source.trailer" // of the model: "true" if Net.Trailer

	kindNet    = "net"
	kindSolver = "solver"

	// irVersion is the first that has metadata on graphs and nodes.
	irVersion = 10
)
