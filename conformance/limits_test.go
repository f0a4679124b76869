package conformance

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/doctest"
)

// The caps hold for the command and for each plugin that it starts. Time is the processor's, so a
// busy machine does not fail the test.
const (
	capMiB     = 1024
	capSeconds = 20
)

// limit is a row of docs/limits.md, with a way to go past it.
type limit struct {
	subject, most string
	refusal       string // words of the message
	// exceed writes files in the folder, and returns the arguments of a command that runs there.
	exceed func(f folder) string
}

var limits = []limit{
	{"A pipeline file", "16 MiB", "up to 16 MiB", func(f folder) string {
		return "run " + f.sparse("p.yaml", nil, 16<<20+1)
	}},
	{"A pipeline file's values, once aliases are followed", "2,000,000", "over 2000000 values", func(f folder) string {
		text := "x-0: &n0 [a, a]\n"
		for i := range 60 {
			text += fmt.Sprintf("x-%d: &n%[1]d [*n%d, *n%[2]d]\n", i+1, i)
		}
		return "run " + f.text("p.yaml", text)
	}},
	{"A pipeline file's nesting", "100 levels", "over 100 deep", func(f folder) string {
		return "run " + f.text("p.yaml", "input: "+nested("[", "", "]", 101))
	}},

	{"A prototxt", "64 MiB", "over 64 MiB", func(f folder) string {
		return "validate " + f.sparse("net.prototxt", []byte(strings.Repeat("# text\n", 1000)), 64<<20)
	}},
	{"A prototxt's nesting", "100 blocks", "more than 100 deep", func(f folder) string {
		return "validate " + f.text("net.prototxt", nested("layer {", "", "}", 1_000_000))
	}},
	{"A caffemodel without its weights", "256 MiB", "or 256 MiB", func(f folder) string {
		return "validate " + f.sparse("net.caffemodel", opening(256<<20+1, 1), 256<<20+1)
	}},
	{"A caffemodel's fields", "2^22", "over 4194304 fields", func(f folder) string {
		return "validate " + f.text("net.caffemodel", strings.Repeat("\x1a\x01x", 1<<22+1)) // input: "x"
	}},
	{"A caffemodel that is written", "2 GiB, as in Caffe", "no file over 2 GiB", func(f folder) string {
		return "convert " + f.onnx("input x float32[1,16384] y = MatMul(x, w) output y float32[1,?]", 16384, 32768) + " net.prototxt"
	}},
	{"A Caffe blob's axes", "32", "at most 32 axes", func(f folder) string {
		return "validate " + f.text("net.prototxt", caffeInput(strings.Repeat("dim: 1 ", 33)))
	}},
	{"A Caffe blob's values", "Under 2^40, and under 2^31 on one axis", "fewer than 2^40 values", func(f folder) string {
		return "validate " + f.text("net.prototxt", caffeInput("dim: 1048576 dim: 1048576"))
	}},
	{"A Caffe blob's values, when made from ONNX", "Under 2^31", "to 2147483647 values", func(f folder) string {
		return "convert " + f.onnx("input x float32[2,32768,32768] y = Relu(x) output y float32[?,?,?]") + " net.prototxt"
	}},
	{"The priors or anchors of one cell", "4,096", "at most 4096 boxes", func(f folder) string {
		return "validate " + f.text("net.prototxt", caffeInput("dim: [1, 3, 8, 9]")+`layer { name: "p" type: "PriorBox"
			bottom: ["x", "x"] top: "p" prior_box_param { `+strings.Repeat("min_size: 2 ", 4097)+"} }")
	}},
	{"The Caffe slices that spell out one ONNX node", "256", "over 256 slices", func(f folder) string {
		const reversal = "input x float32[1,300] y = Slice(x, [-1], [-999], [1], [-1]) output y float32[1,300]"
		return "convert " + f.onnx(reversal) + " net.prototxt"
	}},

	{"An ONNX model without its weights; strings count", "2 GiB", "more than 2147483647 bytes", func(f folder) string {
		return "validate " + f.sparse("model.onnx", opening(1<<31, 7, 10), 1<<31) // the graph's doc_string
	}},
	{"An ONNX file with `external_data: false`", "2 GiB", "external_data: false", func(f folder) string {
		return "convert " + f.onnx("y = Neg(w) output y float32[?]", 1<<29) + " out.onnx --encode-option external_data=false"
	}},
	{"The nesting of any model", "1,000 messages, or about 330 subgraphs", "more than 1000 deep", func(f folder) string {
		return "validate " + f.onnx(branches(334))
	}},
	{"The nodes that inlining functions adds", "2,000,000", "more than 2000000 nodes", func(f folder) string {
		return "convert " + f.onnx(doublingFunctions(40)) + " out.onnx --stage float16"
	}},
	{"An `.npk` without its large values", "2 GiB", "the limit is 2147483647", func(f folder) string {
		return "validate " + f.sparse("model.npk", pickleHeader(1<<31), 1<<31)
	}},

	{"A scene's JSON", "16 MiB", "may have 16777216", func(f folder) string {
		return "validate " + f.sparse("s.scn.json", []byte("{"), 16<<20)
	}},
	{"A scene's operators", "128", "BEES holds 128", func(f folder) string {
		return "validate " + f.scene("operators", `{"name": "op%d", "type": "Y"}`, 129)
	}},
	{"A scene's inputs, and its outputs", "256", "BEES holds 256", func(f folder) string {
		return "validate " + f.scene("operators", `{"name": "op%d", "type": "LIST16"}`, 16)
	}},
	{"A scene's parameters", "256", "BEES holds 256", func(f folder) string {
		return "validate " + f.scene("parameters", `{"name": "p%d", "type": "bool"}`, 257)
	}},
	{"A scene's presets", "32", "BEES holds 32", func(f folder) string {
		return "validate " + f.scene("presets", `{"name": "p%d"}`, 33)
	}},

	{"An `.npz`, unpacked", "4 GiB", "limit of 4 GiB", func(f folder) string { return f.evalOn("|u1", "4294967297,", 4<<30+1) }},
	{"An `.npz` array's header", "10,000 bytes", "limit of 10000 bytes", func(f folder) string {
		return f.evalOn("|u1", "1,"+strings.Repeat(" ", 10_000), 1)
	}},
	{"An `.npz` array's dimensions", "64", "impossible shape", func(f folder) string {
		return f.evalOn("|u1", strings.Repeat("1,", 65), 1)
	}},
	{"An `.npz` array's strings", "2^24", "limit of 16777216 strings", func(f folder) string {
		return f.evalOn("|S1", "16777217,", 1<<24+1)
	}},

	{"A tensor in the interpreter", "Under 2^31 elements", "limit of 2147483647 elements", func(f folder) string {
		return f.eval("y = ConstantOfShape([32768,65536]) output y float32[?,?]")
	}},
	{"The dimensions of a tensor in the interpreter", "64", "limit of 64", func(f folder) string {
		ones := strings.Repeat("1,", 65)
		return f.eval("y = Neg(float32[" + ones + "]) output y float32[" + ones + "]")
	}},
	{"A sequence in the interpreter", "2^20 tensors", "cannot be split", func(f folder) string {
		return f.eval("a = ConstantOfShape([1048577]) s = SplitToSequence(a, 1) y = SequenceLength(s) output y int64[]")
	}},
	{"The elements of a sliding window, times its output's rows", "2^24", "limit of 16777216", func(f folder) string {
		return f.eval("y = MaxPool(float32[1,1,1]) kernel_shape=[16777217] pads=[16777216,0] output y float32[?,?,?]")
	}},
	{"A Fourier transform", "65,536 points", "from 1 to 65536", func(f folder) string {
		return f.eval("y = DFT(float32[1,4,1], 65537) output y float32[?,?,?]")
	}},
	{"The nesting of subgraphs and calls that are run", "100", "may nest 100 deep", func(f folder) string {
		return f.eval(branches(102))
	}},
	{"The nodes that are run, with every call expanded", "4,000,000", "hold 4000000 nodes", func(f folder) string {
		return f.eval(doublingFunctions(40))
	}},
	{"An input that `verify` seeds", "2^28 elements", "at most 268435456 elements", func(f folder) string {
		return "convert " + f.onnx("input x float32[268435457] y = Neg(x) output y float32[?]") + " out.onnx --verify"
	}},

	{"The boxes of an SVG", "10,000", "the limit is 10000", func(f folder) string {
		return "graph " + f.onnx(chain(10_000)) + " out.svg"
	}},
	{"The bends and ends of an SVG's wires", "400,000", "more than 400000 bends", func(f folder) string {
		text := chain(2000)
		for i := range 1000 {
			text += fmt.Sprintf(" w%d = Add(v%[1]d, v2000)", i)
		}
		return "graph " + f.onnx(text) + " out.svg"
	}},
}

func TestEachLimitIsRefusedUnderCaps(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts mapped memory against ulimit -d")
	}
	for _, l := range limits {
		t.Run(l.subject, func(t *testing.T) {
			t.Parallel()
			f := folder{t, t.TempDir()}
			script := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$0" %s`, capMiB<<10, capSeconds, l.exceed(f))
			cmd := exec.CommandContext(t.Context(), "sh", "-c", script, must(buildBinary())(t))
			cmd.Dir = f.path
			output, err := cmd.CombinedOutput()
			code := cmd.ProcessState.ExitCode()
			if code != 1 && code != 2 || !strings.Contains(string(output), l.refusal) {
				t.Fatalf("want a refusal with %q, got %v:\n%.600s", l.refusal, err, output)
			}
			t.Logf("refused in %v of processor time", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		})
	}
}

func TestManualListsTheLimits(t *testing.T) {
	table := "| Subject | Limit |\n|---|---|\n"
	for _, l := range limits {
		table += fmt.Sprintf("| %s | %s |\n", l.subject, l.most)
	}
	doctest.Section(t, "../docs/limits.md", "limits", table)
}
