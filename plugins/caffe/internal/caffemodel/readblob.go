package caffemodel

import (
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// run sums up the fields of one number in a blob.
type run struct {
	last protofile.Field
	size int64 // of all their bodies
}

// blobScan is what one pass over a blob finds.
type blobScan struct {
	span protofile.Span
	runs [blobRawDiff + 1]run
}

// belongs reports whether a field is one that a blob may have, in a wire type that it may have.
func belongs(f protofile.Field) bool {
	switch f.Number {
	case blobData, blobDiff:
		return f.Type == protowire.BytesType || f.Type == protowire.Fixed32Type
	case blobDoubleData, blobDoubleDiff:
		return f.Type == protowire.BytesType || f.Type == protowire.Fixed64Type
	case blobShape, blobRawData, blobRawDiff:
		return f.Type == protowire.BytesType
	default:
		return f.Number < blobRawData && f.Type == protowire.VarintType
	}
}

// blob reads a BlobProto. Its error completes "the blob ...".
func (r *reader) blob(span protofile.Span) (blob net.Blob, err error) {
	scan := blobScan{span: span}
	var dims []int64
	r.hold(0)
	for f := range r.Fields(span) {
		if !belongs(f) {
			blob.Unknown = append(blob.Unknown, r.load(f.Whole())...)
			continue
		}
		scan.runs[f.Number] = run{f, scan.runs[f.Number].size + f.Body.Length}
		if f.Number == blobShape {
			dims = r.appendDims(dims, f.Body)
		}
		blob.Legacy = blob.Legacy || f.Number <= blobWidth
	}
	if blob.Legacy {
		dims = nil
		for _, size := range scan.runs[blobNum : blobWidth+1] {
			dims = append(dims, int64(int32(size.last.Value)))
		}
	}
	if len(dims) > net.MaxAxes {
		return blob, fmt.Errorf("has more than %d dimensions", net.MaxAxes)
	}
	if blob.Tensor, blob.Packed, err = r.array(&scan, dataFields, dims); err != nil {
		return blob, err
	}
	if scan.runs[blobDiff].size+scan.runs[blobDoubleDiff].size+scan.runs[blobRawDiff].size > 0 {
		blob.Diff, _, err = r.array(&scan, diffFields, dims)
	}
	return blob, err
}

func (r *reader) appendDims(dims []int64, shape protofile.Span) []int64 {
	for f := range r.Fields(shape) {
		if f.Number != shapeDim {
			continue
		}
		for body := r.load(f.Body); len(body) > 0 && len(dims) <= net.MaxAxes; {
			dim, size := protowire.ConsumeVarint(body)
			if size < 0 {
				r.Fail(&protofile.SyntaxError{Offset: f.Start})
				break
			}
			dims, body = append(dims, int64(dim)), body[size:]
		}
	}
	return dims
}

// array returns the blob's data or its diff, from the field that Caffe would take, and whether that
// is NVCaffe's raw one.
func (r *reader) array(scan *blobScan, fields encodings, dims []int64) (t *ir.Tensor, raw bool, err error) {
	t = &ir.Tensor{Elem: ir.Float32, Dims: dims}
	number := fields.floats
	if scan.runs[fields.doubles].size > 0 {
		t.Elem, number = ir.Float64, fields.doubles
	} else if raw = scan.runs[number].size == 0 && scan.runs[fields.raw].size > 0; raw {
		rawType := scan.runs[fields.rawType].last.Value
		if rawType >= uint64(len(rawTypes)) {
			return nil, raw, fmt.Errorf("has NVCaffe's raw type %d, which is not a float", rawType)
		}
		t.Elem, number = rawTypes[rawType], fields.raw
	}
	switch found := scan.runs[number]; {
	case t.Count() < 0:
		err = fmt.Errorf("has the impossible shape %v", dims)
	case found.size != t.Size():
		err = fmt.Errorf("holds %d values, but its shape %v calls for %d", found.size/t.Elem.Bytes(1), dims, t.Count())
	case found.size != found.last.Body.Length:
		t, err = r.store.Write(t.Elem, dims, func(w io.Writer) error { return r.gather(w, scan.span, number) })
	case found.size < ir.RefThreshold:
		t.Raw = r.load(found.last.Body)
	default:
		t.Ref = r.in.Ref(found.last.Body.Offset, found.size)
	}
	return t, raw, err
}

// gather joins values that are not packed, or are packed in several fields.
func (r *reader) gather(w io.Writer, blob protofile.Span, number protowire.Number) error {
	for f := range r.Fields(blob) {
		if f.Number == number && belongs(f) {
			r.Fail(r.Copy(w, f.Body))
		}
	}
	return r.Err()
}
