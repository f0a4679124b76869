package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// row is one job with the command that it is held against.
type row struct {
	job, ours, rival string
	target           target
	setup            string
}

// target allows factor times the rival's time, plus slack seconds, in mib of memory if that is set.
type target struct {
	rival         string
	factor, slack float64
	mib           int64
}

var copySpeed = target{"copy", 1.15, 0.040, 64}

func faster(rival string, times float64, mib int64) target { return target{rival, 1 / times, 0, mib} }

func (t target) String() string {
	text := fmt.Sprintf("%.3g x its time", t.factor)
	if t.factor < 1 {
		text = fmt.Sprintf("%.3g x its speed", 1/t.factor)
	}
	if t.slack > 0 {
		text += fmt.Sprintf(" + %.0f ms", t.slack*1000)
	}
	if t.mib > 0 {
		text += fmt.Sprintf(", %d MiB", t.mib)
	}
	return text
}

// moving is a row in which weights only move, and the last input holds them.
func moving(job, weights, in, out string) row {
	return row{job: job, ours: "pipeline convert " + in + " " + out, rival: "dd if=" + weights + " of=out/copy bs=1M conv=fsync", target: copySpeed}
}

func rows() []row {
	const batch = "pipeline run in/store.yaml"
	silero := filepath.Join(os.Getenv("PIPELINE_CORPUS"), "onnx", "silero_vad", "model.onnx")
	return []row{
		moving("Caffe VGG-16 to ONNX", "in/vgg16.caffemodel", "in/vgg16.prototxt", "out/m.onnx"),
		moving("The same with V1 weights", "in/vgg16-v1.caffemodel", "in/vgg16-v1.prototxt", "out/m.onnx"),
		moving("Caffe ResNet-50 to ONNX", "in/resnet50.caffemodel", "in/resnet50.prototxt", "out/m.onnx"),
		moving("Caffe SqueezeNet to ONNX", "in/squeezenet.caffemodel", "in/squeezenet.prototxt", "out/m.onnx"),
		moving("1 GB ONNX: read, check, write", "in/weights-1000.onnx", "in/weights-1000.onnx", "out/m.onnx"),
		moving("10 GB ONNX: read, check, write", "in/weights-10000.onnx.data", "in/weights-10000.onnx", "out/m.onnx"),
		moving("1 GB ONNX to pickle", "in/weights-1000.onnx", "in/weights-1000.onnx", "out/m.npk"),
		moving("1 GB pickle to ONNX", "in/weights-1000.npk", "in/weights-1000.npk", "out/m.onnx"),
		moving("ONNX VGG-16 to Caffe", "in/vgg16.onnx", "in/vgg16.onnx", "out/m.prototxt"),
		moving("ONNX ResNet-50 to Caffe", "in/resnet50.onnx", "in/resnet50.onnx", "out/m.prototxt"),
		{"Validate 1 GB ONNX", "pipeline validate in/weights-1000.onnx", "$PEER validate in/weights-1000.onnx", faster("onnx", 50, 0), ""},
		{"Validate 100,000 nodes", "pipeline validate in/nodes-100000.onnx", "$PEER validate in/nodes-100000.onnx", faster("onnx", 2, 0), ""},
		{
			"100,000 nodes: read, check, write", "pipeline convert in/nodes-100000.onnx out/m.onnx",
			"$PEER rewrite in/nodes-100000.onnx out/m.onnx", faster("onnx", 1.5, 0), "",
		},
		{
			"Simplify ResNet-50", "pipeline convert in/resnet50.onnx out/m.onnx --stage simplify",
			"$PEER simplify in/resnet50.onnx out/m.onnx", faster("onnxslim", 5, 128), "",
		},
		{
			"Simplify `silero_vad`", "pipeline convert " + silero + " out/m.onnx --stage simplify",
			"$PEER simplify " + silero + " out/m.onnx", faster("onnxslim", 10, 0), "",
		},
		{
			"Simplify 100,000 nodes", "pipeline convert in/nodes-100000.onnx out/m.onnx --stage simplify",
			"pipeline convert in/nodes-100000.onnx out/m.onnx", target{rival: "read, check, write", factor: 3}, "",
		},
		{
			"1 GB to float16", "pipeline convert in/weights-1000.onnx out/m.onnx --stage float16",
			"$PEER float16 in/weights-1000.onnx out/m.onnx", faster("ONNX Runtime", 10, 128), "",
		},
		{
			"Rewrite ResNet-50, run both, compare", "pipeline convert in/resnet50.onnx out/m.onnx --verify",
			"$PEER verify in/resnet50.onnx out/m.onnx", faster("onnx, ONNX Runtime", 2, 0), "",
		},
		{"1,000 ONNX files: read, check, write", batch, "cp -r in/store out && sync", target{rival: "copy", factor: 1.25}, ""},
		{"The same batch, nothing changed", batch, "$PEER batch in/store out", faster("onnx", 20, 0), batch},
	}
}

func (b *bench) targets() {
	printRow("Job", "pipeline", "Against", "Its cost", "Target", "Time allowed", "Met")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, r := range rows() {
		if !b.only.MatchString(r.job) || strings.Contains(r.job, "silero") && os.Getenv("PIPELINE_CORPUS") == "" {
			continue
		}
		if strings.HasPrefix(r.rival, "$PEER") && os.Getenv("PIPELINE_ORACLES") == "" {
			r.rival = ""
		}
		costs := must(b.measure(r.setup, r.ours, r.rival))
		ours, rival := costs[0], costs[1]
		if r.rival == "" {
			printRow(r.job, ours.String(), r.target.rival, "not installed", r.target.String(), "", "")
			continue
		}
		allowed, met := rival.seconds*r.target.factor+r.target.slack, "yes"
		if ours.seconds > allowed || r.target.mib > 0 && ours.mib > r.target.mib {
			met = "**no**"
		}
		printRow(r.job, ours.String(), r.target.rival, rival.String(), r.target.String(), fmt.Sprintf("%.3g s", allowed), met)
	}
}
