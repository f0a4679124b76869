// Package flavour owns the differences between BVLC Caffe, MyCaffe and NVCaffe in files: telling
// which wrote one, finding where the answer matters, and rewriting a net from one for another.
package flavour

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Sign is evidence that a file is not BVLC's. The zero value is none.
type Sign struct {
	Flavour net.Flavour
	Reason  string // completes "the file ..."
}

var titles = map[net.Flavour]string{net.BVLC: "BVLC Caffe", net.MyCaffe: "MyCaffe", net.NVCaffe: "NVCaffe"}

func (s Sign) String() string {
	return fmt.Sprintf("the file %s, as %s's do", s.Reason, titles[s.Flavour])
}

var myCaffeLayout = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^layer \r?\n\{.*\n   [^ ]`) })

// myCaffeTypes are the spellings that only MyCaffe writes.
var myCaffeTypes = []string{"Lstm", "Rnn", "Lstm_Unit", "Im2Col", "BatchReIndex", "Normalization2"}

// InText looks for signs in a prototxt, which n reads as BVLC's.
func InText(text string, n *net.Net) Sign {
	if (strings.Contains(text, "layer \n") || strings.Contains(text, "layer \r")) && myCaffeLayout().MatchString(text) {
		return Sign{net.MyCaffe, "has its braces on lines of their own, with an indent of three"}
	}
	var nvidia Sign
	var bareString, capitalBool bool
	for block := range n.Walk() {
		for _, f := range block.Tree.Fields {
			declared := block.Schema.Field(f.Name)
			switch owner := ownerOf(block, f, declared); {
			case owner == net.MyCaffe:
				return Sign{owner, "has " + describe(f)}
			case owner == net.NVCaffe && nvidia == Sign{}:
				nvidia = Sign{owner, "has " + describe(f)}
			case declared != nil && f.Kind == prototxt.Word:
				bareString = bareString || declared.Kind == schema.String && block.Tree.Name != "layer"
				capitalBool = capitalBool || f.Text == "True" || f.Text == "False"
			}
		}
	}
	// Each alone is a common slip of the hand.
	if bareString && capitalBool {
		return Sign{net.MyCaffe, "has strings without quotes, and True or False"}
	}
	return nvidia
}

func describe(f *prototxt.Field) string {
	if f.Kind == prototxt.Block {
		return f.Name
	}
	return fmt.Sprintf("%s: %.40s", f.Name, f.Inline())
}

// ownerOf returns the flavour that a field or its value belongs to, unless BVLC or a fork has it too.
func ownerOf(block net.Params, f *prototxt.Field, declared *schema.Field) net.Flavour {
	inLayer := block.Tree.Name == "layer"
	switch {
	case inLayer && f.Name == "type" && slices.Contains(myCaffeTypes, f.Text):
		return net.MyCaffe
	case declared == nil || inLayer && strings.HasSuffix(f.Name, "_param") || f.Name == "dilation":
		return "" // other forks use the same names
	case declared.Kind == schema.Enum && declared.Origin&schema.BVLC != 0:
		if declared = declared.Type.Field(f.Text); declared == nil {
			return ""
		}
	}
	switch {
	case declared.Origin&net.BVLC.Knows() != 0:
		return ""
	case declared.Origin&schema.NVCaffe != 0:
		return net.NVCaffe
	}
	return net.MyCaffe
}

// InWeights looks for signs in a net's blobs.
func InWeights(n *net.Net, store *ir.Store) (Sign, error) {
	if n.Trailer {
		return Sign{net.MyCaffe, `of weights ends in "mycaffe.ai"`}, nil
	}
	for _, l := range n.Layers {
		if slices.ContainsFunc(l.Blobs, func(b net.Blob) bool { return b.Packed }) {
			return Sign{net.NVCaffe, "of weights holds raw blobs"}, nil
		}
	}
	for _, l := range n.Layers {
		factor, ok, err := batchNormFactor(l, store)
		if err != nil {
			return Sign{}, err
		} else if !ok || factor != 0 {
			continue
		}
		// BVLC's factor is 0 only before training, when the statistics are 0 too.
		variance, err := floats.Read(store, l.Blobs[1].Tensor)
		if err != nil || slices.ContainsFunc(variance, func(v float32) bool { return v != 0 }) {
			return Sign{net.NVCaffe, "of weights has BatchNorm statistics with a factor of 0"}, err
		}
	}
	return Sign{}, nil
}

// batchNormFactor returns the third blob of a BatchNorm that BVLC could load.
func batchNormFactor(l *net.Layer, store *ir.Store) (factor float32, ok bool, err error) {
	if l.Type != "BatchNorm" || len(l.Blobs) != 3 || l.Blobs[2].Count() != 1 {
		return 0, false, nil
	}
	values, err := floats.Read(store, l.Blobs[2].Tensor)
	if err != nil {
		return 0, false, err
	}
	return values[0], true, nil
}
