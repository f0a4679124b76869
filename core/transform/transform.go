// Package transform owns what the graph rewrites share. Each rewrite is a package below it, with
// an Options struct and an Apply function that edits a model in place.
package transform

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Env is what a rewrite works with, besides the model.
type Env struct {
	Context context.Context
	Store   *ir.Store    // reads weights, and keeps computed ones
	Log     hclog.Logger // told what changed
}
