package flavour

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// statement starts a comment at the top of a prototxt that does the job of the option dialect.
const statement = "# pipeline: dialect="

// Stated returns the flavour that a text's first line states, or "".
func Stated(text string) net.Flavour {
	line, _, _ := strings.Cut(text, "\n")
	if name, ok := strings.CutPrefix(strings.TrimSpace(line), statement); ok && titles[net.Flavour(name)] != "" {
		return net.Flavour(name)
	}
	return ""
}

// State puts the net's flavour in its first line, if that is settled and a reader would be in doubt.
// It replaces an earlier statement.
func State(n *net.Net, store *ir.Store) error {
	if len(n.Tree.Fields) == 0 {
		return nil
	}
	first := n.Tree.Fields[0]
	needed := len(first.Before) > 0 && Stated(first.Before[0]) != ""
	if needed {
		first.Before = first.Before[1:]
	} else if !hasDoubts(n) {
		var err error
		if needed, err = readingsDiffer(n, store); err != nil {
			return err
		}
	}
	if needed {
		first.Before = slices.Insert(first.Before, 0, statement+string(n.Flavour()))
	}
	return nil
}

func hasDoubts(n *net.Net) bool {
	return slices.ContainsFunc(n.Layers, func(l *net.Layer) bool { return l.Doubt != "" })
}

// readingsDiffer reports whether BVLC would compute otherwise than the net's flavour, or than the
// one that a BVLC net shows signs of.
func readingsDiffer(n *net.Net, store *ir.Store) (bool, error) {
	sign := Sign{Flavour: n.Flavour()}
	if n.Flavour() == net.BVLC {
		inWeights, err := InWeights(n, store)
		if sign = cmp.Or(InText("", n), inWeights); err != nil || sign.Flavour == "" {
			return false, err
		}
	}
	other := n.As(sign.Flavour)
	err := MarkDoubts(other, sign, store)
	return hasDoubts(other), err
}
