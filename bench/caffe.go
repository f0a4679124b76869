package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// caffeNet writes a prototxt and its caffemodel, without the plugin that is to be timed.
type caffeNet struct {
	text, weights *os.File
	v1            bool
	serial        int
}

// blob is a layer's top.
type blob struct {
	name     string
	channels int64
}

// caffeNets are the kinds of Caffe input. The first three follow the published architectures.
var caffeNets = map[string]func(n *caffeNet, size int){
	"vgg16": func(n *caffeNet, _ int) {
		b := n.input(3, 224)
		for _, block := range [][2]int64{{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}} {
			for range block[1] {
				b = n.relu(n.convolution(b, block[0], 3, 1))
			}
			b = n.pool(b, "pool: MAX kernel_size: 2 stride: 2")
		}
		b.channels *= 7 * 7
		n.output("Softmax", n.dense(n.relu(n.dense(n.relu(n.dense(b, 4096)), 4096)), 1000))
	},
	"resnet50": func(n *caffeNet, _ int) {
		b := n.pool(n.relu(n.normalised(n.input(3, 224), 64, 7, 2)), "pool: MAX kernel_size: 3 stride: 2")
		for stage, blocks := range []int{3, 4, 6, 3} {
			for i := range blocks {
				width, stride, shortcut := int64(64)<<stage, int64(1), b
				if i == 0 {
					stride = min(int64(stage)+1, 2)
					shortcut = n.normalised(b, 4*width, 1, stride)
				}
				branch := n.normalised(n.relu(n.normalised(n.relu(n.normalised(b, width, 1, stride)), width, 3, 1)), 4*width, 1, 1)
				b = n.relu(n.layer("Eltwise", "", 4*width, "", []blob{shortcut, branch}))
			}
		}
		n.output("Softmax", n.dense(n.pool(b, "pool: AVE kernel_size: 7"), 1000))
	},
	"squeezenet": func(n *caffeNet, _ int) {
		b := n.relu(n.convolution(n.input(3, 227), 64, 3, 2))
		for i, width := range []int64{16, 16, 32, 32, 48, 48, 64, 64} {
			if i == 0 || i == 2 || i == 4 {
				b = n.pool(b, "pool: MAX kernel_size: 3 stride: 2")
			}
			b = n.relu(n.convolution(b, width, 1, 1))
			b = n.layer("Concat", "", 8*width, "", []blob{n.relu(n.convolution(b, 4*width, 1, 1)), n.relu(n.convolution(b, 4*width, 3, 1))})
		}
		n.output("Softmax", n.pool(n.relu(n.convolution(b, 1000, 1, 1)), "pool: AVE global_pooling: true"))
	},
	// So many small layers.
	"layers": func(n *caffeNet, count int) {
		b := n.input(4, 8)
		for skip := b; n.serial < count; {
			b = n.layer("Eltwise", "", 4, "", []blob{skip, n.layer("TanH", "", 4, "", []blob{n.normalised(b, 4, 3, 1)})})
		}
		n.output("Sigmoid", b)
	},
}

func newCaffeNet(name string, v1 bool) *caffeNet {
	return &caffeNet{text: must(os.Create(name + ".prototxt")), weights: must(os.Create(name + ".caffemodel")), v1: v1}
}

func (n *caffeNet) close() { check(errors.Join(n.text.Close(), n.weights.Close())) }

func (n *caffeNet) input(channels, side int64) blob {
	must(fmt.Fprintf(n.text, "input: \"x\"\ninput_shape { dim: 1 dim: %d dim: %d dim: %[2]d }\n", channels, side))
	return blob{"x", channels}
}

func (n *caffeNet) output(typ string, b blob) { n.layer(typ, "y", b.channels, "", []blob{b}) }

func (n *caffeNet) relu(b blob) blob { return n.layer("ReLU", b.name, b.channels, "", []blob{b}) }

func (n *caffeNet) pool(b blob, params string) blob {
	return n.layer("Pooling", "", b.channels, "pooling_param { "+params+" }", []blob{b})
}

func (n *caffeNet) convolution(b blob, outputs, kernel, stride int64) blob {
	params := fmt.Sprintf("convolution_param { num_output: %d kernel_size: %d pad: %d stride: %d }", outputs, kernel, kernel/2, stride)
	return n.layer("Convolution", "", outputs, params, []blob{b}, []int64{outputs, b.channels, kernel, kernel}, []int64{outputs})
}

func (n *caffeNet) dense(b blob, outputs int64) blob {
	params := fmt.Sprintf("inner_product_param { num_output: %d }", outputs)
	return n.layer("InnerProduct", "", outputs, params, []blob{b}, []int64{outputs, b.channels}, []int64{outputs})
}

// normalised is a convolution with BatchNorm and Scale.
func (n *caffeNet) normalised(b blob, outputs, kernel, stride int64) blob {
	b, each := n.convolution(b, outputs, kernel, stride), []int64{outputs}
	n.layer("BatchNorm", b.name, outputs, "", []blob{b}, each, each, []int64{1})
	return n.layer("Scale", b.name, outputs, "scale_param { bias_term: true }", []blob{b}, each, each)
}

// layer adds a layer with weights of the given shapes. Its top takes its own name unless one is given.
func (n *caffeNet) layer(typ, top string, channels int64, params string, bottoms []blob, shapes ...[]int64) blob {
	n.serial++
	name := fmt.Sprintf("%s%d", strings.ToLower(typ), n.serial)
	if top == "" {
		top = name
	}
	text := fmt.Sprintf("layer {\n  name: %q\n  type: %q\n", name, typ)
	for _, b := range bottoms {
		text += fmt.Sprintf("  bottom: %q\n", b.name)
	}
	must(fmt.Fprintf(n.text, "%s  top: %q\n  %s\n}\n", text, top, params))

	// The field numbers of a net's layers, and of a layer's name and blobs.
	layers, layerName, blobs := protowire.Number(100), protowire.Number(1), protowire.Number(7)
	if n.v1 {
		layers, layerName, blobs = 2, 4, 6
	}
	message := field(nil, layerName, []byte(name))
	for _, shape := range shapes {
		message = field(message, blobs, n.blob(shape, typ == "BatchNorm" || typ == "Scale"))
	}
	must(n.weights.Write(field(nil, layers, message)))
	return blob{top, channels}
}

func (n *caffeNet) blob(shape []int64, positive bool) (message []byte) {
	const dataField, shapeField, dimField = 5, 7, 1
	count, dims := int64(1), []byte{}
	for _, d := range shape {
		count, dims = count*d, protowire.AppendVarint(dims, uint64(d))
	}
	if n.v1 { // num, channels, height and width
		for i, d := range append([]int64{1, 1, 1}, shape...)[len(shape)-1:] {
			message = protowire.AppendVarint(protowire.AppendTag(message, protowire.Number(i+1), protowire.VarintType), uint64(d))
		}
	} else {
		message = field(message, shapeField, field(nil, dimField, dims))
	}
	high := min(float32(math.Sqrt(3*float64(shape[0])/float64(count))), 0.5)
	low := -high
	if positive {
		low, high = 0.2, 0.6
	}
	var data bytes.Buffer
	check(writeFloats(&data, count, low, high))
	return field(message, dataField, data.Bytes())
}

func field(message []byte, number protowire.Number, body []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), body)
}
