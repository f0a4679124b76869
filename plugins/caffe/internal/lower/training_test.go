package lower_test

import (
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
)

var trainingNet = layer("Data", "-> data label", "include { phase: TRAIN } transform_param { crop_size: 9 }") +
	layer("Data", "-> data label", "include { phase: TEST } transform_param { crop_size: 2 }") +
	layer("Convolution", "data -> conv", "convolution_param { num_output: 2 kernel_size: 2 bias_term: false }") +
	layer("Accuracy", "conv label -> accuracy", "include { phase: TEST }") +
	layer("SoftmaxWithLoss", "conv label -> loss")

func TestTrainingNetBecomesItsDeployNet(t *testing.T) {
	s := source{text: trainingNet, weights: weights{"conv": {tensor([]int64{2, 1, 2, 2}, 1.0986123)}}}
	s.lower(t, nil).hasSignature("data[N 1 2 2] -> loss[N 2 1 1]")
	s.lower(t, options{"phase": "TRAIN"}).hasSignature("data[N 1 9 9] -> loss[N 2 8 8]")
	s.lower(t, options{"batch": 1}).gives(values{"data": {1}}, values{"loss": {0.75, 0.25}})
}

func TestInputsAndOutputsOfTrainingNets(t *testing.T) {
	memory := layer("MemoryData", "-> x label", "memory_data_param { batch_size: 2 channels: 1 height: 1 width: 3 }")
	x, w := input("x", 2, 3), weights{"y": {tensor([]int64{4, 3})}}
	for name, c := range map[string]struct{ text, want string }{
		"MemoryData": {memory + dense("x -> y", 4), "x[2 1 1 3] -> y[2 4]"},
		"a loss leaves its prediction": {
			memory + dense("x -> y", 4) + layer("Flatten", "x -> target") +
				layer("EuclideanLoss", "y target -> loss"), "x[2 1 1 3] -> y[2 4]",
		},
		"a declared label is not fed": {x + input("label", 2) + dense("x -> y", 4) +
			layer("HingeLoss", "y label -> loss"), "x[2 3] -> y[2 4]"},
		"what reads a loss goes too": {
			x + dense("x -> y", 4) + layer("SoftmaxWithLoss", "y x -> a") + layer("FocalLoss", "y x -> b") +
				layer("Eltwise", "a b -> total"),
			"x[2 3] -> a[2 4]",
		},
		"a snapshot's splits": {
			memory + dense("x -> y", 4) + layer("Split", "y -> y0 y1") + layer("Split", "label -> l0 l1") +
				layer("Accuracy", "y0 l0 -> accuracy") + layer("SoftmaxWithLoss", "y1 l1 -> loss prob"),
			"x[2 1 1 3] -> prob[2 4]",
		},
		"loss_weight drops nothing": {x + dense("x -> y", 4) +
			layer("Reduction", "y -> sum", "loss_weight: 1"), "x[2 3] -> sum[]"},
		"Silence hides": {x + dense("x -> y", 4) + times("x -> a", 2) +
			layer("Silence", "a ->"), "x[2 3] -> y[2 4]"},
		"Silence shows, if nothing else": {x + dense("x -> y", 4) + layer("Silence", "y ->"), "x[2 3] -> y[2 4]"},
		"a data layer of the other phase": {
			layer("ImageData", "-> x label", "include { phase: TRAIN } image_data_param { new_height: 1 new_width: 3 is_color: false }") + dense("x -> y", 4),
			"x[N 1 1 3] -> y[N 4]",
		},
		"with no loss, nothing is a label": {memory + dense("x -> y", 4) + layer("Flatten", "x -> flat"),
			"x[2 1 1 3] -> y[2 4] flat[2 3]"},
		"noise that only gives a size is not fed": {
			x + layer("DummyData", "-> like", `dummy_data_param { shape { dim: [2, 2] } data_filler { type: "gaussian" } }`) +
				dense("x -> y", 4) + layer("Crop", "y like -> z", "crop_param { axis: 1 }"),
			"x[2 3] -> z[2 2]",
		},
		"DummyData alone is an input": {layer("DummyData", "-> x", "dummy_data_param { shape { dim: [2, 3] } }") +
			dense("x -> y", 4), "x[2 3] -> y[2 4]"},
	} {
		t.Run(name, func(t *testing.T) { source{text: c.text, weights: w}.lower(t, nil).hasSignature(c.want) })
	}
}

func TestDataThatIsConvolvedIsAnImage(t *testing.T) {
	text := layer("HDF5Data", "-> x label") + layer("Split", "x -> a b") +
		layer("Convolution", "a -> y", "convolution_param { num_output: 2 kernel_size: 1 bias_term: false }") +
		layer("EuclideanLoss", "y b -> loss")
	source{text: text, weights: weights{"y": {tensor([]int64{2, 3, 1, 1})}}}.lower(t, nil).
		hasSignature("x[N 3 x_height x_width] -> y[N 2 x_height x_width]")
}

func TestDummyDataBesideAnInputIsAConstant(t *testing.T) {
	dummy := layer("DummyData", "-> c", "dummy_data_param { shape { dim: [1, 2] } data_filler { value: 3 } }")
	source{text: input("x", 1, 2) + dummy + layer("Eltwise", "x c -> y")}.lower(t, nil).gives(values{"x": {1, 2}},
		values{"y": {4, 5}})
}

func TestRulesPickLayers(t *testing.T) {
	text := input("x", 1) + `state { stage: "own" }` + times("x -> y", 1)
	// Each layer multiplies by a prime of its own.
	for prime, rule := range map[float32]string{
		2:  "include { phase: TRAIN }",
		3:  "exclude { phase: TRAIN }",
		5:  `include { stage: "a" stage: "own" }`,
		7:  `include { not_stage: "a" min_level: 1 } include { stage: "b" }`,
		11: "exclude { max_level: 1 }",
	} {
		text += times("y -> y", prime, rule)
	}
	for want, o := range map[float32]options{
		3: nil, 2: {"phase": "TRAIN"}, 3 * 5: {"stage": "a", "level": 1}, 3 * 5 * 7: {"stage": []string{"a", "b"}},
		3 * 7 * 11: {"level": 2},
	} {
		source{text: text}.lower(t, o).gives(values{"x": {1}}, values{"y": {want}})
	}
	myCaffe := input("x", 1) + times("x -> y", 2, "include { phase: ALL }") + times("y -> y", 3, "include { phase: RUN }")
	source{text: myCaffe, flavour: net.MyCaffe}.lower(t, options{"phase": "RUN"}).gives(values{"x": {1}}, values{"y": {6}})
}
