package onnx

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// checkTensors returns the first fault, worded to follow the name of what holds the tensors.
// It passes over nil ones.
func (c *checker) checkTensors(dense []*ir.Tensor, sparse []*ir.SparseTensor) (err error) {
	for _, t := range dense {
		if t != nil && err == nil {
			err = checkDense(t)
		}
	}
	for _, t := range sparse {
		if t != nil && err == nil {
			err = c.checkSparse(t)
		}
	}
	return err
}

func checkDense(t *ir.Tensor) error {
	p, fields := t.Source(), 0
	for _, length := range [...]int{
		len(t.Raw), len(t.Strings), len(p.GetFloatData()), len(p.GetDoubleData()),
		len(p.GetInt32Data()), len(p.GetInt64Data()), len(p.GetUint64Data()),
	} {
		fields += min(length, 1)
	}
	switch {
	case fields > 1:
		return errors.New("holds data in more than one field")
	case fields > 0 && t.Count() == 0:
		return fmt.Errorf("holds data, but its dimensions %v call for none", t.Dims)
	}
	return t.Check()
}

func (c *checker) checkSparse(t *ir.SparseTensor) error {
	switch {
	case t.Values == nil || len(t.Values.Dims) != 1:
		return errors.New("is sparse, and needs values of one dimension")
	case len(t.Dims) == 0 || ir.Count(t.Dims) <= 0:
		return fmt.Errorf("is sparse, and cannot have the dimensions %v", t.Dims)
	}
	if err := c.checkTensors([]*ir.Tensor{t.Values, t.Indices}, nil); err != nil {
		return err
	}
	count := t.Values.Dims[0]
	switch {
	case t.Indices == nil && count == 0:
		return nil
	case t.Indices == nil || t.Indices.Elem != ir.Int64:
		return errors.New("is sparse, and needs indices of type int64")
	case slices.Equal(t.Indices.Dims, []int64{count}):
		return c.checkIndices(t.Indices, []int64{ir.Count(t.Dims)})
	case slices.Equal(t.Indices.Dims, []int64{count, int64(len(t.Dims))}):
		return c.checkIndices(t.Indices, t.Dims)
	}
	return fmt.Errorf("has %d values in %d dimensions, but indices of shape %v", count, len(t.Dims), t.Indices.Dims)
}

// checkIndices checks that rows of indices lie within dims, and rise.
func (c *checker) checkIndices(indices *ir.Tensor, dims []int64) error {
	r, word := bufio.NewReader(c.store.Open(indices)), make([]byte, 8)
	previous := int64(-1)
	for row := range indices.Dims[0] {
		var flat int64
		for _, size := range dims {
			if _, err := io.ReadFull(r, word); err != nil {
				return fmt.Errorf("cannot be read: %w", err)
			}
			index := int64(binary.LittleEndian.Uint64(word))
			if index < 0 || index >= size {
				return fmt.Errorf("has an index out of range for value %d", row)
			}
			flat = flat*size + index
		}
		if flat <= previous {
			return fmt.Errorf("has an index out of order for value %d", row)
		}
		previous = flat
	}
	return nil
}
