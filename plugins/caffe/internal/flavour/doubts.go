package flavour

import (
	"fmt"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// MarkDoubts gives a Doubt to each layer that BVLC would run with another result than the net's
// flavour, which is presumed from a sign.
func MarkDoubts(n *net.Net, sign Sign, store *ir.Store) error {
	for _, l := range n.Layers {
		factor, loads, err := batchNormFactor(l, store)
		if err != nil {
			return err
		}
		var difference string
		if loads && factor != 1 && !dividesByFactor(l) {
			difference = fmt.Sprintf("takes the stored statistics as they are, where BVLC Caffe divides them by the third blob, %v", factor)
		} else if sign.Flavour == net.MyCaffe {
			difference = myCaffeDifference(l)
		}
		if difference != "" {
			l.Doubt = fmt.Sprintf("%v, and %s %s", sign, titles[sign.Flavour], difference)
		}
	}
	return nil
}

// dividesByFactor reports whether a BatchNorm's statistics are stored multiplied by its third blob.
func dividesByFactor(l *net.Layer) bool {
	return l.Flavour() == net.BVLC || l.Flavour() == net.MyCaffe && l.Block("batch_norm_param").Text("engine") == "CAFFE"
}

func myCaffeDifference(l *net.Layer) string {
	lrn, pooling, spp := l.Block("lrn_param"), l.Block("pooling_param"), l.Block("spp_param")
	switch {
	case l.Type == "LRN" && !lrn.Has("alpha"):
		return "takes a missing alpha as 0.0001, where BVLC Caffe takes 1"
	case l.Type == "LRN" && !lrn.Has("k") && lrn.Text("norm_region") == "ACROSS_CHANNELS":
		return "takes a missing k as 2, where BVLC Caffe takes 1"
	case l.Type == "Pooling" && net.RoundsDown(pooling) && !pooling.Has("reshape_algorithm"):
		return "rounds this pooling's size up, where BVLC Caffe rounds it down"
	case l.Type == "SPP" && spp.Text("pool") != "MAX" && !spp.Has("method"):
		return "ignores the field pool"
	}
	return ""
}
