package verify

import (
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// tail is how an output is derived, as far as that decides how to compare it.
type tail struct {
	// taps are inner values that are compared too, because the operators after them hide errors.
	taps []string
	// final is the first of those operators.
	final string
	// chosen says that the output jumps where two of a tap's numbers change places.
	chosen bool
	// detections says that the output's rows come in no fixed order.
	detections bool
	// constant says that no input's values reach the output.
	constant bool
}

var (
	// choosers make discrete choices wherever they stand.
	choosers = []string{"ArgMax", "ArgMin", "TopK", "NonMaxSuppression"}
	// deciders do so too, but are common inside a network, so they count only at its end.
	deciders = []string{"Hardmax", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Round", "QuantizeLinear"}
	// squashers flatten most differences in their input.
	squashers = []string{"Softmax", "LogSoftmax", "Sigmoid"}
	// movers pass on their first input's numbers.
	movers = []string{"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Dropout"}
)

// flow is what reaches a value.
type flow uint8

const (
	fromInput flow = 1 << iota
	fromChooser
	fromSuppression
)

func findTails(g *ir.Graph, values map[string]*ir.Value, outputs []string) map[string]tail {
	flows := traceFlows(g)
	tails := map[string]tail{}
	for _, name := range outputs {
		output := values[name]
		if output == nil {
			continue
		}
		t := tail{constant: flows[output]&fromInput == 0, detections: flows[output]&fromSuppression != 0}
		if flows[output]&fromChooser != 0 {
			t.chosen = true
			t.tapChoices(output, flows)
		} else if scores := scoresBehind(output); scores != nil {
			t.taps, t.final = []string{scores.Name()}, "label"
		} else if !t.constant {
			t.tapEnd(output, flows)
		}
		tails[name] = t
	}
	return tails
}

func traceFlows(g *ir.Graph) map[*ir.Value]flow {
	flows := map[*ir.Value]flow{}
	for _, in := range g.Inputs() {
		if !in.IsInitializer() {
			flows[in] = fromInput
		}
	}
	for n := range g.Nodes() {
		var f flow
		for _, in := range n.Reads() {
			f |= flows[in]
		}
		switch {
		case f == 0 || n.Is("Shape", "Size") && f&fromChooser == 0:
			continue
		case holds(n, "NonMaxSuppression"):
			f |= fromChooser | fromSuppression
		case holds(n, choosers...):
			f |= fromChooser
		}
		for _, out := range n.Outputs() {
			if out != nil {
				flows[out] = f
			}
		}
	}
	return flows
}

// holds reports whether a node is one of the operators, or has one in a subgraph.
func holds(n *ir.Node, operators ...string) bool {
	for g := range n.Subgraphs() {
		for inner := range g.Nodes() {
			if holds(inner, operators...) {
				return true
			}
		}
	}
	return n.Is(operators...)
}

// tapChoices taps the last values before any choice: all that the rest of the model works from.
func (t *tail) tapChoices(output *ir.Value, flows map[*ir.Value]flow) {
	seen := map[*ir.Value]bool{}
	for queue := []*ir.Value{output}; len(queue) > 0; queue = queue[1:] {
		n := queue[0].Producer()
		for _, in := range n.Reads() {
			switch {
			case seen[in] || flows[in] == 0 || in.Producer() == nil:
			case flows[in]&fromChooser != 0:
				queue = append(queue, in)
			case isTensor(in):
				t.taps = append(t.taps, in.Name())
			}
			seen[in] = true
		}
		if n.Is(choosers...) && t.final != "NonMaxSuppression" {
			t.final = n.Op
		}
	}
}

// isTensor goes by the operator where no type is declared.
func isTensor(v *ir.Value) bool {
	if v.Type != nil {
		return v.Type.Kind == ir.KindTensor
	}
	return !v.Producer().Is("SplitToSequence", "SequenceConstruct", "SequenceInsert", "SequenceErase", "SequenceMap", "Optional")
}

// tapEnd taps the input of a squasher or decider that is the last to change the output's numbers.
func (t *tail) tapEnd(output *ir.Value, flows map[*ir.Value]flow) {
	n := output.Producer()
	for {
		if n.Is("DequantizeLinear") && n.Input(0).Producer().Is("QuantizeLinear") {
			n = n.Input(0).Producer()
		} else if !n.Is(movers...) || truncates(n) {
			break
		}
		n = n.Input(0).Producer()
	}
	if t.chosen = n.Is(deciders...) || truncates(n); !t.chosen && !n.Is(squashers...) {
		return
	}
	t.final = n.Op
	for _, in := range n.Inputs() {
		if flows[in] != 0 && in.Producer() != nil {
			t.taps = append(t.taps, in.Name())
		}
	}
}

// scoresBehind returns the scores of the classifier whose label an output is, or nil. Seeded inputs
// often all get the same label.
func scoresBehind(output *ir.Value) *ir.Value {
	for output.Producer().Is(movers...) {
		output = output.Producer().Input(0)
	}
	if n := output.Producer(); n != nil && n.Domain == ops.MLDomain && strings.HasSuffix(n.Op, "Classifier") && output == n.Output(0) {
		return n.Output(1)
	}
	return nil
}

// truncates reports whether a node casts to whole numbers what no decider has made whole already.
func truncates(n *ir.Node) bool {
	return n.Is("Cast") && ir.DataType(n.Int("to", 0)).IsInteger() && !n.Input(0).Producer().Is(deciders...)
}
