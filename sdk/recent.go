package sdk

import (
	"bytes"
	"sync"

	"github.com/pipeline/pipeline/sdk/ir"
)

// recent is the last model that this process validated. The next call is usually about the same
// one, and comparing bytes is far cheaper than building a graph.
var recent modelCache

type modelCache struct {
	mu    sync.Mutex
	wire  []byte
	model *ir.Model
}

func (c *modelCache) put(wire []byte, m *ir.Model) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wire, c.model = wire, m
}

// take returns a model that is the caller's alone.
func (c *modelCache) take(wire []byte) (*ir.Model, error) {
	c.mu.Lock()
	cached, m := c.wire, c.model
	c.wire, c.model = nil, nil
	c.mu.Unlock()
	if m != nil && bytes.Equal(cached, wire) {
		return m, nil
	}
	return ir.Unmarshal(wire)
}
