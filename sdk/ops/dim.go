package ops

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Two free dimensions are equal if they have the same name. Inference invents names so that this
// holds as often as it can: "?#7" for an unknown, "?12×N" for a product, which can be divided again,
// and "?@" with a hash of the formula for any other arithmetic.
const (
	invented   = "?"
	times      = "×"
	maxFactors = 8
)

var (
	unknown = ir.Free("")
	one     = ir.Fixed(1)
)

// Same reports whether two dimensions are equal whatever the model is fed.
func Same(a, b ir.Dim) bool {
	if a.Known() || b.Known() {
		return a.Size == b.Size
	}
	return a.Name != "" && a.Name == b.Name
}

// SameShape reports whether two tensor types have equal shapes whatever the model is fed.
func SameShape(a, b *ir.Type) bool {
	return a.Ranked() && b.Ranked() && slices.EqualFunc(a.Shape, b.Shape, Same)
}

func differ(a, b ir.Dim) bool { return a.Known() && b.Known() && a.Size != b.Size }

func anonymous(d ir.Dim) bool { return !d.Known() && d.Name == "" }

func isInvented(d ir.Dim) bool { return !d.Known() && strings.HasPrefix(d.Name, invented) }

// better returns the more telling of two descriptions of one dimension.
func better(a, b ir.Dim) ir.Dim {
	if !a.Known() && (b.Known() || anonymous(a)) {
		return b
	}
	return a
}

// formula names the result of an operation, so that the same operation gives the same dimension.
func formula(operation string, operands ...ir.Dim) ir.Dim {
	if slices.ContainsFunc(operands, anonymous) {
		return unknown
	}
	text := append(make([]byte, 0, 64), operation...)
	for _, d := range operands {
		text = append(strconv.AppendInt(append(text, 0), d.Size, 10), d.Name...)
	}
	return ir.Free(invented + "@" + strconv.FormatUint(xxh3.Hash(text), 36))
}

// commutative is formula for an operation whose operands may be swapped.
func commutative(operation string, a, b ir.Dim) ir.Dim {
	if a.Name > b.Name {
		a, b = b, a
	}
	return formula(operation, a, b)
}

func factorize(d ir.Dim) (coefficient int64, factors []string) {
	switch {
	case d.Known():
		return d.Size, nil
	case isInvented(d) && strings.Contains(d.Name, times):
		parts := strings.Split(d.Name[len(invented):], times)
		return max(parseInt(parts[0]), 1), parts[1:]
	}
	return 1, []string{d.Name}
}

func fromFactors(coefficient int64, factors []string) ir.Dim {
	switch {
	case coefficient == 0 || len(factors) == 0:
		return ir.Fixed(coefficient)
	case len(factors) > maxFactors || slices.Contains(factors, ""):
		return unknown
	case coefficient == 1 && len(factors) == 1:
		return ir.Free(factors[0])
	}
	slices.Sort(factors)
	return ir.Free(invented + strconv.FormatInt(coefficient, 10) + times + strings.Join(factors, times))
}

// product multiplies dimensions. A result that overflows is unknown.
func product(dims ...ir.Dim) ir.Dim {
	if slices.Contains(dims, ir.Fixed(0)) {
		return ir.Fixed(0)
	}
	total, all := int64(1), []string(nil)
	for _, d := range dims {
		coefficient, factors := factorize(d)
		if coefficient > 0 && total > math.MaxInt64/coefficient {
			return unknown
		}
		total, all = total*coefficient, append(all, factors...)
	}
	return fromFactors(total, all)
}

// quotient divides and rounds down.
func quotient(a, b ir.Dim) ir.Dim {
	if anonymous(a) || anonymous(b) || b.Size == 0 {
		return unknown
	}
	above, kept := factorize(a)
	below, cancelled := factorize(b)
	for _, factor := range cancelled {
		i := slices.Index(kept, factor)
		if i < 0 {
			return formula("/", a, b)
		}
		kept = slices.Delete(kept, i, i+1)
	}
	if len(kept) > 0 && above%below != 0 {
		return formula("/", a, b)
	}
	return fromFactors(above/below, kept)
}

func sum(a, b ir.Dim) ir.Dim {
	switch {
	case b.Known():
		return plus(a, b.Size)
	case a.Known():
		return plus(b, a.Size)
	case Same(a, b):
		return product(a, ir.Fixed(2))
	}
	return commutative("+", a, b)
}

func total(dims []ir.Dim) ir.Dim {
	all := ir.Fixed(0)
	for _, d := range dims {
		all = sum(all, d)
	}
	return all
}

// plus adds a number to a dimension. A result that is negative or overflows is unknown.
func plus(d ir.Dim, n int64) ir.Dim {
	switch {
	case n == 0:
		return d
	case !d.Known():
		return formula("+", d, ir.Fixed(n))
	case d.Size+n < 0:
		return unknown
	}
	return ir.Fixed(d.Size + n)
}

func fixed(sizes []int64) []ir.Dim { return mapped(sizes, ir.Fixed) }

func unknowns(rank int) []ir.Dim { return slices.Repeat([]ir.Dim{unknown}, rank) }

// withoutInvented returns a shape as users may see it.
func withoutInvented(shape []ir.Dim) []ir.Dim {
	return mapped(shape, func(d ir.Dim) ir.Dim {
		if isInvented(d) {
			return unknown
		}
		return d
	})
}

// shown spells a shape for a message.
func shown(shape []ir.Dim) string {
	return "[" + strings.Join(mapped(withoutInvented(shape), ir.Dim.String), ",") + "]"
}
