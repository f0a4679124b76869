// Package caffemodel owns Caffe's binary files: reading one as a tree of fields and blobs that point
// into it, and writing one. MyCaffe's trailer and NVCaffe's raw blobs are here too.
package caffemodel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Limits on what is held in memory, which is everything but the weights.
const (
	maxFields = 4 << 20
	maxBytes  = 256 << 20
)

// Detail says how much of a file to read.
type Detail bool

// The levels of detail.
const (
	// Outline is each layer's name, type, tops and blobs, whose numbers all forks agree on.
	Outline Detail = false
	Whole   Detail = true
)

// File is a NetParameter of any generation.
type File struct {
	Tree    *prototxt.Field                // without the blobs
	Blobs   map[*prototxt.Field][]net.Blob // by the layer's field in Tree
	Trailer bool                           // MyCaffe wrote it
}

// Read scans a file. The store takes the rare blobs whose values do not lie side by side in it.
func Read(in *sdk.Input, store *ir.Store, detail Detail) (*File, error) {
	size, err := sizeWithoutTrailer(in)
	if err != nil {
		return nil, fault(in, err)
	}
	r := newReader(in, size, store)
	r.detail = detail
	file := &File{Tree: prototxt.NewBlock(""), Blobs: r.blobs, Trailer: size < in.Size()}
	r.message(r.All(), file.Tree, schema.Of("NetParameter"))
	switch {
	case r.Err() != nil:
		return nil, fault(in, r.Err())
	case !r.isNet(file.Tree):
		return nil, diag.Errorf(codeDamaged, "the file holds no Caffe layers").At(diag.Place{File: in.Path}).
			WithHint("a caffemodel is wanted here, not a solverstate, a binaryproto or a model of another format")
	}
	return file, nil
}

// Net returns the file's net, which must have been upgraded. A layer with blobs and no tops is spare.
func (f *File) Net() *net.Net {
	var spare []*net.Layer
	f.Tree.DeleteFunc(func(layer *prototxt.Field) bool {
		if len(f.Blobs[layer]) == 0 || layer.Get("top") != nil {
			return false
		}
		spare = append(spare, net.NewLayer(layer, net.BVLC))
		return true
	})
	n := net.New(f.Tree, net.BVLC)
	n.Spare, n.HasWeights, n.Binary, n.Trailer = spare, true, true, f.Trailer
	for _, l := range slices.Concat(n.Layers, spare) {
		l.Blobs = f.Blobs[l.Tree]
	}
	return n
}

// isNet reports whether a file has layers, or is the weights of a net that has none to learn.
func (r *reader) isNet(tree *prototxt.Field) bool {
	if tree.Get("layer") != nil || tree.Get("layers") != nil {
		return true
	}
	for f := range r.Fields(r.All()) {
		return f.Is(1, protowire.BytesType) && f.Whole() == r.All()
	}
	return false
}

// ReadBlob reads a file that holds one BlobProto, such as mean.binaryproto.
func ReadBlob(in *sdk.Input, store *ir.Store) (net.Blob, error) {
	r := newReader(in, in.Size(), store)
	blob, err := r.blob(r.All())
	if err != nil {
		r.Fail(fmt.Errorf("the blob %w", err))
	}
	if r.Err() != nil {
		return blob, diag.Errorf(codeDamaged, "the file is not a binaryproto: %v", r.Err()).At(diag.Place{File: in.Path})
	}
	return blob, nil
}

const codeDamaged = "caffe.bad-weights-file"

func fault(in *sdk.Input, err error) error {
	d := diag.Errorf(codeDamaged, "%v", err)
	head := make([]byte, 4)
	_, _ = in.ReadAt(head, 0) // a short file matches nothing
	switch syntax, malformed := errors.AsType[*protofile.SyntaxError](err); {
	case string(head) == "\x89HDF":
		d = diag.Errorf(codeDamaged, "the weights are in HDF5, which is not read").
			WithHint("load them in Caffe and save them again as a .caffemodel")
	case malformed && syntax.Missing > 0:
		d = diag.Errorf(codeDamaged, "the file is cut short, or is not a caffemodel: %v", err).WithHint("download or copy it again")
	case malformed:
		d = diag.Errorf(codeDamaged, "the file is damaged, or is not a caffemodel: %v", err)
	}
	return d.At(diag.Place{File: in.Path})
}

// MyCaffe ends its weights with padding, a tag, a version, the offset of that tag, and the tag again.
const (
	trailerPadding = 256
	trailerTag     = "mycaffe.ai"
	trailerVersion = "1.0.1"
	versionSize    = 32
	trailerSize    = trailerPadding + 2*len(trailerTag) + versionSize + 8
)

// trailer returns what follows a message of the given size.
func trailer(size int64) []byte {
	out := append(make([]byte, trailerPadding, trailerSize), trailerTag+trailerVersion...)
	out = append(out, make([]byte, versionSize-len(trailerVersion))...)
	return append(binary.LittleEndian.AppendUint64(out, uint64(size+trailerPadding)), trailerTag...)
}

func sizeWithoutTrailer(in *sdk.Input) (int64, error) {
	size := in.Size() - int64(trailerSize)
	if size < 0 {
		return in.Size(), nil
	}
	found := make([]byte, trailerSize)
	if _, err := in.ReadAt(found, size); err != nil {
		return 0, err
	}
	switch {
	case string(found[trailerSize-len(trailerTag):]) != trailerTag:
		return in.Size(), nil
	case string(found[trailerPadding:]) != string(trailer(size)[trailerPadding:]):
		return 0, fmt.Errorf("the file ends as MyCaffe's weights do, but is damaged or not of version %s", trailerVersion)
	}
	return size, nil
}

// The fields that hold layers and blobs.
const (
	netLayer   protowire.Number = 100
	layerBlobs protowire.Number = 7

	blobNum        protowire.Number = 1
	blobWidth      protowire.Number = 4
	blobData       protowire.Number = 5
	blobDiff       protowire.Number = 6
	blobShape      protowire.Number = 7
	blobDoubleData protowire.Number = 8
	blobDoubleDiff protowire.Number = 9
	// NVCaffe's.
	blobRawDataType protowire.Number = 10
	blobRawDiffType protowire.Number = 11
	blobRawData     protowire.Number = 12
	blobRawDiff     protowire.Number = 13

	shapeDim protowire.Number = 1
)

// encodings are the fields that may hold one of a blob's two arrays.
type encodings struct{ floats, doubles, raw, rawType protowire.Number }

var (
	dataFields = encodings{blobData, blobDoubleData, blobRawData, blobRawDataType}
	diffFields = encodings{blobDiff, blobDoubleDiff, blobRawDiff, blobRawDiffType}
)

// rawTypes are numbered as NVCaffe's enum Type.
var rawTypes = []ir.DataType{ir.Float64, ir.Float32, ir.Float16}
