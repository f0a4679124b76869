package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// families are the kinds of input, each at a small size, a usual one, and ten times that.
var families = []struct {
	name, extension string
	sizes           [3]int
}{
	{"nodes", ".onnx", [3]int{100, 10_000, 100_000}},
	{"tensors", ".onnx", [3]int{100, 5_000, 50_000}},
	{"huge", ".onnx", [3]int{1, 50, 500}},
	{"nested", ".onnx", [3]int{2, 25, 250}},
	{"layers", ".prototxt", [3]int{30, 3_000, 30_000}},
}

// commands are what is timed on each input, which stands for IN, and as a pickle for NPK.
var commands = []struct{ name, command string }{
	{"validate", "validate IN"},
	{"inspect", "inspect IN --layers"},
	{"diff", "diff IN NPK"},
	{"graph", "graph IN out/m.dot"},
	{"to ONNX", "convert IN out/m.onnx"},
	{"to ONNX, by YAML", "run out/p.yaml"},
	{"to pickle", "convert IN out/m.npk"},
	{"to Caffe", "convert IN out/m.prototxt"},
	{"pickle to ONNX", "convert NPK out/m.onnx"},
	{"pickle to pickle", "convert NPK out/m.npk"},
	{"pickle to Caffe", "convert NPK out/m.prototxt"},
	{"simplify", "convert IN out/m.onnx --stage simplify"},
	{"opset", "convert IN out/m.onnx --stage 'opset: {version: 13}'"},
	{"float16", "convert IN out/m.onnx --stage float16"},
	{"quantize", "convert IN out/m.onnx --stage quantize"},
	{"shapes", "convert IN out/m.onnx --stage 'shapes: {batch: N}'"},
	{"extract", "convert IN out/m.onnx --stage 'extract: {outputs: [y]}'"},
	{"rename", "convert IN out/m.onnx --stage 'rename: {outputs: {y: z}}'"},
	{"metadata", "convert IN out/m.onnx --stage 'metadata: {set: {a: b}}'"},
	{"weights", "convert IN out/m.onnx --stage 'weights: {path: NPK}'"},
	{"verify", "convert IN out/m.onnx --verify"},
}

// scaling prints each command's cost at each size. Growth is of the time over the last tenfold step.
func (b *bench) scaling() {
	printRow("Input", "Command", "Small", "Usual", "Ten times that", "Growth")
	fmt.Println("|---|---|---|---|---|---|")
	for _, family := range families {
		for _, c := range commands {
			if !b.only.MatchString(family.name + " " + c.name) {
				continue
			}
			cells, costs := []string{family.name, c.name}, []cost{}
			for _, size := range family.sizes {
				stem := fmt.Sprintf("in/%s-%d", family.name, size)
				measured, err := b.timeOn(stem+family.extension, stem+".npk", c.command)
				if err != nil {
					log.Print(err)
					cells = append(cells, "refused")
					continue
				}
				cells, costs = append(cells, measured.String()), append(costs, measured)
			}
			growth := ""
			if len(costs) == len(family.sizes) {
				growth = fmt.Sprintf("%.1f", costs[2].seconds/costs[1].seconds)
			}
			printRow(append(cells, growth)...)
		}
	}
}

func (b *bench) timeOn(in, npk, command string) (cost, error) {
	check(os.WriteFile(filepath.Join(b.dir, "p.yaml"), fmt.Appendf(nil, "{input: ../%s, stages: [encode: {path: m.onnx}]}", in), 0o666))
	costs, err := b.measure("cp p.yaml out && test -e "+in, "pipeline "+strings.NewReplacer("IN", in, "NPK", npk).Replace(command))
	if err != nil {
		return cost{}, err
	}
	return costs[0], nil
}
