package conformance

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Every net that an oracle runs converts, and gives the oracle's results.
func TestCaffeCorpusMatchesItsOracles(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() == "" {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			model := filepath.Join(t.TempDir(), "model.onnx")
			if run := pipeline(t, "convert", c.Path, model, "--weights", c.weights(t)); run.ExitCode != 0 {
				verdicts.refused(t, c.ID, run.Stderr)
				t.FailNow()
			}
			verdicts.judged(t, c.ID, judge(t, model, c.reference(t), defaultTolerance))
		})
	}
}

func withShapes(shapes map[string][]int) formattest.Options {
	return formattest.Options{"input_shapes": shapes}
}

func withData(dims ...int) formattest.Options { return withShapes(map[string][]int{"data": dims}) }

func cutAt(blobs ...string) formattest.Options { return formattest.Options{"outputs": blobs} }

var usualProposals = formattest.Options{"custom_layers": map[string]string{"ProposalLayer": "Proposal"}}

// trainedSizes are the inputs of the nets whose weights depend on a size that they do not state.
var trainedSizes = map[string]formattest.Options{
	"caffe/autoencoder-train-test":        withData(2, 1, 28, 28),
	"caffe/cifar10-sigmoid-bn-train-test": withData(2, 3, 32, 32),
	"caffe/fcn-alexnet-train":             withData(1, 3, 64, 64),
	"caffe/lenet-train-test":              withData(2, 1, 28, 28),
	"caffe/lenet-train-v0":                withData(2, 1, 28, 28),
	"caffe/lenet-v1-memorydata":           withData(2, 1, 28, 28),
	"caffe/openmv-smile":                  withData(2, 1, 32, 32),
	"caffe/siamese-train-test":            withShapes(map[string][]int{"pair_data": {2, 2, 28, 28}}),
	"caffe/sphereface-train":              withData(2, 3, 112, 96),
	"mycaffe/alexnet_cifar":               withData(2, 3, 32, 32),
	"mycaffe/autoencoder_pool":            withData(2, 1, 28, 28),
	"mycaffe/lenet":                       withData(2, 1, 28, 28),
	"mycaffe/resnet56":                    withData(2, 3, 32, 32),
	"mycaffe/siamese":                     withShapes(map[string][]int{"pair_data": {2, 2, 28, 28}}),
	"mycaffe/ssd_vgg16":                   withData(1, 3, 300, 300),
}

// refusals are the nets that cannot be converted as they are: every layer or input that blocks
// them, and options that get round those, if any do.
var refusals = map[string]struct {
	blockers []string
	wayOut   formattest.Options
}{
	"caffe/cifar10-full-v1": {[]string{`layer "pool2"`}, nil},
	"caffe/darknet19":       {[]string{`layer "detection_out"`}, cutAt("conv23")},
	"caffe/faceboxes":       {[]string{`layer "detection_out"`}, cutAt("mbox_loc", "mbox_conf_flatten")},
	"caffe/faster-rcnn-zf":  {[]string{`layer "proposal"`}, usualProposals},
	"caffe/rfcn-resnet18":   {[]string{`layer "proposal"`}, usualProposals},
	"caffe/ssh-face": {[]string{`layer "m1@ssh_proposal"`, `layer "m2@ssh_proposal"`, `layer "m3@ssh_proposal"`},
		usualProposals},
	"caffe/yolov3":               {[]string{`layer "detection_out"`}, cutAt("layer83-yolo", "layer95-yolo", "layer106-conv")},
	"caffe/yolov3-tiny":          {[]string{`layer "layer21-route"`}, nil},
	"caffe/layer-reshape-slice":  {[]string{""}, withShapes(map[string][]int{"input": {1, 3, 4, 6}})},
	"caffe/faster-rcnn-zf-train": {[]string{`layer "input-data"`, `layer "proposal"`, `layer "roi-data"`}, cutAt("rpn_bbox_pred")},
	"caffe/lrcn-train-stages": {[]string{`layer "data"`, `layer "predict"`}, formattest.Options{
		"stage": "unfactored", "input_shapes": map[string][]int{"data": {2, 3, 227, 227}, "input_sentence": {5, 2},
			"cont_sentence": {5, 2}},
	}},
	"caffe/sphereface-train":   {[]string{`layer "fc6"`}, cutAt("fc5")},
	"mycaffe/atari_noisy_dqn":  {[]string{`layer "ip1"`, `layer "ip2"`}, nil},
	"mycaffe/autoencoder_pool": {[]string{`layer "knn1"`}, cutAt("ip2encode")},
	"mycaffe/char_rnn_cudnn":   {[]string{`layer "lstm1"`}, nil},
	"mycaffe/siamese":          {[]string{`layer "decode1"`}, cutAt("feat")},
}

// Every other net converts to a model that runs, or is refused with all its blockers. Weights that
// the corpus lacks become inputs, which the run seeds.
func TestCaffeCorpusWithoutOracles(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range append(corpusCases(t, "caffe"), corpusCases(t, "mycaffe")...) {
		id := c.Family + "/" + c.ID
		if c.oracle() != "" || c.Columns["kind"] == "solver" {
			continue
		}
		t.Run(id, func(t *testing.T) {
			h := formattest.New(t, caffe.Format)
			h.WeightsOptional = true
			net, options := h.Must(h.Decode(c.Path, nil)), formattest.Options{}
			maps.Copy(options, trainedSizes[id])
			m, faults := h.Lower(net, options)
			if refusal, expected := refusals[id]; expected || faults.Fails() {
				verdicts.refused(t, id, faults.Error())
				// A net of MyCaffe's own transformer layers has too many to list.
				if got := blockedItems(faults); !slices.Equal(got, refusal.blockers) && c.ID != "tft_electricity" {
					t.Errorf("blocked at %q, want %q", got, refusal.blockers)
				}
				if refusal.wayOut == nil {
					return
				}
				maps.Copy(options, refusal.wayOut)
				id, m = id+", with options", h.Must(h.Lower(net, options))
			}
			verdicts.judged(t, id, runSeeded(t, m, !testing.Short() && c.Columns["oracle"] != "none-slow"))
		})
	}
}

func blockedItems(faults diag.List) (items []string) {
	for _, fault := range faults {
		if fault.Fails() {
			items = append(items, fault.Item)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}

func runSeeded(t *testing.T, m *ir.Model, execute bool) error {
	path, err := writeValid(t, m)
	if err != nil {
		return err
	}
	return oracle(t, "onnx").objection("seeded_run.check", path, execute)
}
