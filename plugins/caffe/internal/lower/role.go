package lower

import (
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
)

// role is what becomes of a layer that the table lacks.
type role uint8

const (
	unknown  role = iota
	declares      // Input: its tops are inputs
	feeds         // a data layer: its tops are inputs, if they are needed
	scores        // a loss or an accuracy: it is dropped
	predicts      // SoftmaxWithLoss: it becomes a Softmax
	silences
)

var fixedRoles = map[string]role{
	"Input": declares, "SoftmaxWithLoss": predicts, "Silence": silences, "HDF5Output": scores, "DetectionEvaluate": scores,
}

func roleOf(l *net.Layer) role {
	name := l.Type + " " + pythonClass(l)
	switch {
	case fixedRoles[l.Type] != unknown:
		return fixedRoles[l.Type]
	case len(l.Bottoms) == 0 && (strings.Contains(l.Type, "Data") || l.Type == "Python"):
		return feeds
	case strings.Contains(name, "Loss") || strings.Contains(name, "Accuracy"):
		return scores
	}
	return unknown
}

func pythonClass(l *net.Layer) string {
	if l.Type != "Python" {
		return ""
	}
	return l.Block("python_param").Text("layer")
}
