package acceptance

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// toy is a format whose files hold runs of bytes, each after its length. It has the flaw that it names.
type toy string

func (flaw toy) decode(c *sdk.Call, path string, _ option.None) (*ir.Model, error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	m := ir.NewWeights()
	if flaw == "stamps models" {
		m.Doc = fmt.Sprint(rand.Int())
	}
	for offset := int64(0); offset < in.Size(); {
		var length int32
		if err := binary.Read(io.NewSectionReader(in, offset, 4), binary.LittleEndian, &length); err != nil {
			return nil, err
		}
		t := &ir.Tensor{Elem: ir.Uint8, Dims: []int64{int64(length)}, Ref: in.Ref(offset+4, int64(length))}
		switch {
		case length < 0 && flaw == "trusts lengths":
			_ = make([]byte, length)
		case length >= 0 && length < 1<<20 && flaw == "pads with zeros":
			t.Ref, t.Raw = nil, make([]byte, length)
			_, _ = in.ReadAt(t.Raw, offset+4)
		case length < 0 || !t.Ref.Within(in.Size()) && flaw != "ignores the size":
			return nil, errors.New("a run does not fit")
		case flaw == "refers elsewhere":
			t.Ref.Path = os.Args[0]
		}
		m.AddWeight(fmt.Sprint("run", len(m.Graph.Initializers())), t)
		offset += 4 + int64(length)
	}
	return m, nil
}

func (flaw toy) encode(c *sdk.Call, m *ir.Model, path string, _ option.None) error {
	file, err := c.Create(path, 0)
	if err != nil {
		return err
	}
	var out io.Writer = file
	store, weights := c.Store(), m.Weights()
	switch flaw {
	case "drops a weight":
		weights = weights[1:]
	case "stamps files":
		weights = append(weights, ir.Weight{Tensor: ir.Scalar(rand.Int64())})
	case "litters":
		_ = os.WriteFile(path+".tmp", nil, 0o600)
	case "ignores cancellation":
		own, err := os.Create(path)
		if err != nil {
			return err
		}
		defer own.Close()
		out, store = own, ir.NewStore(context.Background(), "", nil)
		defer store.Close()
	}
	for _, w := range weights {
		if flaw == "ignores checksums" && w.Ref != nil {
			w.Ref.Checked = false
		}
		_ = binary.Write(out, binary.LittleEndian, int32(w.Size()))
		if _, err := io.Copy(out, store.Open(w.Tensor)); err != nil {
			return err
		}
	}
	return nil
}

func (flaw toy) format() *sdk.Format {
	f := &sdk.Format{
		Name: "toy", Version: "1", FileTypes: []sdk.FileType{{Extension: ".toy"}},
		Decode: sdk.Decoder(flaw.decode), Encode: sdk.Encoder(flaw.encode),
	}
	switch flaw {
	case "has no version":
		f.Version = ""
	case "lacks its magic":
		f.FileTypes[0].Magic = "TOY"
	case "only reads":
		f.Encode = sdk.Handler{}
	case "only writes":
		f.Decode = sdk.Handler{}
	}
	return f
}

func (flaw toy) Call(ctx context.Context, method pluginpb.Method, request *pluginpb.Request, _ func(int64)) (*pluginpb.Result, error) {
	return flaw.format().Invoke(ctx, method, request, nil), nil
}

func TestEachFlawIsCaught(t *testing.T) {
	sample := filepath.Join(t.TempDir(), "sample.toy")
	if err := os.WriteFile(sample, []byte("\x05\x00\x00\x00first\x06\x00\x00\x00second"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flaw, want := range map[toy]string{
		"is sound":             "",
		"only reads":           "",
		"only writes":          "",
		"has no version":       "description: it has no version",
		"stamps models":        "decode: it is not deterministic",
		"refers elsewhere":     "decode: tensor \"run0\" refers to",
		"ignores the size":     "truncated input: sample.toy cut to 18 of 19 bytes: tensor \"run1\" refers to 6 bytes at offset 13, out of",
		"pads with zeros":      "truncated input: sample.toy cut to 18 of 19 bytes: it was accepted, with other values",
		"trusts lengths":       "damaged input: sample.toy with ff",
		"stamps files":         "encode: it is not deterministic",
		"litters":              `encode: asked for "model.toy", it wrote ["model.toy" "model.toy.tmp"]`,
		"lacks its magic":      "encode: the file starts with",
		"drops a weight":       `round trip: the weight "run0" was lost or changed`,
		"ignores checksums":    "checksums: it says that it checks checksums",
		"ignores cancellation": "cancellation: a cancelled encode wrote on to the end",
	} {
		t.Run(string(flaw), func(t *testing.T) {
			var failures []string
			passed := 0
			suite := &Suite{Description: flaw.format().Describe(), Plugin: flaw, Folder: t.TempDir(), Report: func(o Outcome) {
				if o.Err != nil {
					failures = append(failures, o.Check+": "+o.Err.Error())
				} else if o.Skipped == "" {
					passed++
				}
			}}
			if suite.General(t.Context()); suite.Description.Has(pluginpb.Decode) {
				suite.File(t.Context(), "sample", sample)
			}
			caught := slices.ContainsFunc(failures, func(failure string) bool { return strings.HasPrefix(failure, want) })
			if caught != (want != "") || want == "" && passed < 4 {
				t.Errorf("%d checks passed, and these failed: %q", passed, failures)
			}
		})
	}
}
