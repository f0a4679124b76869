package caffemodel

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

type reader struct {
	*protofile.Scanner
	in     *sdk.Input
	store  *ir.Store
	detail Detail
	blobs  map[*prototxt.Field][]net.Blob

	layer         *prototxt.Field // that is being read
	fields, bytes int64           // held so far
}

func newReader(in *sdk.Input, size int64, store *ir.Store) *reader {
	return &reader{Scanner: protofile.NewScanner(in, size), in: in, store: store, blobs: map[*prototxt.Field][]net.Blob{}}
}

// hold counts one field of some size against the limits, and reports whether it fits.
func (r *reader) hold(size int64) bool {
	r.fields, r.bytes = r.fields+1, r.bytes+size
	if r.fields > maxFields || r.bytes > maxBytes {
		r.Fail(fmt.Errorf("apart from its weights the file holds over %d fields or %d MiB", maxFields, maxBytes>>20))
	}
	return r.Err() == nil
}

func (r *reader) load(span protofile.Span) []byte {
	if !r.hold(span.Length) {
		return nil
	}
	return r.Append([]byte{}, span)
}

var outlineFields = []string{"layer", "layers", "name", "type", "top", "blobs"}

// message reads a net or a layer, which may hold blobs and so is never loaded whole.
func (r *reader) message(span protofile.Span, block *prototxt.Field, t *schema.Type) {
	layerType := ""
	for f := range r.Fields(span) {
		declared := t.Numbered(int32(f.Number), layerType)
		switch nested := declared != nil && f.Type == protowire.BytesType; {
		case r.detail == Outline && (declared == nil || !slices.Contains(outlineFields, declared.Name)):
		case nested && declared.Name == "blobs":
			r.addBlob(f.Body)
		case nested && (declared.Name == "layer" || declared.Name == "layers") && r.hold(0):
			inner := prototxt.NewBlock(declared.Name)
			block.Add(inner)
			if block.Name == "" {
				r.layer = inner
			}
			r.message(f.Body, inner, declared.Type)
		default:
			r.addField(block, declared, f, r.load(f.Body))
			if nested && declared.Name == "type" {
				layerType = block.Value("type")
			}
		}
	}
}

func (r *reader) addBlob(span protofile.Span) {
	blob, err := r.blob(span)
	if err != nil {
		name := r.layer.Value("name") + r.layer.Get("layer").Value("name")
		r.Fail(fmt.Errorf("blob %d of layer %q %w", len(r.blobs[r.layer]), name, err))
	}
	r.blobs[r.layer] = append(r.blobs[r.layer], blob)
}

// addField adds a field by its name, or by its number if it is not what the schema declares.
func (r *reader) addField(block *prototxt.Field, declared *schema.Field, f protofile.Field, body []byte) {
	// BVLC's round_mode has the number of a common fork's ceil_mode, with the opposite meaning.
	if declared != nil && declared.Name != "round_mode" {
		if values, ok := r.values(declared, f, body); ok {
			merge(block, declared, values)
			return
		}
	}
	block.Add(numbered(f, body))
}

// merge adds values as protobuf does: a single field that comes again replaces or extends the first.
func merge(block *prototxt.Field, declared *schema.Field, values []*prototxt.Field) {
	switch {
	case declared.Repeated:
		block.Add(values...)
	case declared.Kind == schema.Message:
		block.Ensure(declared.Name).Add(values[0].Fields...)
	default:
		block.Set(values[0])
	}
}

func (r *reader) values(declared *schema.Field, f protofile.Field, body []byte) ([]*prototxt.Field, bool) {
	switch wanted := wireType(declared.Kind); {
	case f.Type != wanted && (f.Type != protowire.BytesType || !declared.Repeated):
		return nil, false
	case declared.Kind == schema.String:
		return []*prototxt.Field{prototxt.NewString(declared.Name, string(body))}, true
	case declared.Kind == schema.Message:
		inner, s := prototxt.NewBlock(declared.Name), protofile.ScanBytes(body)
		for f := range s.Fields(s.All()) {
			if !r.hold(0) {
				break
			}
			r.addField(inner, declared.Type.Numbered(int32(f.Number), ""), f, s.View(f.Body))
		}
		return []*prototxt.Field{inner}, s.Err() == nil
	}
	var values []*prototxt.Field
	for len(body) > 0 && r.hold(0) {
		bits, size := consumeNumber(body, wireType(declared.Kind))
		if size < 0 {
			return nil, false
		}
		values, body = append(values, prototxt.NewWord(declared.Name, numberText(declared, bits))), body[size:]
	}
	return values, r.Err() == nil
}

func wireType(kind schema.Kind) protowire.Type {
	switch kind {
	case schema.String, schema.Message, schema.Any:
		return protowire.BytesType
	case schema.Float:
		return protowire.Fixed32Type
	case schema.Double:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

func consumeNumber(data []byte, typ protowire.Type) (bits uint64, size int) {
	switch typ {
	case protowire.Fixed32Type:
		bits, size := protowire.ConsumeFixed32(data)
		return uint64(bits), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	default:
		return protowire.ConsumeVarint(data)
	}
}

func numberText(declared *schema.Field, bits uint64) string {
	switch declared.Kind {
	case schema.Bool:
		return strconv.FormatBool(bits != 0)
	case schema.Float:
		return prototxt.FormatFloat(float64(math.Float32frombits(uint32(bits))), 32)
	case schema.Double:
		return prototxt.FormatFloat(math.Float64frombits(bits), 64)
	case schema.Int64:
		return strconv.FormatInt(int64(bits), 10)
	case schema.Uint32:
		return strconv.FormatUint(uint64(uint32(bits)), 10)
	default:
		if value := declared.Type.Numbered(int32(bits), ""); value != nil {
			return value.Name
		}
		return strconv.Itoa(int(int32(bits)))
	}
}

// numbered returns an unknown field as protobuf prints one, in a spelling that tells its wire type.
// A group is a block that holds its bytes.
func numbered(f protofile.Field, body []byte) *prototxt.Field {
	name := strconv.Itoa(int(f.Number))
	switch f.Type {
	case protowire.VarintType:
		return prototxt.NewWord(name, strconv.FormatUint(f.Value, 10))
	case protowire.Fixed32Type:
		return prototxt.NewWord(name, fmt.Sprintf("0x%08x", f.Value))
	case protowire.Fixed64Type:
		return prototxt.NewWord(name, fmt.Sprintf("0x%016x", f.Value))
	case protowire.BytesType:
		return prototxt.NewString(name, string(body))
	default:
		return prototxt.NewBlock(name, prototxt.NewString("group", string(body)))
	}
}
