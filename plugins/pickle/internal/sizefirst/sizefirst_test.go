package sizefirst

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// vector checks both directions, and that neither fewer bytes nor more are accepted.
func vector[T any](t *testing.T, codec Codec[T], value T, text string) {
	t.Helper()
	want := unhex(t, text)
	if got, err := codec.Marshal(value); err != nil || !bytes.Equal(got, want) || codec.Size(value) != len(want) {
		t.Errorf("%v: got %x of size %d, %v; want %x", value, got, codec.Size(value), err, want)
	}
	if got, err := codec.Unmarshal(want); err != nil || !cmp.Equal(got, value, cmpopts.EquateEmpty()) {
		t.Errorf("%x: got %v, %v; want %v", want, got, err, value)
	}
	for size := range want {
		if _, err := codec.Unmarshal(want[:size]); !errors.Is(err, ErrShort) {
			t.Errorf("%x cut to %d bytes: %v", want, size, err)
		}
	}
	if _, err := codec.Unmarshal(append(want, 0)); err == nil {
		t.Errorf("%x with a byte left over is accepted", want)
	}
}

type triple[A, B, C any] struct {
	A A
	B B
	C C
}

func tripleOf[A, B, C any](a Codec[A], b Codec[B], c Codec[C]) Codec[triple[A, B, C]] {
	return Record(
		Member(a, func(v *triple[A, B, C]) *A { return &v.A }),
		Member(b, func(v *triple[A, B, C]) *B { return &v.B }),
		Member(c, func(v *triple[A, B, C]) *C { return &v.C }))
}

// The bytes come from MXNet 1.3.1's header, compiled for x86-64.
func TestVectors(t *testing.T) {
	text, i32, u8 := String[string](), Plain[int32](), Plain[uint8]()
	vector(t, i32, -2, "feffffff")
	vector(t, Plain[uint64](), 0x0102030405060708, "0807060504030201")
	vector(t, Plain[float32](), 1.5, "0000c03f")
	vector(t, Plain[float64](), -0.25, "000000000000d0bf")
	vector(t, Plain[bool](), true, "01")
	vector(t, text, "", "00000000")
	vector(t, text, "déa\x00b", "06000000 64c3a9610062")
	vector(t, List(Plain[int64]()), []int64{1, 3, 224}, "03000000 0100000000000000 0300000000000000 e000000000000000")
	vector(t, List(i32), nil, "00000000")
	vector(t, List(text), []string{"a", "", "bc"}, "03000000 0100000061 00000000 020000006263")
	vector(t, Map(text, i32), nil, "00000000")
	vector(t, Map(text, i32), map[string]int32{"b": 1, "a": 2, "B": 3, "é": 4, "ab": 5},
		"05000000 0100000042 03000000 0100000061 02000000 020000006162 05000000 0100000062 01000000 02000000c3a9 04000000")
	vector(t, Map(i32, u8), map[int32]uint8{256: 1, -1: 2, 1: 3}, "03000000 ffffffff 02 01000000 03 00010000 01")
	vector(t, tripleOf(u8, Plain[uint32](), text), triple[uint8, uint32, string]{1, 2, "x"}, "01 02000000 0100000078")

	type named struct {
		Name  string
		Value float32
	}
	pair := Record(
		Member(text, func(v *named) *string { return &v.Name }), Member(Plain[float32](), func(v *named) *float32 { return &v.Value }))
	vector(t, tripleOf(Plain[int16](), pair, Map(u8, text)),
		triple[int16, named, map[uint8]string]{-1, named{"k", 2}, map[uint8]string{7: "z"}},
		"ffff 010000006b 00000040 01000000 07 010000007a")
	type output = triple[uint32, []int64, [2]int32]
	vector(t, Map(text, tripleOf(Plain[uint32](), List(Plain[int64]()), Plain[[2]int32]())), map[string]output{"out": {B: []int64{1, 10}}},
		"01000000 030000006f7574 00000000 02000000 0100000000000000 0a00000000000000 00000000 00000000")
	type padded struct {
		A uint8
		_ [3]byte
		B uint32
	}
	vector(t, Plain[padded](), padded{A: 1, B: 2}, "01000000 02000000")
}

func TestPadded(t *testing.T) {
	vector(t, List(Padded(String[string](), 4)), []string{"a", "", "bcde"}, "03000000 01000000 61000000 00000000 04000000 62636465")
}

func TestMapTakesAnyOrderAndTheLastOfAKey(t *testing.T) {
	got, err := Map(Plain[uint8](), Plain[uint8]()).Unmarshal(unhex(t, "03000000 0201 0102 0203"))
	if want := map[uint8]uint8{1: 2, 2: 3}; err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestCountIsCheckedBeforeAllocating(t *testing.T) {
	if got, err := List(Plain[[1 << 20]byte]()).Unmarshal(unhex(t, "ffffffff 00")); !errors.Is(err, ErrShort) || cap(got) > 0 {
		t.Errorf("got room for %d items, and %v", cap(got), err)
	}
}

func TestRoundTrip(t *testing.T) {
	codec := Map(Padded(String[string](), 4), List(tripleOf(Plain[int16](), String[[]byte](), List(Plain[bool]()))))
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[map[string][]triple[int16, []byte, []bool]]().Draw(t, "value")
		data, _ := codec.Marshal(value)
		got, err := codec.Unmarshal(data)
		if err != nil || len(data) != codec.Size(value) || !cmp.Equal(got, value, cmpopts.EquateEmpty()) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}
