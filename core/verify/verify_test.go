package verify

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/option"
)

func TestToleranceIsRelativeToTheLargestMagnitude(t *testing.T) {
	for _, magnitude := range []float64{1e-12, 1, 1e12} {
		o := run(t, pair(times(magnitude), times(magnitude*1.0005)), Options{}).
			passes(`compared "y" with the model as first decoded, on seeded inputs ("x" float32[3,5])`)
		if math.Abs(o.report.Error-0.0005) > 1e-6 {
			t.Errorf("the error is %g, want 0.0005", o.report.Error)
		}
		steps := pair(times(magnitude), times(magnitude*1.002))
		run(t, steps, Options{}).fails(codeMismatch, `"y" has an error of 0.002`, "encode introduced")
		run(t, steps, Options{Tolerance: new(0.003)}).passes()
	}
	run(t, pair(times(3), times(3)), Options{Tolerance: new(0.0)}).passes()
}

func TestDefaultToleranceFollowsTheStages(t *testing.T) {
	steps := []Step{step("decode", times(1)), step("float16", times(1.005)).with(job.Effect{Tolerance: 0.01}), step("encode", times(1.005))}
	run(t, steps, Options{}).passes("tolerance 0.01")
	run(t, steps, Options{Tolerance: new(0.001)}).fails("float16 introduced", "lowers precision")
}

func TestSmallLogitsAreExcusedOnlyAfterALossOfPrecision(t *testing.T) {
	classifier := func(factor float64) func(net) {
		return unary(func(n net) {
			n.node("logits", "Mul", "x", factor)
			n.node("y", "Softmax", "logits")
		})
	}
	lowered := func(factor float64) []Step {
		written := classifier(factor)
		return []Step{step("decode", classifier(0.02)), step("float16", written).with(job.Effect{Tolerance: 0.02}), step("encode", written)}
	}
	run(t, lowered(0.03), Options{}).passes()
	run(t, lowered(0.06), Options{}).fails(codeMismatch, "before Softmax")
	run(t, pair(classifier(0.02), classifier(0.0201)), Options{}).fails(codeMismatch, "before Softmax")
}

func TestAClassifierIsJudgedByItsScores(t *testing.T) {
	// The first class always wins, so the label alone would be inconclusive.
	classifier := func(weight float32) func(net) {
		return func(n net) {
			n.input("x", ir.Float32, 3, 1)
			labels := []int64{4, 9}
			n.node("label", "LinearClassifier", "x",
				ir.FloatsAttr("coefficients", weight, 1), ir.FloatsAttr("intercepts", 10, 0), ir.IntsAttr("classlabels_ints", labels...))
			n.values["scores"] = n.NewValue("scores")
			n.values["label"].Producer().SetOutputs(n.values["label"], n.values["scores"])
			n.node("y", "ZipMap", "scores", ir.IntsAttr("classlabels_int64s", labels...))
			n.values["label"].Producer().Domain, n.values["y"].Producer().Domain = ops.MLDomain, ops.MLDomain
			n.output("label", "y")
		}
	}
	run(t, pair(classifier(1), classifier(1)), Options{}).passes(`"y"`)
	run(t, pair(classifier(1), classifier(2)), Options{}).fails(codeMismatch, `"scores"`)
}

func TestASeededMaskIsZeroOrOne(t *testing.T) {
	// A mask equals its square, and no other integers do.
	masked := func(op string, operands ...any) func(net) {
		return func(n net) {
			n.input("attention_mask", ir.Int64, 1, 32)
			n.node("y", op, operands...)
			n.output("y")
		}
	}
	run(t, pair(masked("Abs", "attention_mask"), masked("Mul", "attention_mask", "attention_mask")), Options{}).passes()
}

func TestPlainDifferences(t *testing.T) {
	whole := func(offset int64) func(net) {
		return func(n net) {
			n.input("x", ir.Int64, 4)
			n.node("y", "Add", "x", ir.Scalar(1<<60+offset))
			n.output("y")
		}
	}
	for want, steps := range map[string][]Step{
		"is float32[5,3], not float32[3,5]": pair(times(1), unary(func(n net) { n.node("y", "Transpose", "x") })),
		"is NaN at [0 0]":                   pair(times(1), times(math.NaN())),
		"differs in 4 of its 4 elements":    pair(whole(0), whole(1)),
		`has no value "z"`:                  pair(unary(func(n net) { n.node("y", "Abs", "x"); n.node("z", "Neg", "x"); n.output("z") }), times(1)),
	} {
		run(t, steps, Options{}).fails(codeMismatch, want)
	}
}

func TestBlameNamesTheStageAndTheFirstValue(t *testing.T) {
	chain := func(faulty int) func(net) {
		return unary(func(n net) {
			last := "x"
			for i := range 200 {
				name, factor := fmt.Sprint("v", i), -1.0
				if i == faulty {
					factor = -1.5
				}
				n.node(name, "Mul", last, factor)
				last = name
			}
			n.node("y", "Identity", last)
		})
	}
	for _, faulty := range []int{0, 6, 7, 101, 199} {
		steps := []Step{step("decode", chain(-1)), step("opset", chain(-1)), step("simplify", chain(faulty)), step("encode", chain(faulty))}
		run(t, steps, Options{}).fails("simplify introduced", fmt.Sprintf(`the first value that differs is "v%d", which has an error of 0.5`, faulty))
	}
}

func TestAStageThatChangesResultsIsTheBaseline(t *testing.T) {
	steps := []Step{step("decode", times(1)), step("weights", times(2)).with(job.Effect{Changed: true}), step("encode", times(2))}
	run(t, steps, Options{}).passes("with the model after weights")
}

func TestRenamedValuesAreFollowed(t *testing.T) {
	swapped := func(n net) {
		n.input("y", ir.Float32, 3, 5)
		n.node("out", "Mul", "y", 2.0)
		n.output("out")
	}
	renaming := job.Effect{Renamed: map[string]string{"x": "y", "y": "out"}}
	steps := []Step{step("decode", times(2)), step("rename", swapped).with(renaming), step("encode", swapped)}
	run(t, steps, Options{Ranges: map[string]option.List[float64]{"x": {1, 2}}}).passes(`"out" with the model as first decoded`)
	steps[0] = step("decode", times(3))
	run(t, steps, Options{}).fails("rename introduced")
}

func TestExtractedValuesAreFollowed(t *testing.T) {
	whole := func(inner string) func(net) {
		return unary(func(n net) {
			n.node("before", "Abs", "x")
			n.node(inner, "Neg", "before")
			n.node("b", "Mul", inner, 2.0)
			n.node("y", "NoSuchOperator", "b")
		})
	}
	part := func(elem ir.DataType, factor float64) func(net) {
		return func(n net) {
			n.input("a", elem, 3, 5)
			n.node("wide", "Cast", "a", ir.IntAttr("to", int64(ir.Float32)))
			n.node("b", "Mul", "wide", factor)
			n.output("b")
		}
	}
	cut := job.Effect{Interface: true}
	history := func(first string, written func(net)) []Step {
		return []Step{step("decode", whole(first)), step("simplify", whole("a")), step("extract", written).with(cut), step("encode", written)}
	}
	run(t, history("a", part(ir.Float32, 2)), Options{}).passes(`"b" with the model as first decoded`)
	run(t, history("a", part(ir.Float16, 2)), Options{}).passes(`"a" float16[3,5]`)
	run(t, history("other", part(ir.Float32, 2)), Options{}).passes("with the model after simplify")
	run(t, history("a", part(ir.Float32, 3)), Options{}).fails("extract introduced")
}

func image(body func(net), dims ...any) func(net) {
	return func(n net) {
		n.input("x", ir.Float32, dims...)
		body(n)
		n.output("y")
	}
}

func TestFreeDimensionsAreTriedAtTwoSizes(t *testing.T) {
	free := func(body func(net)) func(net) { return image(body, "batch", 3, "height", "width") }
	flatten := free(func(n net) { n.node("y", "Flatten", "x") })
	run(t, pair(flatten, flatten), Options{}).passes("float32[1,3,64,64]", "float32[2,3,67,93]")

	frozen := free(func(n net) { n.node("y", "Reshape", "x", ir.Vector[int64](1, -1)) })
	run(t, pair(flatten, frozen), Options{}).fails("is float32[1,37386], not float32[2,18693]")

	byThirtyTwo := free(func(n net) { n.node("y", "Reshape", "x", ir.Vector[int64](-1, 32)) })
	run(t, pair(byThirtyTwo, byThirtyTwo), Options{}).passes("float32[2,3,96,128]")

	oneSize := free(func(n net) { n.node("y", "Reshape", "x", ir.Vector[int64](3*224*224)) })
	run(t, pair(oneSize, oneSize), Options{}).passes("float32[1,3,224,224]", "verified at one size only")

	steered := Options{Shapes: map[string]option.Shape{"x": {{Size: -1, Name: "n"}, {Size: 3}, {Size: 5}, {Size: 7}}}}
	run(t, pair(flatten, flatten), steered).passes("float32[1,3,5,7]", "float32[2,3,5,7]")
}

func TestAFreedBatchIsCheckedAgainstBothModels(t *testing.T) {
	negate := func(n net) { n.node("y", "Neg", "x") }
	freed := image(negate, "N", 5)
	steps := []Step{step("decode", image(negate, 4, 5)), step("shapes", freed).with(job.Effect{Interface: true}), step("encode", freed)}
	run(t, steps, Options{}).passes(`as first decoded, on seeded inputs ("x" float32[4,5])`, `after shapes, on seeded inputs ("x" float32[2,5])`)
}

func TestTheInputOfAFinalSoftmaxIsCompared(t *testing.T) {
	shifted := func(logits string, shift float64) func(net) {
		return unary(func(n net) {
			n.node(logits, "Add", "x", shift)
			n.node("p", "Softmax", logits)
			n.node("y", "Identity", "p")
		})
	}
	run(t, pair(shifted("a", 1), shifted("b", 1)), Options{}).passes(`"a" (before Softmax), "y"`)
	run(t, pair(shifted("a", 1), shifted("b", 2)), Options{}).fails(`"a" (before Softmax) has an error`)

	transposed := unary(func(n net) {
		n.node("t", "Transpose", "x")
		n.node("b", "Add", "t", 1.0)
		n.node("p", "Softmax", "b", ir.IntAttr("axis", 0))
		n.node("y", "Transpose", "p")
	})
	run(t, pair(shifted("a", 1), transposed), Options{}).passes(`"a" (before Softmax)`)
}

func TestOnlyNearTiesMayChangeAnArgMax(t *testing.T) {
	argMax := func(op string, nudges ...float32) func(net) {
		return image(func(n net) {
			n.node("scores", "Mul", "x", ir.Vector(nudges...))
			n.node("y", op, "scores", ir.IntAttr("axis", 1))
		}, 7, 1)
	}
	baseline := argMax("ArgMax", 1, 1.00001)
	run(t, pair(baseline, argMax("ArgMax", 1.00001, 1)), Options{}).passes(`"y" (but for near-ties)`)
	run(t, pair(baseline, argMax("ArgMin", 1, 1.00001)), Options{}).fails(`"y" differs in 7 of its 7 elements`)
	run(t, pair(baseline, argMax("ArgMax", 1, 1.5)), Options{}).fails(`"scores" (before ArgMax) has an error`)
}

func TestDetectionsAreComparedInAnyOrder(t *testing.T) {
	detector := func(order, keep int64, gain float64) func(net) {
		return func(n net) {
			n.input("x", ir.Float32, 1, 30, 4)
			n.node("boxes", "Mul", "x", 10.0)
			n.node("mean", "ReduceMean", "x", ir.IntsAttr("axes", 2))
			n.node("rows", "Transpose", "mean", ir.IntsAttr("perm", 0, 2, 1))
			n.node("scores", "Mul", "rows", gain)
			n.node("kept", "NonMaxSuppression", "boxes", "scores", ir.Vector(keep), ir.Vector[float32](0.9))
			n.node("y", "Slice", "kept", ir.Vector(-order*99), ir.Vector(order*99), ir.Vector[int64](0), ir.Vector(order))
			n.output("y")
		}
	}
	baseline := detector(1, 10, 1)
	run(t, pair(baseline, detector(-1, 10, 1)), Options{}).passes(`"scores" (before NonMaxSuppression)`, "rows in any order")
	blind := detector(1, 0, 1)
	run(t, pair(blind, blind), Options{}).passes(noDetections)
	run(t, pair(blind, blind), Options{
		Inputs: save(t, "in.npz", arrays{"x": ir.NewTensor([]int64{1, 30, 4}, make([]float32, 120))}),
		Expect: save(t, "out.npz", arrays{"y": ir.NewTensor([]int64{0, 3}, []int64{})}),
	}).fails(codeInconclusive, "has any detections")
	run(t, pair(baseline, detector(1, 8, 1)), Options{}).fails("has 8 detections for 10")
	run(t, pair(baseline, detector(1, 10, 2)), Options{}).fails(`"scores" (before NonMaxSuppression) has an error`)
}

func TestInconclusiveIsNotAPass(t *testing.T) {
	for want, model := range map[string]func(net){
		"gives NaN":             times(math.NaN()),
		"gives only infinities": unary(func(n net) { n.node("y", "Add", "x", math.Inf(1)) }),
		"gives the same":        times(0),
		"nor does any other":    unary(func(n net) { n.node("y", "Shape", "x") }),
		`the output "dead"`:     unary(func(n net) { n.node("y", "Abs", "x"); n.node("dead", "Mul", "x", 0.0); n.output("dead") }),
		"no outputs":            func(net) {},
	} {
		run(t, pair(model, model), Options{}).fails(codeInconclusive, want)
	}
}

func TestOtherValuesAreTriedBeforeGivingUp(t *testing.T) {
	logarithm := unary(func(n net) { n.node("y", "Log", "x") })
	for _, model := range []func(net){
		logarithm,
		unary(func(n net) { n.node("less", "Sub", "x", 100.0); n.node("y", "Relu", "less") }),
		unary(func(n net) { n.node("y", "Abs", "x"); n.node("anchors", "Shape", "x"); n.output("anchors") }),
		func(n net) {
			n.input("x", ir.Int64, 9)
			n.node("y", "Gather", ir.Vector[float32](3, 4), "x")
			n.output("y")
		},
		func(n net) { n.input("x", ir.Bool); n.node("y", "Not", "x"); n.output("y") },
	} {
		run(t, pair(model, model), Options{}).passes()
	}
	run(t, pair(logarithm, logarithm), Options{Ranges: map[string]option.List[float64]{"x": {-2, -1}}}).fails(codeInconclusive)
}

func TestAnOperatorThatCannotRunIsAFailure(t *testing.T) {
	unknown := unary(func(n net) { n.node("y", "NoSuchOperator", "x") })
	run(t, pair(times(1), unknown), Options{}).fails("the written model cannot be run", "NoSuchOperator")
	run(t, pair(unknown, times(1)), Options{}).fails("the model as first decoded cannot be run", "NoSuchOperator")
}

func TestExpect(t *testing.T) {
	scaled := func(factor float64) func(net) { return image(func(n net) { n.node("y", "Mul", "x", factor) }, 3) }
	options := Options{
		Inputs: save(t, "in.npz", arrays{"arr_0": ir.Vector[float64](1, 2, 4)}),
		Expect: save(t, "out.npz", arrays{"y": ir.Vector[float32](2, 4, 8)}),
	}
	history := func(factor float64) []Step {
		steps := pair(scaled(factor), scaled(factor))
		steps[0].Dialect = "caffe"
		return steps
	}
	if o := run(t, history(2), options).passes(`"y" with those recorded in out.npz`); strings.Contains(o.text, "lowering") {
		t.Errorf("the lowering was checked, but:\n%s", o.text)
	}
	run(t, history(3), options).fails(`"y" has an error of 0.5 (12 at [2], not 8)`, "the model as first decoded already differs")
	run(t, history(3), Options{Inputs: options.Inputs}).passes("both sides went through the same lowering from caffe")
}

func TestFaultyOptions(t *testing.T) {
	good := save(t, "in.npz", arrays{"x": ir.NewTensor([]int64{3, 5}, make([]float32, 15))})
	for want, options := range map[string]Options{
		"`expect` needs `inputs`":         {Expect: good},
		"cannot be given with `inputs`":   {Inputs: good, Ranges: map[string]option.List[float64]{"x": {1}}},
		"`ranges` names \"data\"":         {Ranges: map[string]option.List[float64]{"data": {1}}},
		"a least and a greatest":          {Ranges: map[string]option.List[float64]{"x": {2, 1}}},
		"but the model takes float32[3,5": {Shapes: map[string]option.Shape{"x": {{Size: 4}, {Size: 5}}}},
		`no array for the input "x"`:      {Inputs: save(t, "in.npz", arrays{"X": ir.Scalar(true)})},
		`the array "x" is float32[1]`:     {Inputs: save(t, "in.npz", arrays{"x": ir.Vector[float32](1)})},
		"holds none of the model's":       {Inputs: good, Expect: good},
		`the file names "z"`:              {Inputs: good, Expect: save(t, "out.npz", arrays{"z": ir.Scalar(true)})},
	} {
		run(t, pair(times(1), times(1)), options).fails(codeOption, want)
	}
	huge := image(func(n net) { n.node("y", "Neg", "x") }, 1<<20, 1<<20)
	run(t, pair(huge, huge), Options{}).fails("elements are seeded")
}

func TestAFinalCastMayRoundEitherWay(t *testing.T) {
	pixels := func(gain float64) func(net) {
		return image(func(n net) {
			n.node("scaled", "Mul", "x", gain)
			n.node("y", "Cast", "scaled", ir.IntAttr("to", int64(ir.Int32)))
		}, 1000)
	}
	run(t, pair(pixels(255), pixels(255.1)), Options{}).passes("but for near-ties")
	run(t, pair(pixels(255), pixels(256)), Options{}).fails(`"scaled" (before Cast)`)
}

func TestAScalarSwitchIsSeededWithItsKey(t *testing.T) {
	switched := func(gain float64) func(net) {
		return unary(func(n net) {
			n.input("rate", ir.Int64)
			n.node("fast", "Equal", "rate", ir.Scalar[int64](16000))
			n.node("scaled", "Mul", "x", gain)
			n.node("y", "Where", "fast", "scaled", "x")
		})
	}
	run(t, pair(switched(2), switched(3)), Options{}).fails(codeMismatch)
}

func TestTinyProbabilitiesPassOnlyByDefault(t *testing.T) {
	scores := func(bias float64) func(net) {
		return unary(func(n net) {
			n.node("logits", "Add", "x", bias)
			n.node("y", "Sigmoid", "logits")
		})
	}
	steps := pair(scores(-10), scores(-10.005))
	run(t, steps, Options{}).passes(`"y" (on a scale of 1)`)
	run(t, steps, Options{Tolerance: new(0.001)}).fails(`"y" has an error of 0.00`)
}
