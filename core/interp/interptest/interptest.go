// Package interptest owns the comparison of the interpreter's results with recorded ones, for the
// interpreter's own tests and the conformance tests.
package interptest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Tolerance is how far a float of 16 bits or more may be from the expected one: the sum of a
// constant, a share of that element, and a share of the largest. Other types must be equal.
type Tolerance struct{ Absolute, OfElement, OfLargest float64 }

// Compare says how got differs from want. Both must be in memory.
func (tolerance Tolerance) Compare(got, want *ir.Tensor) error {
	if got == nil {
		return errors.New("is missing")
	}
	if got.Elem != want.Elem || !slices.Equal(got.Dims, want.Dims) {
		return fmt.Errorf("is %v, not %v", got.Type(), want.Type())
	}
	if !want.Elem.IsFloat() || want.Elem.Bits() < 16 {
		return identical(got, want)
	}
	actual, _ := ops.Constant(got).Floats()
	expected, _ := ops.Constant(want).Floats()
	largest := 0.0
	for _, x := range expected {
		if math.Abs(x) > largest && !math.IsInf(x, 0) {
			largest = math.Abs(x)
		}
	}
	for i, x := range expected {
		bound := tolerance.Absolute + tolerance.OfElement*math.Abs(x) + tolerance.OfLargest*largest
		near := !math.IsInf(x, 0) && math.Abs(actual[i]-x) <= bound
		if !near && actual[i] != x && (!math.IsNaN(x) || !math.IsNaN(actual[i])) {
			return fmt.Errorf("has %v at %d, not %v, on a scale of %v", actual[i], i, x, largest)
		}
	}
	return nil
}

func identical(got, want *ir.Tensor) error {
	var memory ir.Store
	a, gotErr := memory.Bytes(got)
	b, wantErr := memory.Bytes(want)
	if err := errors.Join(gotErr, wantErr); err != nil {
		return err
	}
	if !slices.EqualFunc(got.Strings, want.Strings, bytes.Equal) {
		return fmt.Errorf("holds %q, not %q", got.Strings, want.Strings)
	}
	for i := range b {
		if a[i] != b[i] {
			return fmt.Errorf("has %#x at byte %d, not %#x", a[i], i, b[i])
		}
	}
	return nil
}

// ReadCases returns the models in a file that conformance/oracle/operator_cases.py wrote.
func ReadCases(t testing.TB, path string) (cases []*modelpb.ModelProto) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	for r := bufio.NewReader(unpacked); ; {
		p := &modelpb.ModelProto{}
		if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(r, p); errors.Is(err, io.EOF) {
			return cases
		} else if err != nil {
			t.Fatal(err)
		}
		cases = append(cases, p)
	}
}

// Check runs a recorded case, and says how it fails.
func Check(t testing.TB, recorded *modelpb.ModelProto) error {
	t.Helper()
	model := ir.FromProto(recorded)
	session, err := interp.New(model, new(ir.Store))
	if err != nil {
		return err
	}
	outputs, err := session.Run(t.Context(), nil)
	if err != nil {
		return fmt.Errorf("%s: %w", describe(recorded), err)
	}
	for _, v := range model.Graph.Initializers() {
		name, expected := strings.CutPrefix(v.Name(), "want/")
		if !expected {
			continue
		}
		tolerance := Tolerance{Absolute: 1e-6, OfLargest: 1e-4}
		if v.Const.Elem == ir.Float16 {
			tolerance.OfElement = 0x1p-10
		}
		if err := tolerance.Compare(outputs[name], v.Const); err != nil {
			return fmt.Errorf("%s: output %s %w", describe(recorded), name, err)
		}
	}
	return nil
}

func describe(recorded *modelpb.ModelProto) string {
	node := recorded.Graph.Node[0]
	parts := []string{fmt.Sprintf("%s-%d", node.GetOpType(), recorded.OpsetImport[0].GetVersion())}
	for _, p := range recorded.Graph.Initializer[:len(recorded.Graph.Initializer)-len(node.Output)] {
		parts = append(parts, p.GetName()+"="+ir.TensorFromProto(p).Type().String())
	}
	for _, a := range node.Attribute {
		value := map[ir.AttrType]any{ir.AttrInt: a.GetI(), ir.AttrFloat: a.GetF(), ir.AttrString: string(a.S),
			ir.AttrInts: a.Ints}[a.GetType()]
		if a.Strings != nil {
			value = string(bytes.Join(a.Strings, []byte(",")))
		}
		parts = append(parts, fmt.Sprintf("%s=%v", a.GetName(), value))
	}
	return strings.Join(parts, " ")
}
