package acceptance

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// The widths of the suite's own models, whose weights take 4 KiB and 256 MiB.
const (
	smallWidth = 32
	largeWidth = 8192
)

// dense returns a fully connected layer, which any format of networks or of weights should hold.
// Past its first rows, its matrix is a hole in a file. A false sum is a checksum that does not fit.
func (s *Suite) dense(width int64, falseSum bool) ([]byte, error) {
	folder, err := s.newFolder()
	if err != nil {
		return nil, err
	}
	const offset = 8 // shows up a reader that ignores it
	values := make([]float32, smallWidth*smallWidth)
	for i := range values {
		values[i] = float32(i+1) / 1024
	}
	ref := &ir.Ref{Path: filepath.Join(folder, "matrix"), Offset: offset, Length: 4 * width * width, Checked: falseSum}
	err = os.WriteFile(ref.Path, append(make([]byte, offset), rawbytes.Of(values)...), 0o600)
	if err = errors.Join(err, os.Truncate(ref.Path, offset+ref.Length)); err != nil {
		return nil, err
	}
	m := ir.NewWeights()
	g := m.Graph
	x := g.NewValue("x")
	g.AddInput(x)
	matrix := g.Constant("matrix", &ir.Tensor{Elem: ir.Float32, Dims: []int64{width, width}, Ref: ref})
	bias := g.Constant("bias", ir.Vector(append(values[:smallWidth:smallWidth], make([]float32, width-smallWidth)...)...))
	y := g.Add("Gemm", "y", []*ir.Value{x, matrix, bias}, ir.IntAttr("transB", 1))
	x.Type = ir.TensorType(ir.Float32, 1, width)
	y.Type = x.Type
	g.AddOutput(y)
	return ir.Marshal(m)
}

// writableDense returns [Suite.dense] in a dialect that the plugin writes.
func (s *Suite) writableDense(ctx context.Context, width int64) (*model, error) {
	wire, err := s.dense(width, false)
	if err != nil {
		return nil, err
	}
	return s.writable(ctx, wire)
}

// checksums holds a plugin to its word, on which the runtime stops checking them itself.
func (s *Suite) checksums(ctx context.Context) error {
	if !s.Description.GetChecksChecksums() {
		return skip("the runtime checks them for this plugin")
	}
	wire, err := s.dense(smallWidth, true)
	if err != nil {
		return err
	}
	m, err := newModel(wire)
	if err == nil && !s.writes(ir.Standard) {
		if !s.Description.Has(pluginpb.Raise) {
			return skip("the plugin does not take standard models")
		}
		m, err = s.produce(ctx, pluginpb.Raise, "", m)
	}
	if err == nil {
		_, err = s.encode(ctx, m, s.outputName(""))
	}
	switch {
	case err == nil:
		return errors.New("it says that it checks checksums, but wrote a tensor whose checksum is wrong")
	case isRefusal(err):
		return nil
	}
	return err
}
