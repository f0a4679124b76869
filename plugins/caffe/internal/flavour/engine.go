package flavour

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// engineBlocks says where a layer's engine goes, if the flavour knows that field there.
var engineBlocks = map[string]string{
	"Convolution": "convolution_param", "Deconvolution": "convolution_param", "Pooling": "pooling_param", "LRN": "lrn_param",
	"ReLU": "relu_param", "Sigmoid": "sigmoid_param", "Softmax": "softmax_param", "TanH": "tanh_param", "SPP": "spp_param",
	"BatchNorm": "batch_norm_param", "Dropout": "dropout_param", "ELU": "elu_param", "Swish": "swish_param",
	"LSTM": "recurrent_param", "RNN": "recurrent_param", "UnPooling": "unpooling_param", "UnPooling1": "unpooling_param",
	"Mish": "mish_param", "Serf": "serf_param",
}

// SetEngine sets the engine of every layer that has one. DEFAULT is not written.
func SetEngine(n *net.Net, engine string, store *ir.Store) (faults diag.List) {
	for _, l := range n.Layers {
		if changesReading(l, engine, store) {
			fault := diag.Errorf(net.CodeEngine, "with the engine %s, MyCaffe would read this layer's weights otherwise", engine)
			if !n.HasWeights {
				fault.Severity = diag.Warning
			}
			faults = append(faults, fault.At(l.Place()).WithHint("leave out the encode option engine"))
		}
		if name := engineBlocks[l.Type]; engine != "DEFAULT" && hasEngine(l.Block(name)) {
			l.Tree.Ensure(name)
		}
		for _, f := range slices.Clone(l.Tree.Fields) {
			switch {
			case f.Kind != prototxt.Block || !hasEngine(l.Inner(f)):
			case engine != "DEFAULT":
				f.Set(prototxt.NewWord("engine", engine))
			case len(f.Fields) == 1 && f.Get("engine") != nil:
				l.Tree.Delete(f.Name)
			default:
				f.Delete("engine")
			}
		}
	}
	return faults
}

func hasEngine(block net.Params) bool {
	declared := block.Schema.Field("engine")
	return declared != nil && declared.Origin&block.Flavour().Knows() != 0
}

// changesReading reports whether an engine is more than an implementation for a layer.
func changesReading(l *net.Layer, engine string, store *ir.Store) bool {
	p := l.Block(engineBlocks[l.Type])
	toggles := func(special string) bool {
		return l.Flavour() == net.MyCaffe && (p.Text("engine") == special) != (engine == special)
	}
	switch l.Type {
	case "BatchNorm":
		return toggles("CAFFE") && (p.Bool("scale_bias") || p.Has("scale_filler") || p.Has("bias_filler") || !hasUnitFactor(l, store))
	case "LSTM", "RNN":
		return toggles("CUDNN")
	}
	return false
}

// hasUnitFactor reports whether dividing by a BatchNorm's third blob is known to change nothing.
func hasUnitFactor(l *net.Layer, store *ir.Store) bool {
	if len(l.Blobs) < 3 {
		return true
	}
	factors, err := floats.Read(store, l.Blobs[2].Tensor)
	return err == nil && len(factors) > 0 && factors[0] == 1
}
