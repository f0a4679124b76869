package caffemodel

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Plan lays out the file of a net's weights, which are read only when it is written.
//
// The file describes the layers too, as one from Caffe does, if it can do so in full. Otherwise it
// holds only names, types and blobs, so that nobody takes it for the net.
func Plan(n *net.Net, store *ir.Store) (*protofile.Message, error) {
	for _, l := range slices.Concat(n.Layers, n.Spare) {
		for i, blob := range l.Blobs {
			if err := blob.Check(); err != nil {
				return nil, diag.Errorf("caffe.bad-blob", "blob %d %v", i, err).At(l.Place())
			} else if !slices.Contains(rawTypes, blob.Elem) {
				return nil, diag.Errorf("caffe.bad-blob", "blob %d holds %v, and Caffe has only floats", i, blob.Elem).At(l.Place())
			}
		}
	}
	w := writer{store: store, myCaffe: n.Trailer}
	file, ok := w.whole(n)
	if !ok {
		file = w.weightsOnly(n)
	}
	if file.Size() > protofile.MaxSize {
		return nil, diag.Errorf("caffe.too-large", "the weights take %d bytes, and Caffe reads no file over 2 GiB", file.Size()).
			WithHint("cut the model with the extract stage, or write it as ONNX or a pickle")
	}
	if n.Trailer {
		file.Raw(trailer(file.Size()))
	}
	return file, nil
}

type writer struct {
	store   *ir.Store
	myCaffe bool
}

func (w writer) whole(n *net.Net) (*protofile.Message, bool) {
	fields, ok := encodeFields(n.Params)
	if !ok || w.myCaffe || !n.Binary && (n.Flavour() == net.MyCaffe || !loadsByName(n)) {
		return nil, false
	}
	file := &protofile.Message{}
	file.Raw(fields)
	for _, l := range slices.Concat(n.Layers, n.Spare) {
		if fields, ok = encodeFields(l.Params); !ok {
			return nil, false
		}
		w.addLayer(file, fields, l.Blobs)
	}
	return file, true
}

// loadsByName reports whether Caffe could load a file that lists every layer. It gives each listed
// layer's blobs to the first layer of that name, and stops if they are too few or too many.
func loadsByName(n *net.Net) bool {
	learns := map[string]bool{}
	for _, l := range slices.Concat(n.Layers, n.Spare) {
		earlier, again := learns[l.Name]
		if learns[l.Name] = len(l.Blobs) > 0; again && (earlier || len(l.Blobs) > 0) || len(l.Blobs) == 0 && l.Learns() {
			return false
		}
	}
	return true
}

func (w writer) weightsOnly(n *net.Net) *protofile.Message {
	file, name := &protofile.Message{}, n.Text("name")
	// Caffe keeps the last blobs of a name, and MyCaffe goes by position.
	layers := slices.Concat(n.Spare, n.Layers)
	if w.myCaffe {
		name, layers = "", slices.Concat(n.Layers, n.Spare)
	}
	file.Raw(appendString(nil, 1, name))
	written := map[string]*ir.Tensor{}
	for _, l := range layers {
		if len(l.Blobs) == 0 || written[l.Name] == l.Blobs[0].Tensor {
			continue
		}
		fields := appendString(nil, 1, l.Name)
		if !w.myCaffe && l.Type != "" {
			fields = appendString(fields, 2, l.Type)
		}
		w.addLayer(file, fields, l.Blobs)
		written[l.Name] = l.Blobs[0].Tensor
	}
	return file
}

func appendString(out []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(out, number, protowire.BytesType), text)
}

func appendVarint(out []byte, number protowire.Number, v int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), uint64(v))
}

func (w writer) addLayer(file *protofile.Message, fields []byte, blobs []net.Blob) {
	layer := &protofile.Message{}
	layer.Raw(fields)
	for _, blob := range blobs {
		m := &protofile.Message{}
		m.Raw(shapeFields(blob.Dims, blob.Legacy && !w.myCaffe))
		w.addArray(m, dataFields, blob.Tensor, blob.Packed)
		if blob.Diff != nil {
			w.addArray(m, diffFields, blob.Diff, blob.Packed)
		}
		m.Raw(blob.Unknown)
		layer.Embed(layerBlobs, m)
	}
	file.Embed(netLayer, layer)
}

func shapeFields(dims []int64, legacy bool) []byte {
	var out []byte
	for i, dim := range dims {
		if legacy {
			out = appendVarint(out, blobNum+protowire.Number(i), dim)
		} else {
			out = protowire.AppendVarint(out, uint64(dim))
		}
	}
	if legacy {
		return out
	}
	if len(out) > 0 {
		out = appendString(nil, shapeDim, string(out))
	}
	return appendString(nil, blobShape, string(out))
}

func (w writer) addArray(m *protofile.Message, fields encodings, t *ir.Tensor, raw bool) {
	number := fields.floats
	if raw || t.Elem == ir.Float16 {
		number = fields.raw
		m.Raw(appendVarint(nil, fields.rawType, int64(slices.Index(rawTypes, t.Elem))))
	} else if t.Elem == ir.Float64 {
		number = fields.doubles
	}
	m.Copy(number, t.Size(), w.store.Open(t))
}
