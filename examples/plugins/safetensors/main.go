// Command pipeline-plugin-safetensors exports any model's weights as a .safetensors file, and reads
// such a file as a model of weights alone. No tensor is ever held in memory.
package main

import (
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

var format = &sdk.Format{
	Name:      "safetensors",
	Version:   "1.0.0",
	Doc:       "The weights of a model, in the safetensors format.",
	FileTypes: []sdk.FileType{{Extension: ".safetensors"}},
	Writes:    []string{sdk.AnyDialect},
	Decode:    sdk.Decoder(decode),
	Encode:    sdk.Encoder(encode),
}

func main() { sdk.Serve(format) }

// A file is the header's length, the header, and the tensors' bytes with no gaps. The header is a
// JSON object with an entry for each tensor.
const (
	lengthSize  = 8
	maxHeader   = 100_000_000 // as in the reference implementation
	metadataKey = "__metadata__"
)

type entry struct {
	Type    string  `json:"dtype"`
	Shape   []int64 `json:"shape"`
	Offsets []int64 `json:"data_offsets"` // of its start and end, from the header's end
}

var types = map[string]ir.DataType{
	"BOOL": ir.Bool, "C64": ir.Complex64,
	"U8": ir.Uint8, "U16": ir.Uint16, "U32": ir.Uint32, "U64": ir.Uint64,
	"I8": ir.Int8, "I16": ir.Int16, "I32": ir.Int32, "I64": ir.Int64,
	"F16": ir.Float16, "BF16": ir.BFloat16, "F32": ir.Float32, "F64": ir.Float64,
	"F8_E4M3": ir.Float8E4M3FN, "F8_E5M2": ir.Float8E5M2, "F8_E8M0": ir.Float8E8M0,
	"F8_E4M3FNUZ": ir.Float8E4M3FNUZ, "F8_E5M2FNUZ": ir.Float8E5M2FNUZ,
}
