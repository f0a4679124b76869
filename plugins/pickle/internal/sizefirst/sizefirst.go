// Package sizefirst owns the size-first encoding of MXNet's serialization.h: little-endian, with no
// tags, and a 32-bit count before each string, list and map. A value is measured and then written
// into one buffer, and reading it must use up exactly its bytes.
package sizefirst

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

const countSize = 4

// ErrShort means that the data ends inside a value, or that a count exceeds the bytes that are left.
var ErrShort = errors.New("a value runs past the end")

// Codec is the encoding of one type.
type Codec[T any] struct {
	least int // the size of the smallest value, which bounds the count of a list
	size  func(v *T) int
	put   func(dst []byte, v *T) []byte
	get   func(src []byte, v *T) (rest []byte, err error)
}

// Size is the number of bytes that Marshal gives.
func (c Codec[T]) Size(v T) int { return c.size(&v) }

// Marshal encodes a value of less than 4 GiB, so that no count can overflow.
func (c Codec[T]) Marshal(v T) ([]byte, error) {
	size := c.size(&v)
	if uint64(size) > math.MaxUint32 {
		return nil, fmt.Errorf("a value of %d bytes is too large for 32-bit counts", size)
	}
	return c.put(make([]byte, 0, size), &v), nil
}

// Unmarshal decodes a value that fills data. Byte strings in the result are parts of data.
func (c Codec[T]) Unmarshal(data []byte) (v T, _ error) {
	rest, err := c.get(data, &v)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes are left over", len(rest))
	}
	return v, err
}

// Plain encodes a number, a bool, or a struct or array of those, as its memory image. A struct
// declares its padding as blank fields. Plain panics on any other type.
func Plain[T any]() Codec[T] {
	size := binary.Size(new(T))
	if size <= 0 {
		panic(fmt.Sprintf("sizefirst: %T is not plain", *new(T)))
	}
	return Codec[T]{
		least: size,
		size:  func(*T) int { return size },
		put: func(dst []byte, v *T) []byte {
			dst, _ = binary.Append(dst, binary.LittleEndian, v) // the type is checked
			return dst
		},
		get: func(src []byte, v *T) ([]byte, error) {
			if _, err := binary.Decode(src, binary.LittleEndian, v); err != nil {
				return nil, ErrShort
			}
			return src[size:], nil
		},
	}
}

func putCount(dst []byte, count int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(count))
}

// getCount reads a count of items that take at least `least` bytes each.
func getCount(src []byte, least int) (count int, rest []byte, _ error) {
	if len(src) < countSize || uint64(binary.LittleEndian.Uint32(src)) > uint64((len(src)-countSize)/least) {
		return 0, nil, ErrShort
	}
	return int(binary.LittleEndian.Uint32(src)), src[countSize:], nil
}

// String encodes a count and that many bytes, which need not be text.
func String[T string | []byte]() Codec[T] {
	return Codec[T]{
		least: countSize,
		size:  func(v *T) int { return countSize + len(*v) },
		put:   func(dst []byte, v *T) []byte { return append(putCount(dst, len(*v)), *v...) },
		get: func(src []byte, v *T) ([]byte, error) {
			count, src, err := getCount(src, 1)
			*v = T(src[:count:count])
			return src[count:], err
		},
	}
}

// List encodes a count and that many items.
func List[T any](item Codec[T]) Codec[[]T] {
	return Codec[[]T]{
		least: countSize,
		size: func(v *[]T) int {
			size := countSize
			for i := range *v {
				size += item.size(&(*v)[i])
			}
			return size
		},
		put: func(dst []byte, v *[]T) []byte {
			dst = putCount(dst, len(*v))
			for i := range *v {
				dst = item.put(dst, &(*v)[i])
			}
			return dst
		},
		get: func(src []byte, v *[]T) ([]byte, error) {
			count, src, err := getCount(src, item.least)
			*v = make([]T, count)
			for i := 0; i < count && err == nil; i++ {
				src, err = item.get(src, &(*v)[i])
			}
			return src, err
		},
	}
}

// Map encodes a list of keys with their values, in ascending order of key. It reads them in any
// order, and the last of a repeated key wins.
func Map[K cmp.Ordered, V any](key Codec[K], value Codec[V]) Codec[map[K]V] {
	type entry struct {
		key   K
		value V
	}
	list := List(Record(Member(key, func(e *entry) *K { return &e.key }), Member(value, func(e *entry) *V { return &e.value })))
	sorted := func(m map[K]V) *[]entry {
		entries := make([]entry, 0, len(m))
		for _, k := range slices.Sorted(maps.Keys(m)) {
			entries = append(entries, entry{k, m[k]})
		}
		return &entries
	}
	return Codec[map[K]V]{
		least: list.least,
		size:  func(v *map[K]V) int { return list.size(sorted(*v)) },
		put:   func(dst []byte, v *map[K]V) []byte { return list.put(dst, sorted(*v)) },
		get: func(src []byte, v *map[K]V) ([]byte, error) {
			var entries []entry
			src, err := list.get(src, &entries)
			*v = make(map[K]V, len(entries))
			for _, e := range entries {
				(*v)[e.key] = e.value
			}
			return src, err
		},
	}
}

// Member encodes the one field of a T that `of` points at, for [Record].
func Member[T, F any](field Codec[F], of func(*T) *F) Codec[T] {
	return Codec[T]{
		least: field.least,
		size:  func(v *T) int { return field.size(of(v)) },
		put:   func(dst []byte, v *T) []byte { return field.put(dst, of(v)) },
		get:   func(src []byte, v *T) ([]byte, error) { return field.get(src, of(v)) },
	}
}

// Record encodes members from first to last, with nothing between them.
func Record[T any](first Codec[T], others ...Codec[T]) Codec[T] {
	if len(others) == 0 {
		return first
	}
	rest := Record(others[0], others[1:]...)
	return Codec[T]{
		least: first.least + rest.least,
		size:  func(v *T) int { return first.size(v) + rest.size(v) },
		put:   func(dst []byte, v *T) []byte { return rest.put(first.put(dst, v), v) },
		get: func(src []byte, v *T) ([]byte, error) {
			src, err := first.get(src, v)
			if err != nil {
				return nil, err
			}
			return rest.get(src, v)
		},
	}
}

// Padded follows a value with zeros up to a multiple of n bytes. The encoding has no alignment of
// its own; this is for the formats that want some.
func Padded[T any](inner Codec[T], n int) Codec[T] {
	padding := func(size int) int { return (n - size%n) % n }
	return Codec[T]{
		least: inner.least,
		size: func(v *T) int {
			size := inner.size(v)
			return size + padding(size)
		},
		put: func(dst []byte, v *T) []byte {
			longer := inner.put(dst, v)
			return append(longer, make([]byte, padding(len(longer)-len(dst)))...)
		},
		get: func(src []byte, v *T) ([]byte, error) {
			rest, err := inner.get(src, v)
			if skip := padding(len(src) - len(rest)); err == nil && skip <= len(rest) {
				return rest[skip:], nil
			}
			return nil, cmp.Or(err, ErrShort)
		},
	}
}
