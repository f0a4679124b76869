package raise

// operators has the function for each operator that Caffe can compute.
var operators = map[string]func(*node){
	// activation.go
	"Abs":             plain("AbsVal"),
	"Celu":            celu,
	"Clip":            clip,
	"Elu":             elu,
	"Exp":             plain("Exp"),
	"Gelu":            gelu,
	"HardSigmoid":     hardSigmoid,
	"HardSwish":       hardSwish,
	"LeakyRelu":       leakyRelu,
	"Log":             plain("Log"),
	"LogSoftmax":      alongAxis((*node).logSoftmax),
	"Mish":            mish,
	"PRelu":           prelu,
	"Relu":            plain("ReLU"),
	"Selu":            selu,
	"Sigmoid":         plain("Sigmoid"),
	"Softmax":         alongAxis((*node).softmax),
	"Softplus":        plain("BNLL"),
	"Softsign":        softsign,
	"Swish":           swish,
	"Tanh":            plain("TanH"),
	"ThresholdedRelu": thresholdedRelu,

	// arithmetic.go
	"Add":        add,
	"Div":        div,
	"Max":        extreme(1),
	"Mean":       mean,
	"Min":        extreme(-1),
	"Mul":        mul,
	"Neg":        neg,
	"Pow":        pow,
	"Reciprocal": toPower(-1),
	"Sqrt":       toPower(0.5),
	"Sub":        sub,
	"Sum":        add,

	// convolution.go
	"Conv":          conv,
	"ConvTranspose": convTranspose,
	"DepthToSpace":  depthToSpace,
	"SpaceToDepth":  spaceToDepth,

	// dense.go
	"Gemm":   gemm,
	"MatMul": matMul,

	// normalization.go
	"BatchNormalization":    batchNormalization,
	"GroupNormalization":    groupNormalization,
	"InstanceNormalization": instanceNormalization,
	"LayerNormalization":    layerNormalization,
	"LRN":                   lrn,

	// pooling.go
	"AveragePool": averagePool,
	"LpPool":      lpPool,
	"MaxPool":     maxPool,

	// reduction.go
	"GlobalAveragePool": global((*node).meanOf),
	"GlobalLpPool":      globalLpPool,
	"GlobalMaxPool":     global((*node).maxOf),
	"ReduceL1":          reduction((*node).l1Of),
	"ReduceL2":          reduction((*node).l2Of),
	"ReduceLogSumExp":   reduction((*node).logSumExpOf),
	"ReduceMax":         reduction((*node).maxOf),
	"ReduceMean":        reduction((*node).meanOf),
	"ReduceMin":         reduction((*node).minOf),
	"ReduceSum":         reduction((*node).sumOf),
	"ReduceSumSquare":   reduction((*node).sumOfSquares),

	// resize.go
	"Resize":   resize,
	"Upsample": resize,

	// shape.go
	"Cast":            cast,
	"Concat":          concat,
	"ConstantOfShape": constantOfShape,
	"Dropout":         dropout,
	"Expand":          expand,
	"Flatten":         view,
	"Identity":        view,
	"Reshape":         reshape,
	"Squeeze":         view,
	"Tile":            expand,
	"Transpose":       transpose,
	"Unsqueeze":       view,

	// slicing.go
	"Gather": gather,
	"Pad":    pad,
	"Slice":  slice,
	"Split":  split,
}
