package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/rawbytes"
)

// makeInput writes the input of that name, which is a kind and perhaps a size, in the current folder.
func makeInput(name string) error {
	kind, number, _ := strings.Cut(name, "-")
	size, _ := strconv.Atoi(number)
	if build, ok := caffeNets[kind]; ok {
		net := newCaffeNet(name, number == "v1")
		build(net, size)
		net.close()
		return convert(name+".prototxt", name+".onnx", name+".npk")
	}
	if kind == "store" {
		return makeStore()
	}
	writeONNX(name+".onnx", onnxGraphs[kind], size)
	if size >= 10_000 && kind == "weights" {
		return nil
	}
	return convert(name+".onnx", name+".npk")
}

func convert(in string, outs ...string) error {
	for _, out := range outs {
		if output, err := exec.Command("pipeline", "convert", in, out).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	return nil
}

// makeStore writes 1,000 models of 850 MB in all, with their pipeline.
func makeStore() error {
	check(os.MkdirAll("store", 0o777))
	for i := range 1000 {
		writeONNX(fmt.Sprintf("store/m%d.onnx", i), smallModel, 4+i%19)
	}
	return os.WriteFile("store.yaml", []byte(`{input: "store/*.onnx", stages: [decode, validate, encode: {path: "../out/${name}.onnx"}]}`), 0o666)
}

var random = rand.New(rand.NewPCG(1, 2))

// writeFloats streams seeded values from low to high.
func writeFloats(w io.Writer, count int64, low, high float32) error {
	chunk := make([]float32, min(count, 1<<16))
	for ; count > 0; count -= int64(len(chunk)) {
		chunk = chunk[:min(count, int64(len(chunk)))]
		for i := range chunk {
			chunk[i] = low + (high-low)*random.Float32()
		}
		if _, err := w.Write(rawbytes.Of(chunk)); err != nil {
			return err
		}
	}
	return nil
}
