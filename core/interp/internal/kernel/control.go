package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

func control() family {
	return family{"If": branch, "Loop": loop, "Scan": scan}
}

// subgraph runs the graph in an attribute, which must give the stated number of results. The caller holds them.
func (c *Call) subgraph(attribute string, results int, inputs ...*tensor.Tensor) []*tensor.Tensor {
	c.checkpoint()
	outputs := must(c.Subgraph(attribute, inputs))
	c.require(len(outputs) == results && !slices.Contains(outputs, nil),
		"%s gives %d results, not %d", attribute, len(outputs), results)
	return outputs
}

func branch(c *Call) {
	attribute := "else_branch"
	if scalar[int](c, c.in(0)) != 0 {
		attribute = "then_branch"
	}
	for i, t := range c.subgraph(attribute, len(c.outputs)) {
		c.set(i, c.keep(t))
	}
}

// iteration is the state of a Loop or a Scan: the values carried from one pass to the next, and
// those gathered from every pass. The node's outputs are the same, in that order.
type iteration struct {
	*Call
	carried  []*tensor.Tensor
	gathered [][]*tensor.Tensor
	size     int // of all that is gathered, counting each tensor's own weight
}

func newIteration(c *Call, initial []*tensor.Tensor) *iteration {
	c.require(len(initial) <= len(c.outputs), "%d values are carried, but there are %d outputs", len(initial), len(c.outputs))
	for _, t := range initial {
		t.Hold()
	}
	return &iteration{Call: c, carried: initial, gathered: make([][]*tensor.Tensor, len(c.outputs)-len(initial))}
}

// advance takes over the results of one pass.
func (it *iteration) advance(results []*tensor.Tensor) {
	tensor.Release(it.carried...)
	it.carried = results[:len(it.carried)]
	for i, t := range results[len(it.carried):] {
		it.gathered[i], it.size = append(it.gathered[i], it.keep(t)), it.size+weight(t)
	}
	it.require(it.size <= tensor.MaxElements, "the passes have gathered more than the limit of %d elements", tensor.MaxElements)
}

// weight is the memory that a tensor in a list takes, in elements.
func weight(t *tensor.Tensor) int {
	const header = 128
	return t.Len() + header
}

// finish sets the outputs, stacking what was gathered along the given axes.
func (it *iteration) finish(axes []int) {
	for i, t := range it.carried {
		it.set(i, it.keep(t))
	}
	declared := it.Node.Attr("body").Graph().Outputs()
	for i, passes := range it.gathered {
		if len(passes) > 0 {
			it.set(len(it.carried)+i, it.stacked(passes, at(axes, i, 0)))
		} else {
			it.set(len(it.carried)+i, it.noPasses(declared[len(declared)-len(it.gathered)+i].Type, at(axes, i, 0)))
		}
	}
}

// noPasses is the stack of no tensors of a declared type. Sizes that only a pass would tell are 0.
func (it *iteration) noPasses(declared *ir.Type, axis int) *tensor.Tensor {
	it.require(declared != nil, "the body never ran, and does not declare the type of an output")
	var shape []int
	for _, d := range declared.Shape {
		shape = append(shape, int(max(d.Size, 0)))
	}
	return it.temp(declared.Elem, slices.Insert(shape, position("axis", axis, len(shape)+1), 0)...)
}

// at returns an element of a list, or a default if the list is too short.
func at[T any](list []T, i int, absent T) T {
	if i < len(list) {
		return list[i]
	}
	return absent
}

func boolean(b bool) *tensor.Tensor { return tensor.Of(ir.Bool, nil, []int32{truth(b)}) }

func loop(c *Call) {
	trips, it := scalarOr(c, 0, math.MaxInt), newIteration(c, c.Inputs[min(2, len(c.Inputs)):])
	c.require(c.optional(0) != nil || c.optional(1) != nil, "a loop with neither a trip count nor a condition never ends")
	for i, goOn := 0, scalarOr(c, 1, 1) != 0; i < trips && goOn; i++ {
		inputs := append([]*tensor.Tensor{integers([]int{i}).Reshaped(), boolean(true)}, it.carried...)
		results := c.subgraph("body", 1+len(c.outputs), inputs...)
		// The standard says to ignore the body's condition if the node has none, but runtimes obey it.
		goOn = scalar[int](c, results[0]) != 0
		it.advance(results[1:])
	}
	it.finish(nil)
}

func scan(c *Call) {
	c.require(c.opset >= 9, "the batched Scan of opset 8 is not implemented")
	count := c.int("num_scan_inputs", 0)
	c.require(count > 0 && count <= len(c.Inputs), "num_scan_inputs is %d, of %d inputs", count, len(c.Inputs))
	it, scanned := newIteration(c, c.Inputs[:len(c.Inputs)-count]), slices.Clone(c.Inputs[len(c.Inputs)-count:])
	for i, x := range scanned {
		axis := position("axis", at(c.ints("scan_input_axes"), i, 0), x.Rank())
		scanned[i] = c.transposed(x, toFront(x.Rank(), axis))
		c.require(x.Shape[axis] == scanned[0].Shape[0], "the scanned inputs differ in length")
	}
	length, backwards := scanned[0].Shape[0], c.ints("scan_input_directions")
	for pass := range length {
		inputs := slices.Clone(it.carried)
		for i, x := range scanned {
			place := pass
			if at(backwards, i, 0) != 0 {
				place = length - 1 - pass
			}
			inputs = append(inputs, slab(x, place))
		}
		it.advance(c.subgraph("body", len(c.outputs), inputs...))
	}
	for i, passes := range it.gathered {
		if at(c.ints("scan_output_directions"), i, 0) != 0 {
			slices.Reverse(passes)
		}
	}
	it.finish(c.ints("scan_output_axes"))
}

// slab returns what x holds at one index of its first axis.
func slab(x *tensor.Tensor, index int) *tensor.Tensor {
	return x.Part(index*tensor.Count(x.Shape[1:]), x.Shape[1:]...)
}
