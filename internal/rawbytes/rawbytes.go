//go:build 386 || amd64 || arm || arm64 || loong64 || ppc64le || riscv64 || wasm

// Package rawbytes views slices of numbers as their little-endian bytes, and back, without copying.
// It builds only on little-endian machines.
package rawbytes

import "unsafe"

// Of returns the bytes of values, never nil. T must hold no pointers.
func Of[T any](values []T) []byte {
	if len(values) == 0 {
		return []byte{}
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

// As returns data as values of type T, which must hold no pointers. It copies only if data is not
// aligned for T.
func As[T any](data []byte) []T {
	var zero T
	count := len(data) / int(unsafe.Sizeof(zero))
	if count == 0 {
		return nil
	}
	if start := unsafe.Pointer(&data[0]); uintptr(start)%unsafe.Alignof(zero) == 0 {
		return unsafe.Slice((*T)(start), count)
	}
	values := make([]T, count)
	copy(Of(values), data)
	return values
}
