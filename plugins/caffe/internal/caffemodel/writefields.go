package caffemodel

import (
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
)

// encodeFields returns a block's fields in binary, but for the layers and blobs. It is not ok if a
// field has no number, or a value that its type cannot hold.
func encodeFields(p net.Params) (out []byte, ok bool) {
	for _, f := range p.Tree.Fields {
		switch declared := p.Schema.Field(f.Name); {
		case declared == nil:
			out, ok = appendNumbered(out, f)
		case f.Name == "layer" || f.Name == "blobs":
			ok = true
		case declared.Number == schema.NoNumber || declared.LayerType != "" && declared.LayerType != p.Tree.Value("type"):
			ok = false
		default:
			out, ok = appendValue(protowire.AppendTag(out, protowire.Number(declared.Number), wireType(declared.Kind)), p, f, declared)
		}
		if !ok {
			return nil, false
		}
	}
	return out, true
}

func appendValue(out []byte, p net.Params, f *prototxt.Field, declared *schema.Field) (_ []byte, ok bool) {
	word, ok := p.Canonical(f)
	if !ok {
		return nil, false
	}
	switch declared.Kind {
	case schema.Message:
		inner, ok := encodeFields(p.Inner(f))
		return protowire.AppendBytes(out, inner), ok
	case schema.String:
		return protowire.AppendString(out, word), true
	case schema.Bool:
		return protowire.AppendVarint(out, protowire.EncodeBool(word == "true")), true
	case schema.Enum:
		number := declared.Type.Field(word).Number
		return protowire.AppendVarint(out, uint64(number)), number != schema.NoNumber
	case schema.Float:
		v, _ := prototxt.ParseFloat(word)
		return protowire.AppendFixed32(out, math.Float32bits(float32(v))), true
	case schema.Double:
		v, _ := prototxt.ParseFloat(word)
		return protowire.AppendFixed64(out, math.Float64bits(v)), true
	default:
		v, _ := prototxt.ParseInt(word)
		return protowire.AppendVarint(out, uint64(v)), true
	}
}

// appendNumbered is the reverse of numbered.
func appendNumbered(out []byte, f *prototxt.Field) (_ []byte, ok bool) {
	parsed, err := strconv.ParseInt(f.Name, 10, 32)
	number := protowire.Number(parsed)
	if err != nil || !number.IsValid() {
		return nil, false
	}
	bits, err := strconv.ParseUint(f.Text, 0, 64)
	switch hex := strings.HasPrefix(f.Text, "0x"); {
	case f.Kind == prototxt.Block:
		group := append(protowire.AppendTag(nil, number, protowire.StartGroupType), f.Value("group")...)
		_, _, size := protowire.ConsumeField(group)
		return append(out, group...), size == len(group)
	case f.Kind == prototxt.String:
		return protowire.AppendString(protowire.AppendTag(out, number, protowire.BytesType), f.Text), true
	case hex && len(f.Text) == len("0x00000000"):
		return protowire.AppendFixed32(protowire.AppendTag(out, number, protowire.Fixed32Type), uint32(bits)), err == nil
	case hex:
		return protowire.AppendFixed64(protowire.AppendTag(out, number, protowire.Fixed64Type), bits), err == nil
	}
	return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), bits), err == nil
}
