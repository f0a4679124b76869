package npz

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const (
	magic     = "\x93NUMPY"
	maxHeader = 10_000 // numpy's own limit
	maxRank   = 64     // likewise
	alignment = 64
)

// header is what precedes an array's elements.
type header struct {
	bigEndian bool
	kind      byte // numpy's letter for the family of the type
	width     int  // bytes in an element, or for the kind U, characters
	fortran   bool // the first index varies fastest
	shape     []int64
}

// The header is a Python dictionary, whose keys other writers put in any order and quotes.
var patterns = sync.OnceValue(func() (p struct{ descr, order, shape *regexp.Regexp }) {
	p.descr = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([A-Za-z])(\d{0,8})[^'"]*['"])?`)
	p.order = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	p.shape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`)
	return p
})

// readHeader also returns the header's length in bytes.
func readHeader(r io.Reader) (header, int64, error) {
	var start [len(magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || string(start[:len(magic)]) != magic {
		return header{}, 0, errors.New("it is not a numpy array")
	}
	var length [4]byte
	lengthSize := map[byte]int{1: 2, 2: 4, 3: 4}[start[len(magic)]]
	if lengthSize == 0 {
		return header{}, 0, fmt.Errorf("it has the unknown format version %d", start[len(magic)])
	}
	if _, err := io.ReadFull(r, length[:lengthSize]); err != nil {
		return header{}, 0, err
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > maxHeader {
		return header{}, 0, fmt.Errorf("its header is longer than the limit of %d bytes", maxHeader)
	}
	text := make([]byte, n)
	if _, err := io.ReadFull(r, text); err != nil {
		return header{}, 0, err
	}
	h, err := parseHeader(string(text))
	return h, int64(len(start) + lengthSize + len(text)), err
}

func parseHeader(text string) (header, error) {
	p := patterns()
	descr, order, shape := p.descr.FindStringSubmatch(text), p.order.FindStringSubmatch(text), p.shape.FindStringSubmatch(text)
	switch {
	case descr == nil || order == nil || shape == nil:
		return header{}, errors.New("its header is damaged")
	case descr[2] == "":
		return header{}, errors.New("it has named fields, which no tensor has")
	case descr[2] == "O":
		return header{}, errors.New("it holds pickled Python objects: give it a numeric or string type with astype")
	}
	h := header{bigEndian: descr[1] == ">", kind: descr[2][0], fortran: order[1] == "True"}
	h.width, _ = strconv.Atoi(descr[3]) // none is 0, which no type has
	for _, word := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		dim, err := strconv.ParseInt(strings.TrimSuffix(word, "L"), 10, 64) // Python 2 wrote 3L
		if err != nil || len(h.shape) == maxRank {
			return header{}, fmt.Errorf("it has the impossible shape (%.80s)", shape[1])
		}
		h.shape = append(h.shape, dim)
	}
	return h, nil
}

// bytes returns the header of a little-endian array in C order.
func (h header) bytes() []byte {
	order := '<'
	if h.kind == 'S' || h.kind != 'U' && h.width == 1 {
		order = '|'
	}
	var shape strings.Builder
	for _, dim := range h.shape {
		fmt.Fprintf(&shape, "%d, ", dim)
	}
	text := fmt.Sprintf("{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s), }", order, h.kind, h.width, shape.String())
	const before = len(magic) + 4
	text += strings.Repeat(" ", alignment-1-(before+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}
