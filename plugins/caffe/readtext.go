package caffe

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/plugins/caffe/internal/flavour"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/plugins/caffe/internal/upgrade"
	"github.com/pipeline/pipeline/sdk/diag"
)

// maxTextSize is some hundred times the prototxt of the deepest published net.
const maxTextSize = 64 << 20

// decodeText follows a byte-order mark, and otherwise leaves the bytes alone, as Caffe does.
func decodeText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is malformed is replaced
	return text
}

// startsAsText tells a prototxt from a caffemodel, many of whose tags and lengths are control characters.
func startsAsText(path string) (bool, error) {
	if strings.EqualFold(filepath.Ext(path), extText) {
		return true, nil // so that a stray one is reported with its line
	}
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, 1024))
	return !bytes.ContainsFunc(decodeText(head), func(r rune) bool { return r < '\t' || '\r' < r && r < ' ' }), err
}

// readText reads a net or a solver, upgraded, as BVLC's. It notes any sign of another flavour.
func (d *decoder) readText(path string) (*net.Net, error) {
	text, err := d.load(path)
	if err != nil {
		return nil, err
	}
	stated := cmp.Or(d.options.Dialect, flavour.Stated(text))
	d.options.Dialect = stated
	n, remarks, err := parse(text, prototxt.Protobuf)
	if err == nil {
		d.sign = flavour.InText(text, n)
	}
	// The syntaxes differ only in what a backslash means.
	if strings.Contains(text, `\`) && (stated == "" || stated == net.MyCaffe) {
		literal, literalRemarks, literalErr := parse(text, prototxt.MyCaffe)
		if literalErr == nil && err != nil {
			d.sign = flavour.InText(text, literal)
		}
		if stated == net.MyCaffe || d.sign.Flavour == net.MyCaffe {
			n, remarks, err = literal, literalRemarks, literalErr
		}
	}
	if err != nil {
		remarks = diag.From(err, "caffe.syntax")
	}
	for i := range remarks {
		remarks[i].File = path
	}
	if remarks.Fails() {
		return nil, remarks
	}
	d.Report(remarks...)
	return n, nil
}

func (d *decoder) load(path string) (string, error) {
	in, err := d.Open(path)
	if err != nil {
		return "", err
	}
	if in.Size() > maxTextSize {
		return "", diag.Errorf("caffe.too-large", "the prototxt is over %d MiB", maxTextSize>>20).At(diag.Place{File: path}).
			WithHint("keep weights in a caffemodel, not in the text")
	}
	data := make([]byte, in.Size())
	if _, err := io.ReadFull(in, data); err != nil {
		return "", err
	}
	return string(decodeText(data)), nil
}

func parse(text string, syntax prototxt.Syntax) (*net.Net, diag.List, error) {
	tree, err := prototxt.Parse(text, syntax)
	if err != nil {
		return nil, nil, err
	}
	has := func(message, other string) bool {
		return slices.ContainsFunc(tree.Fields, func(f *prototxt.Field) bool {
			return schema.Of(message).Field(f.Name) != nil && schema.Of(other).Field(f.Name) == nil
		})
	}
	switch {
	case has("SolverParameter", "NetParameter") && tree.Get("layer") == nil && tree.Get("layers") == nil:
		remarks := upgrade.Solver(tree)
		return net.NewSolver(tree, net.BVLC), remarks, nil
	case has("NetParameter", "SolverParameter"):
		remarks := upgrade.Net(tree)
		return net.New(tree, net.BVLC), remarks, nil
	}
	return nil, nil, diag.Errorf("caffe.not-a-net", "the text is neither a Caffe net nor a solver: it has no field of either")
}
