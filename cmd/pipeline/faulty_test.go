package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// serveFaulty is a third-party plugin that does whatever the file that it decodes says.
func serveFaulty() {
	sdk.Serve(&sdk.Format{
		Name: "faulty", Version: "6.6.6", FileTypes: []sdk.FileType{{Extension: ".act"}},
		Decode: sdk.Decoder(act),
	})
}

func act(c *sdk.Call, path string, _ option.None) (*ir.Model, error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	t := &ir.Tensor{Elem: ir.Uint8, Dims: []int64{in.Size()}, Ref: in.Ref(0, in.Size())}
	busy := filepath.Join(filepath.Dir(path), "busy")
	switch strings.TrimSpace(string(text)) {
	case "crash":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(7)
	case "hang":
		time.Sleep(time.Hour)
	case "print":
		fmt.Println("Loading...")
	case "overreach":
		t.Ref.Offset = 1
	case "stand by": // the first time, until its process dies
		if os.Mkdir(busy, 0o700) == nil {
			time.Sleep(time.Hour)
		}
	case "crash on a bystander":
		for _, err := os.Stat(busy); err != nil; _, err = os.Stat(busy) {
			time.Sleep(time.Millisecond)
		}
		os.Exit(7)
	}
	m := ir.NewWeights()
	m.AddWeight("text", t)
	return m, err
}

// serveWriter is a third-party plugin that only writes.
func serveWriter() {
	sdk.Serve(&sdk.Format{
		Name: "writer", Version: "1.0.0", FileTypes: []sdk.FileType{{Extension: ".raw"}}, Writes: []string{ir.Standard},
		Encode: sdk.Encoder(func(c *sdk.Call, m *ir.Model, path string, _ option.None) error {
			out, err := c.Create(path, 0)
			for _, w := range m.Weights() {
				if err == nil {
					err = out.WriteTensor(w.Tensor)
				}
			}
			return err
		}),
	})
}
