package kernel

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

// labelled is a tensor whose axes have labels, all different. An ellipsis stands for the labels
// from -1 down, counted from its last axis.
type labelled struct {
	*tensor.Tensor
	labels []int
}

// einsum contracts its operands from left to right, each pair as one batch of matrix products.
func einsum[T tensor.Number](c *Call) {
	shape := c.shape(0)
	operands, wanted := parseEquation(c, len(shape))
	result := operands[0]
	for i := 1; i < len(operands); i++ {
		needed := slices.Clone(wanted)
		for _, later := range operands[i+1:] {
			needed = append(needed, later.labels...)
		}
		result = contract[T](c, result, operands[i], needed)
	}
	c.broadcast(c.rawResult(0), arranged(c, sumOver[T](c, result, wanted), among(wanted, result.labels)).Reshaped(shape...))
}

func parseEquation(c *Call, rank int) (operands []labelled, wanted []int) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(c.Node.Text("equation", ""), " ", ""), "->")
	for i, term := range strings.Split(left, ",") {
		operands = append(operands, diagonal(c, c.in(i), labelsOf(term, c.in(i).Rank())))
	}
	if !explicit {
		letters := []byte(left)
		slices.Sort(letters)
		right = "..." + string(slices.DeleteFunc(letters, func(b byte) bool {
			return b < 'A' || strings.Count(left, string(b)) > 1
		}))
	}
	return operands, labelsOf(right, rank)
}

func labelsOf(term string, rank int) []int {
	before, after, _ := strings.Cut(term, "...")
	return slices.Concat(tensor.Convert[int]([]byte(before)), span(len(before)+len(after)-rank, 0),
		tensor.Convert[int]([]byte(after)))
}

// diagonal merges the axes that have one label, and drops those of size 1, so that they broadcast.
func diagonal(c *Call, x *tensor.Tensor, labels []int) labelled {
	c.require(len(labels) == x.Rank(), "the equation does not suit %v", x.Type())
	var kept, shape, strides []int
	for axis, stride := range tensor.Strides(x.Shape) {
		if i := slices.Index(kept, labels[axis]); i >= 0 {
			c.require(shape[i] == x.Shape[axis], "%v has no diagonal", x.Type())
			strides[i] += stride
		} else if x.Shape[axis] != 1 {
			kept, shape, strides = append(kept, labels[axis]), append(shape, x.Shape[axis]), append(strides, stride)
		}
	}
	return labelled{c.gathered(tensor.View{Of: x, Strides: strides}, shape), kept}
}

// among returns the labels that are in a set, and outside those that are not.
func among(labels, set []int) []int {
	return slices.DeleteFunc(slices.Clone(labels), func(label int) bool { return !slices.Contains(set, label) })
}

func outside(labels, set []int) []int {
	return slices.DeleteFunc(slices.Clone(labels), func(label int) bool { return slices.Contains(set, label) })
}

func (l labelled) axes(labels []int) []int {
	axes := make([]int, len(labels))
	for i, label := range labels {
		axes[i] = slices.Index(l.labels, label)
	}
	return axes
}

func (l labelled) sizes(labels []int) []int { return permuted(l.Shape, l.axes(labels)) }

// arranged returns l with one axis for each group of labels.
func arranged(c *Call, l labelled, groups ...[]int) *tensor.Tensor {
	shape := make([]int, len(groups))
	for i, group := range groups {
		shape[i] = tensor.Count(l.sizes(group))
	}
	return c.transposed(l.Tensor, l.axes(slices.Concat(groups...))).Reshaped(shape...)
}

// sumOver sums over the axes whose labels are not needed.
func sumOver[T tensor.Number](c *Call, l labelled, needed []int) labelled {
	kept := among(l.labels, needed)
	if len(kept) == len(l.labels) {
		return l
	}
	return labelled{reduce(c, c.temp(l.Elem, l.sizes(kept)...), l.Tensor, l.axes(outside(l.labels, needed)), sum[T]), kept}
}

func contract[T tensor.Number](c *Call, a, b labelled, needed []int) labelled {
	a, b = sumOver[T](c, a, slices.Concat(needed, b.labels)), sumOver[T](c, b, slices.Concat(needed, a.labels))
	shared := among(a.labels, b.labels)
	c.require(slices.Equal(a.sizes(shared), b.sizes(shared)), "one label has two sizes")
	batch, summed := among(shared, needed), outside(shared, needed)
	rows, columns := outside(a.labels, shared), outside(b.labels, shared)
	left, right := arranged(c, a, batch, rows, summed), arranged(c, b, batch, summed, columns)
	product := matMul[T](c, c.temp(a.Elem, left.Shape[0], left.Shape[1], right.Shape[2]), left, right)
	shape := slices.Concat(a.sizes(batch), a.sizes(rows), b.sizes(columns))
	return labelled{product.Reshaped(shape...), slices.Concat(batch, rows, columns)}
}
