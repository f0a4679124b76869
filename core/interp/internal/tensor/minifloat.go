package tensor

import (
	"math"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/sdk/ir"
)

// minifloat is a floating-point type of eight bits or fewer, as the list of its values.
type minifloat struct {
	// magnitudes has the value of each finite code without a sign, then the value that the next code would have.
	magnitudes []float64
	sign       uint8 // the sign's bit, if there is one
	nan, inf   uint8 // codes; inf is 0 if there is none. A nan equal to sign takes the place of -0.
}

var minifloats = sync.OnceValue(func() map[ir.DataType]*minifloat {
	powers := make([]float64, 256)
	for code := range powers {
		powers[code] = math.Ldexp(1, code-127)
	}
	return map[ir.DataType]*minifloat{
		ir.Float8E4M3FN:   {magnitudes(3, 7, 0x7f), 0x80, 0x7f, 0},
		ir.Float8E4M3FNUZ: {magnitudes(3, 8, 0x80), 0x80, 0x80, 0},
		ir.Float8E5M2:     {magnitudes(2, 15, 0x7c), 0x80, 0x7e, 0x7c},
		ir.Float8E5M2FNUZ: {magnitudes(2, 16, 0x80), 0x80, 0x80, 0},
		ir.Float4E2M1:     {magnitudes(1, 1, 8), 8, 8, 0},
		ir.Float8E8M0:     {powers, 0, 0xff, 0},
	}
})

func magnitudes(mantissaBits, bias, finite int) []float64 {
	values := make([]float64, finite+1)
	for code := range values {
		exponent, mantissa := code>>mantissaBits, code&(1<<mantissaBits-1)
		if exponent > 0 {
			mantissa |= 1 << mantissaBits
		}
		values[code] = math.Ldexp(float64(mantissa), max(exponent, 1)-bias-mantissaBits)
	}
	return values
}

func (m *minifloat) finite() int { return len(m.magnitudes) - 1 }

// hasNaN is false for float4, which writes NaN as -0 and always saturates.
func (m *minifloat) hasNaN() bool { return m.sign != 8 }

func (m *minifloat) decode(code uint8) float32 {
	value, magnitude := math.NaN(), code&^m.sign
	switch {
	case code == m.nan && m.hasNaN():
	case int(magnitude) < m.finite():
		value = m.magnitudes[magnitude]
	case magnitude == m.inf:
		value = math.Inf(1)
	}
	if code&m.sign != 0 {
		value = -value
	}
	return float32(value)
}

// encode rounds to the nearest value, and a tie to the even code.
func (m *minifloat) encode(value float32, saturate bool) uint8 {
	var sign uint8
	if math.Signbit(float64(value)) {
		sign = m.sign
	}
	if value != value {
		return m.nan | sign
	}
	size := math.Abs(float64(value))
	code, _ := slices.BinarySearch(m.magnitudes, size)
	if code > 0 && code <= m.finite() {
		if middle := (m.magnitudes[code-1] + m.magnitudes[code]) / 2; size < middle || size == middle && code%2 == 1 {
			code--
		}
	}
	switch {
	case code == 0 && m.nan == m.sign && m.hasNaN():
		return 0
	case code < m.finite():
		return uint8(code) | sign
	case saturate || !m.hasNaN():
		return uint8(m.finite()-1) | sign
	case m.inf != 0:
		return m.inf | sign
	}
	return m.nan | sign
}
