package prototxt

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// ParseInt reads an integer as protobuf does: decimal, 0x for hexadecimal, or a leading 0 for octal.
func ParseInt(word string) (int64, bool) {
	digits := strings.TrimPrefix(word, "-")
	if digits == "" || digits[0] == '+' || strings.Contains(digits, "_") || len(digits) > 1 && strings.ContainsAny(digits[1:2], "bBoO") {
		return 0, false // forms that only Go has
	}
	v, err := strconv.ParseInt(word, 0, 64)
	return v, err == nil
}

// ParseFloat reads a number as protobuf does: 1, 0., .5, 1e-5f, inf or nan. One that is too large
// is infinite.
func ParseFloat(word string) (float64, bool) {
	digits := strings.TrimPrefix(word, "-")
	switch {
	case strings.EqualFold(digits, "nan"):
		return math.NaN(), true
	case digits == "" || digits[0] == '+' || strings.ContainsAny(digits, "_xX"):
		return 0, false
	case len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]):
		return 0, false // octal, which a float may not be
	case (isDigit(digits[0]) || digits[0] == '.') && strings.ContainsAny(word[len(word)-1:], "fF"):
		word = word[:len(word)-1]
	}
	v, err := strconv.ParseFloat(word, 64)
	return v, err == nil || errors.Is(err, strconv.ErrRange)
}

// ParseBool reads a boolean as protobuf does.
func ParseBool(word string) (value, ok bool) {
	switch word {
	case "true", "True", "t":
		return true, true
	case "false", "False", "f":
		return false, true
	}
	n, ok := ParseInt(word)
	return n == 1, ok && word[0] != '-' && n <= 1
}

// FormatFloat writes a float of 32 or 64 bits in the fewest digits that read back as it.
func FormatFloat(v float64, bits int) string {
	switch {
	case math.IsNaN(v):
		return "nan"
	case math.IsInf(v, 1):
		return "inf"
	case math.IsInf(v, -1):
		return "-inf"
	}
	text := strconv.FormatFloat(v, 'g', -1, bits)
	// Protobuf reads a float through a double, and so rounds twice.
	if back, _ := strconv.ParseFloat(text, 64); bits == 32 && (float32(back) != float32(v) || math.Abs(back) > math.MaxFloat32) {
		return strconv.FormatFloat(v, 'g', -1, 64)
	}
	return text
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
