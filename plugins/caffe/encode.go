package caffe

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/plugins/caffe/internal/caffemodel"
	"github.com/pipeline/pipeline/plugins/caffe/internal/flavour"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

type encodeOptions struct {
	Dialect net.Flavour `json:"dialect" enum:"bvlc,mycaffe,nvcaffe" doc:"The Caffe to write for. By default, the one that the net was read for, or mycaffe for a .mycaffemodel."`
	Engine  string      `json:"engine" enum:"DEFAULT,CAFFE,CUDNN" doc:"The engine of every layer that has one. By default, each layer keeps its own."`
}

// outputFile is a file that is ready to be written.
type outputFile struct {
	path    string
	content *protofile.Message
}

func encode(c *sdk.Call, m *ir.Model, path string, options encodeOptions) error {
	outputs, remarks := planFiles(c.Store(), m, path, options)
	if c.Report(remarks...); remarks.Fails() {
		return nil
	}
	for _, file := range outputs {
		out, err := c.Create(file.path, file.content.Size())
		if err != nil {
			return err
		}
		if _, err := file.content.WriteTo(out); err != nil {
			return err
		}
	}
	return nil
}

// planFiles returns the files of a model, the one at path first.
func planFiles(store *ir.Store, m *ir.Model, path string, options encodeOptions) ([]outputFile, diag.List) {
	n, err := net.FromModel(m)
	if err != nil {
		return nil, diag.From(err, "caffe.encode")
	}
	extension := strings.ToLower(filepath.Ext(path))
	if extension == extMyCaffeWeights {
		options.Dialect = cmp.Or(options.Dialect, net.MyCaffe)
	}
	n, remarks := adapt(n, store, options)
	weightsFirst := extension == extWeights || extension == extMyCaffeWeights
	text := outputFile{path, printNet(n)}
	weights := outputFile{path: sibling(path, extWeights)}
	switch {
	case weightsFirst && !n.HasWeights:
		return nil, append(remarks, diag.Errorf("caffe.no-weights", "the model has no weights for a %s", extension).WithHint("write a "+extText))
	case !n.HasWeights:
		return []outputFile{text}, remarks
	case weightsFirst:
		text.path, weights.path, n.Trailer = sibling(path, extText), path, extension == extMyCaffeWeights
	case n.Trailer:
		weights.path = sibling(path, extMyCaffeWeights)
	}
	weights.content, err = caffemodel.Plan(n, store)
	remarks = append(remarks, diag.From(err, "caffe.encode")...)
	switch {
	case weightsFirst && len(n.Layers) == 0:
		return []outputFile{weights}, remarks
	case weightsFirst:
		return []outputFile{weights, text}, remarks
	}
	return []outputFile{text, weights}, remarks
}

// adapt applies the options to a net.
func adapt(n *net.Net, store *ir.Store, options encodeOptions) (_ *net.Net, remarks diag.List) {
	if options.Dialect != "" {
		n, remarks = flavour.Convert(n, options.Dialect, store)
		n.Trailer = options.Dialect == net.MyCaffe
	}
	if options.Engine != "" {
		remarks = append(remarks, flavour.SetEngine(n, options.Engine, store)...)
	}
	if options.Dialect == net.MyCaffe {
		remarks = append(remarks, flavour.CheckStrings(n)...)
	}
	return n, append(remarks, diag.From(flavour.State(n, store), "caffe.encode")...)
}

func printNet(n *net.Net) *protofile.Message {
	syntax := prototxt.Protobuf
	if n.Flavour() == net.MyCaffe {
		syntax = prototxt.MyCaffe
	}
	text := &protofile.Message{}
	text.Raw(prototxt.Print(n.Tree, syntax))
	return text
}
