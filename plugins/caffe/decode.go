package caffe

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/pipeline/pipeline/plugins/caffe/internal/caffemodel"
	"github.com/pipeline/pipeline/plugins/caffe/internal/flavour"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/upgrade"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

type decodeOptions struct {
	Weights  string      `json:"weights" format:"companion" keywords:"none" doc:"The weights of a prototxt: a file, a glob, or none. By default, the .caffemodel or .mycaffemodel of the same name."`
	Pick     string      `json:"pick" enum:"only,latest" default:"only" doc:"Which match of weights to take: the only one, or the one with the highest number."`
	Prototxt string      `json:"prototxt" format:"companion" doc:"The net, when the input is a caffemodel. By default, the net that the caffemodel holds."`
	Dialect  net.Flavour `json:"dialect" enum:"bvlc,mycaffe,nvcaffe" doc:"Whose defaults and arithmetic the net follows. By default, it is told from the files."`
}

// decoder reads one net from one or two files.
type decoder struct {
	*sdk.Call
	options decodeOptions
	sign    flavour.Sign
}

func decode(c *sdk.Call, path string, options decodeOptions) (*ir.Model, error) {
	d := &decoder{Call: c, options: options}
	text, weights, err := d.locate(path)
	if err != nil {
		return nil, err
	}
	var n *net.Net
	if text == "" {
		n, err = d.readAlone(weights)
	} else {
		n, err = d.readPair(text, weights)
	}
	if err == nil {
		n, err = d.settleFlavour(n)
	}
	if err != nil {
		return nil, err
	}
	return n.Model(), nil
}

// locate returns the prototxt and the caffemodel that the input is or names. Either may be empty.
// The runtime takes line numbers to be in the first file that is opened, so it opens none.
func (d *decoder) locate(path string) (text, weights string, err error) {
	isText, err := startsAsText(path)
	switch {
	case err != nil:
		return "", "", err
	case isText && d.options.Prototxt != "":
		return "", "", diag.Errorf(codeOption, "the option prototxt is for a caffemodel, and the input is a prototxt itself")
	case isText:
		return path, "", nil
	case d.options.Weights != "" && d.options.Weights != noWeights:
		return "", "", diag.Errorf(codeOption, "the option weights is for a prototxt, and the input is not text").
			WithHint("give the net of a caffemodel with the option prototxt")
	case d.options.Prototxt != "":
		text, err = d.findOne("prototxt", filepath.Dir(path), d.options.Prototxt)
	default:
		if found := d.beside(path, extText); found != nil && d.holdsOnlyWeights(path) {
			text = found[0]
		}
	}
	return text, path, err
}

// holdsOnlyWeights reports whether a caffemodel lacks its net, as MyCaffe's always do. Any fault is
// left for the reading that follows.
func (d *decoder) holdsOnlyWeights(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return false
	}
	file, err := caffemodel.Read(&sdk.Input{SectionReader: io.NewSectionReader(f, 0, size), Path: path}, d.Store(), caffemodel.Outline)
	return err == nil && file.Tree.Get("layers") == nil && len(file.Net().Layers) == 0
}

// readPair reads a prototxt, and takes only names and blobs from its weights.
func (d *decoder) readPair(text, weights string) (*net.Net, error) {
	n, err := d.readText(text)
	if err != nil {
		return nil, err
	}
	if n.Solver {
		return n, d.checkSolverHasNoWeights(weights)
	}
	if err := takeInlineBlobs(n); err != nil || d.options.Weights == noWeights {
		return n, err
	}
	if weights == "" {
		if weights, err = d.findWeights(text, n); err != nil || weights == "" {
			return n, err
		}
	}
	source, _, err := d.readBinary(weights, caffemodel.Outline)
	if err != nil {
		return nil, err
	}
	d.Report(attachWeights(n, source)...)
	return n, nil
}

func (d *decoder) checkSolverHasNoWeights(input string) error {
	if input == "" && cmp.Or(d.options.Weights, noWeights) == noWeights {
		return nil
	}
	return diag.Errorf(codeOption, "the prototxt is a solver, which has no layers for the weights").
		WithHint("give the net's prototxt instead")
}

// readAlone reads the net that a caffemodel holds.
func (d *decoder) readAlone(path string) (*net.Net, error) {
	n, upgrading, err := d.readBinary(path, caffemodel.Whole)
	if err != nil {
		return nil, err
	}
	d.Report(upgrading...)
	beside := d.beside(path, extText)
	if beside == nil { // only then, since a batch keeps every job's matches
		beside, _ = d.Glob(filepath.Dir(path), "*"+extText)
	}
	if len(beside) > 0 && len(n.Layers) > 0 {
		d.Report(diag.Warningf("caffe.training-net", "a caffemodel alone holds the net that saved it, which is usually the training net").
			WithHint("to use the prototxt beside it, set the option prototxt=" + filepath.Base(beside[0])))
	}
	if d.options.Weights == noWeights {
		n.HasWeights, n.Spare = false, nil
		for _, l := range n.Layers {
			l.Blobs = nil
		}
	}
	return n, nil
}

// readBinary reads a caffemodel, and also returns what there is to say about upgrading it.
func (d *decoder) readBinary(path string, detail caffemodel.Detail) (*net.Net, diag.List, error) {
	in, err := d.Open(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := caffemodel.Read(in, d.Store(), detail)
	if err != nil {
		return nil, nil, err
	}
	upgrading := upgrade.Net(file.Tree)
	return file.Net(), upgrading, nil
}

// settleFlavour returns the net in the flavour that the user states or the files show.
func (d *decoder) settleFlavour(n *net.Net) (*net.Net, error) {
	if d.options.Dialect != "" {
		return n.As(d.options.Dialect), nil
	}
	// What the text has in common with NVCaffe, MyCaffe has too.
	if d.sign.Flavour == "" || d.sign.Flavour == net.NVCaffe && n.Trailer {
		var err error
		if d.sign, err = flavour.InWeights(n, d.Store()); err != nil || d.sign.Flavour == "" {
			return n, err
		}
	}
	d.Report(diag.Infof("caffe.dialect", "read in the dialect %s: %v", d.sign.Flavour, d.sign))
	n = n.As(d.sign.Flavour)
	return n, flavour.MarkDoubts(n, d.sign, d.Store())
}
