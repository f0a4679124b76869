package ops

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

func matrixRules() rules {
	return rules{
		"MatMul": matMul(1), "MatMulInteger": matMul(1), "QLinearMatMul": matMul(3), "Gemm": gemm, "Det": det, "Einsum": einsum,
	}
}

// matMul makes the rule of a product whose right side is the given input.
func matMul(right int) rule {
	return func(c *call) {
		a, b := c.shapeOfMinRank(0, 1), c.shapeOfMinRank(right, 1)
		batchA, batchB := a[:max(len(a)-2, 0)], b[:max(len(b)-2, 0)]
		if differ(a[len(a)-1], b[len(batchB)]) {
			c.failf("the shapes %s and %s cannot be multiplied", shown(a), shown(b))
		}
		// A vector has no rows on the left, and no columns on the right.
		c.setShape(0, slices.Concat(c.broadcast(batchA, batchB), a[len(batchA):len(a)-1], b[len(batchB)+1:])...)
	}
}

func gemm(c *call) {
	matrix := func(i int, transposed string) (rows, columns ir.Dim) {
		shape := c.shapeOfRank(i, 2)
		if c.flag(transposed) {
			return shape[1], shape[0]
		}
		return shape[0], shape[1]
	}
	rows, innerA := matrix(0, "transA")
	innerB, columns := matrix(1, "transB")
	c.unify("the columns of A and the rows of B", innerA, innerB)
	shape := []ir.Dim{rows, columns}
	c.expectBroadcastTo(2, shape)
	c.setShape(0, shape...)
}

func det(c *call) {
	x := c.shapeOfMinRank(0, 2)
	c.unify("the rows and columns", x[len(x)-2], x[len(x)-1])
	c.setShape(0, x[:len(x)-2]...)
}

const ellipsis = "..."

func einsum(c *call) {
	equation := strings.ReplaceAll(c.attr("equation").Text(), " ", "")
	left, right, explicit := strings.Cut(equation, "->")
	operands := strings.Split(left, ",")
	if len(operands) != len(c.in) {
		c.failAttrf("the equation %q has %s, but the node has %d", equation, counted(len(operands), "operand"), len(c.in))
	}
	sizes, batch := map[rune]ir.Dim{}, []ir.Dim(nil)
	for i, operand := range operands {
		before, after, open := c.subscripts(operand)
		shape := c.shapeOfMinRank(i, len(before)+len(after))
		if !open {
			c.shapeOfRank(i, len(before))
		}
		batch = c.broadcast(batch, shape[len(before):len(shape)-len(after)])
		for j, d := range slices.Concat(shape[:len(before)], shape[len(shape)-len(after):]) {
			letter := rune((before + after)[j])
			if seen, ok := sizes[letter]; ok {
				d = c.broadcast([]ir.Dim{seen}, []ir.Dim{d})[0]
			}
			sizes[letter] = d
		}
	}
	if !explicit {
		right = ellipsis + lettersUsedOnce(left)
	}
	before, after, open := c.subscripts(right)
	if !open {
		batch = nil
	}
	sizeOf := func(letter rune) ir.Dim {
		if _, ok := sizes[letter]; !ok {
			c.failAttrf("the result of the equation %q has %q, which no operand has", equation, letter)
		}
		return sizes[letter]
	}
	c.setShape(0, slices.Concat(mapped([]rune(before), sizeOf), batch, mapped([]rune(after), sizeOf))...)
}

// subscripts splits one operand of an equation at its ellipsis.
func (c *call) subscripts(operand string) (before, after string, open bool) {
	before, after, open = strings.Cut(operand, ellipsis)
	if strings.ContainsFunc(before+after, func(r rune) bool { return !isLetter(r) }) {
		c.failAttrf("the equation has the malformed operand %q", operand)
	}
	return before, after, open
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func lettersUsedOnce(operands string) string {
	var letters []rune
	for r := 'A'; r <= 'z'; r++ {
		if isLetter(r) && strings.Count(operands, string(r)) == 1 {
			letters = append(letters, r)
		}
	}
	return string(letters)
}
