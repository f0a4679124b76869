"""Make ONNX models that Caffe can compute, each in a folder with what ONNX Runtime computes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_reference
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator


def save(model: onnx.ModelProto, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    onnx_reference.record(folder / "model.onnx", folder, 0)


def seed_weights(source: Path, folder: Path) -> None:
    """Give one of onnx's light networks random weights, and make the input of its Softmax an output."""
    model, rng = onnx.load(source), np.random.default_rng(0)
    graph = model.graph
    stored = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
    shapes = {name: value.shape for name, value in stored.items() if value.dtype == np.float32}
    for node in [n for n in graph.node if n.op_type == "ConstantOfShape"]:
        shapes[node.output[0]] = tuple(stored[node.input[0]])
        graph.node.remove(node)
    # Vectors that multiply or divide lie near 1, so that the input still counts at the far end.
    factors = {n.input[i] for n in graph.node for i in {"BatchNormalization": (1, 4), "Mul": (1,)}.get(n.op_type, ())}
    factors |= {n.input[0] for n in graph.node if n.op_type == "Unsqueeze" and n.output[0] in factors}
    for name, shape in shapes.items():
        values = rng.random(shape, np.float32) * 2 - 1
        spread = np.sqrt(6 / np.prod(shape[1:] if shape[0] > 1 else shape[-1:])) if len(shape) > 1 else 0.1
        stored[name] = (values * spread + (name in factors)).astype(np.float32)
    del graph.initializer[:]
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in stored.items())
    graph.output.extend(
        helper.make_tensor_value_info(
            n.input[0], TensorProto.FLOAT, [None] * len(graph.output[0].type.tensor_type.shape.dim)
        )
        for n in graph.node
        if n.op_type == "Softmax"
    )
    model.ir_version = 4
    save(model, folder)


def at_size(source: Path, folder: Path, shape: list[int]) -> None:
    """Record a model of one input at a shape."""
    runner = onnx_reference.session(source)
    inputs = {runner.get_inputs()[0].name: np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)}
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    np.savez(folder / "outputs.npz", allow_pickle=False, **onnx_reference.run(runner, inputs))


class Draw:
    """A graph that grows by one random step at a time, from the value x."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.opset: int = self.one(7, 9, 11, 13, 17, 19, 21)
        self.shape = [
            self.upto(2),
            self.one(2, 3, 4, 6, 8),
            *(self.upto(8) + 2 for _ in range(self.one(0, 1, 2, 2, 2, 2, 2, 3))),
        ]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.x = self.input(self.shape)

    def one(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def upto(self, high: int, low: int = 1) -> int:
        return int(self.rng.integers(low, high + 1))

    def axis(self) -> int:
        return self.upto(len(self.shape) - 1, 0)

    def spatial(self, high: int, low: int = 1) -> list[int]:
        same = self.one(None, self.upto(high, low))
        return [self.upto(high, low) if same is None else same for _ in self.shape[2:]]

    def input(self, shape: Sequence[int]) -> str:
        self.inputs.append(helper.make_tensor_value_info(f"in{len(self.inputs)}", TensorProto.FLOAT, shape))
        return str(self.inputs[-1].name)

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def ints(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def weights(self, *shape: int, low: float = -1) -> str:
        return self.constant(self.rng.uniform(low, 1, shape))

    def op(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return str(self.one(*names))

    def listed(self, op: str, since: int, arguments: dict[str, Any], **attributes: Any) -> str:
        """Apply an operator whose lists were attributes before an opset, and inputs since."""
        if self.opset < since:
            return self.op(op, self.x, **arguments, **attributes)
        return self.op(op, self.x, *map(self.ints, arguments.values()), **attributes)

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "drawn", self.inputs, [], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        known = {v.name: v for v in model.graph.value_info}
        model.graph.output.extend(known[name] for name in outputs)
        del model.graph.value_info[:]
        return model


def padding(d: Draw, kernel: list[int]) -> dict[str, Any]:
    ends = [d.upto(k - 1, 0) for k in kernel * 2]
    return dict(
        d.one({}, {"pads": ends}, {"pads": ends[: len(kernel)] * 2}, {"auto_pad": d.one("SAME_UPPER", "SAME_LOWER")})
    )


def convolution(d: Draw) -> str:
    channels, kernel = d.shape[1], d.spatial(4)
    group = d.one(1, channels, 2 - channels % 2)
    each, stride, attributes = d.upto(3), d.spatial(3), padding(d, kernel)
    if "auto_pad" not in attributes:
        attributes["dilations"] = d.spatial(2)
    bias = d.one([], [d.weights(each * group)])
    if d.one(True, True, False):
        return d.op(
            "Conv",
            d.x,
            d.weights(each * group, channels // group, *kernel),
            *bias,
            group=group,
            strides=stride,
            **attributes,
        )
    attributes.pop("auto_pad", None)
    attributes["output_padding"] = [d.upto(s - 1, 0) for s in stride]
    return d.op(
        "ConvTranspose", d.x, d.weights(channels, each, *kernel), *bias, group=group, strides=stride, **attributes
    )


def pooling(d: Draw) -> str:
    op, kernel = (
        d.one("MaxPool", "AveragePool", "AveragePool", "LpPool"),
        [min(k, n) for k, n in zip(d.spatial(4), d.shape[2:])],
    )
    attributes, stride = padding(d, kernel), d.spatial(3)
    if "auto_pad" in attributes:
        stride = [min(s, k) for s, k in zip(stride, kernel)]
    elif op != "LpPool" and d.opset >= 10:
        attributes["ceil_mode"] = d.one(0, 1)
        if (op == "MaxPool" or d.opset >= 19) and all(2 * k <= n for k, n in zip(kernel, d.shape[2:])):
            attributes["dilations"] = d.spatial(d.one(1, 2))
    if op == "AveragePool":
        attributes["count_include_pad"] = d.one(0, 1)
    return d.op(op, d.x, kernel_shape=kernel, strides=stride, **attributes)


def activation(d: Draw) -> str:
    op = d.one(*"Relu Sigmoid Tanh Abs Neg Softplus Softsign Selu HardSwish Mish Identity Dropout".split())
    return d.op(op, d.x)


def tuned_activation(d: Draw) -> str:
    return d.op(d.one("LeakyRelu", "Elu", "Celu", "HardSigmoid", "ThresholdedRelu"), d.x, alpha=d.one(0.2, 1.5))


def composed_activation(d: Draw) -> str:
    gate = d.op("Sigmoid", d.x)
    op = d.one("Mul", "Exp", "Log", "Sqrt", "Reciprocal", "Pow", "Div")
    inputs = {"Mul": [d.x, gate], "Div": [d.x, gate], "Pow": [gate, d.constant(d.one(2, 0.5, -1.5))]}
    return d.op(op, *inputs.get(op, [gate]))


def clip(d: Draw) -> str:
    low, high = d.one(0.0, -0.3, 0.1), d.one(6.0, 1.0, 0.4)
    if d.opset < 11:
        return d.op("Clip", d.x, **d.one({"min": low}, {"max": high}, {"min": low, "max": high}))
    return d.op("Clip", d.x, d.one("", d.constant(low)), d.one("", d.constant(high)))


def arithmetic(d: Draw) -> str:
    op = d.one("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "PRelu", "Sum", "Mean")
    shape = [d.one(n, 1) if n > 1 or op == "PRelu" else d.one(1, 3) for n in d.shape[d.one(0, d.axis()) :]]
    if op == "Div":
        return d.op(op, d.x, d.weights(*shape, low=0.3))
    other = d.weights(*shape) if d.one(True, False) else d.input(shape)
    return d.op(op, *([d.x, other] if op == "PRelu" else d.one([d.x, other], [other, d.x])))


def scale_and_shift(d: Draw) -> str:
    shape = [d.shape[1]] + [1] * len(d.shape[2:])
    return d.op("Add", d.op("Mul", d.x, d.weights(*shape)), d.weights(*shape))


def excite(d: Draw) -> str:
    return d.op("Mul", d.x, d.op("Sigmoid", d.op(d.one("GlobalAveragePool", "GlobalMaxPool"), d.x)))


def normalization(d: Draw) -> str:
    op, channels = d.one("BatchNormalization", "InstanceNormalization", "LayerNormalization", "LRN"), d.shape[1]
    if op == "LRN":
        return d.op(op, d.x, size=d.one(1, 3, 5), alpha=d.one(1.0, 0.3), beta=0.6, bias=d.one(1.0, 2.0))
    if op == "LayerNormalization":
        axis = d.axis()
        return d.op(op, d.x, d.weights(*d.shape[axis:]), d.weights(*d.shape[axis:]), axis=axis, epsilon=0.1)
    count = 4 if op == "BatchNormalization" else 2
    return d.op(op, d.x, *(d.weights(channels, low=0.2) for _ in range(count)), epsilon=d.one(0.001, 0.1))


def dense(d: Draw) -> str:
    outputs, size = d.upto(5), int(np.prod(d.shape[1:]))
    if d.one(True, False):
        turn, bias = d.one(0, 1), d.weights(*d.one([outputs], [1], [d.shape[0], outputs]))
        matrix = d.weights(*([outputs, size] if turn else [size, outputs]))
        return d.op(
            "Gemm",
            d.op("Flatten", d.x),
            matrix,
            bias,
            transB=turn,
            alpha=d.one(1.0, 1.0, 0.5),
            beta=d.one(1.0, 1.0, 2.0),
        )
    if d.one(True, False):
        return d.op("MatMul", d.weights(outputs, d.shape[-2]), d.x)
    return d.op("Add", d.op("MatMul", d.x, d.weights(d.shape[-1], outputs)), d.weights(outputs))


def softmax(d: Draw) -> str:
    return d.op(d.one("Softmax", "LogSoftmax"), d.x, axis=d.axis())


def reduction(d: Draw) -> str:
    op = "Reduce" + d.one("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    axes = d.one(list(range(d.axis(), len(d.shape))), sorted({d.axis(), d.axis()}))
    return d.listed(op, 13 if op == "ReduceSum" else 18, {"axes": axes}, keepdims=d.one(0, 1))


def joining(d: Draw) -> str:
    return d.op("Concat", d.x, d.one(d.x, d.op("Tanh", d.x), d.weights(*d.shape)), axis=d.axis())


def cutting(d: Draw) -> str:
    axis = d.axis()
    size = d.shape[axis]
    cut = d.upto(size - 1, 0)
    if cut and d.one(True, False):
        return d.listed("Split", 13, {"split": [cut, size - cut]}, axis=axis, outputs=2)
    if d.one(True, False, False):
        return d.op("Gather", d.x, d.ints(d.rng.integers(-size, size, d.one((), (4,)))), axis=axis)
    step = d.one(1, 1, 2, 3, -1, -2) if d.opset >= 10 else 1
    arguments = {"starts": [cut], "ends": [d.upto(size + 1, cut + 1) if step > 0 else -100], "axes": [axis]}
    return d.listed("Slice", 10, arguments | ({"steps": [step]} if step != 1 else {}))


def pad(d: Draw) -> str:
    mode = d.one("constant", "constant", "reflect", "edge")
    first = d.one(0, 2, 2) if mode == "constant" else 2
    pads = [d.upto(min(2, n - 1), 0) * (i >= first) for _ in range(2) for i, n in enumerate(d.shape)]
    value = d.one(0.0, 0.0, 1.5)
    if d.opset < 11:
        return d.op("Pad", d.x, mode=mode, pads=pads, value=value)
    return d.op("Pad", d.x, d.ints(pads), d.constant(value), mode=mode)


def resize(d: Draw) -> str:
    scales = d.constant([1, 1, *d.one(d.spatial(3), d.spatial(3), [1.5] * len(d.shape[2:]))])
    mode = d.one("nearest", "nearest", "linear")
    if d.opset < 11:
        return d.op("Upsample", d.x, scales, mode=mode)
    transformation = d.one("asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel")
    rounding = d.one("floor", "round_prefer_floor")
    return d.op(
        "Resize",
        d.x,
        d.constant([]),
        scales,
        mode=mode,
        coordinate_transformation_mode=transformation,
        nearest_mode=rounding,
    )


def shuffle(d: Draw) -> str:
    batch, channels, *rest = d.shape
    groups = d.one(*(g for g in range(1, channels + 1) if channels % g == 0))
    grouped = d.op("Reshape", d.x, d.ints([batch, groups, -1, *rest]))
    return d.op("Reshape", d.op("Transpose", grouped, perm=[0, 2, 1, *range(3, 3 + len(rest))]), d.ints(d.shape))


def rearranging(d: Draw) -> str:
    op = d.one("DepthToSpace", "SpaceToDepth", "Tile", "Flatten", "Unsqueeze", "Transpose")
    if op == "DepthToSpace":
        return d.op(op, d.x, blocksize=2, **({"mode": d.one("DCR", "CRD")} if d.opset >= 11 else {}))
    if op == "Tile":
        return d.op(op, d.x, d.ints([d.upto(2) for _ in d.shape]))
    if op == "Unsqueeze":
        return d.listed(op, 13, {"axes": [d.axis()]})
    order = [int(axis) for axis in d.rng.permutation(len(d.shape))]
    attributes: dict[str, Any] = {
        "SpaceToDepth": {"blocksize": 2},
        "Flatten": {"axis": d.axis()},
        "Transpose": {"perm": order},
    }
    return d.op(op, d.x, **attributes[op])


STEPS: list[Callable[[Draw], str]] = [
    *[convolution, pooling, pooling, arithmetic] * 2,
    *[activation, tuned_activation, composed_activation, clip, scale_and_shift, excite, normalization, dense, softmax],
    *[reduction, joining, cutting, pad, resize, shuffle, rearranging],
]


def references_disagree(model: onnx.ModelProto, folder: Path) -> bool:
    """ONNX Runtime departs from onnx's reference in which padding an average counts, so there both must agree."""
    if not any(a.name == "count_include_pad" and a.i for node in model.graph.node for a in node.attribute):
        return False
    names = [output.name for output in model.graph.output]
    results: Any = ReferenceEvaluator(model).run(names, dict(np.load(folder / "inputs.npz")))
    return onnx_reference.mismatch(dict(zip(names, results)), dict(np.load(folder / "outputs.npz")), 1e-3) is not None


def draw(seed: int, folder: Path) -> bool:
    """Save a graph of a few steps, unless one of them does not fit its opset or its input."""
    d = Draw(seed)
    results = []
    try:
        for _ in range(d.upto(3)):
            d.x = d.one(*STEPS)(d)
            results.append(d.x)
            d.shape = [dim.dim_value for dim in d.model([d.x]).graph.output[0].type.tensor_type.shape.dim]
        model = d.model(sorted({d.x, d.one(*results)}))
        onnx.checker.check_model(model)
        save(model, folder)
        if references_disagree(model, folder):
            return False
    except Exception:  # noqa: BLE001 (onnx and ONNX Runtime refuse with many types)
        return False
    declared = {o.name: tuple(dim.dim_value for dim in o.type.tensor_type.shape.dim) for o in model.graph.output}
    outputs = np.load(folder / "outputs.npz")
    return all(v.size > 0 and v.shape == declared[name] and np.abs(v).max() < 1e6 for name, v in outputs.items())
