#!/usr/bin/env python3
"""Record what ONNX Runtime computes for single nodes with random attributes and inputs.

    operator_cases.py OUT.gz ROUNDS

onnx's node tests try each attribute once, on tiny square tensors. These cases combine attributes,
on tensors whose dimensions differ. The file is gzipped models, each after its length as a varint.
A model's inputs are initializers, and so is what output `y0` must be: `want/y0`.
"""

import gzip
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
import onnxruntime as ort
from google.protobuf.internal.encoder import _VarintBytes
from onnx import helper, numpy_helper

Array: TypeAlias = np.ndarray
T = TypeVar("T")

TOTAL = (
    "Abs Ceil Floor Round Exp Log Sqrt Reciprocal Neg IsNaN IsInf Tanh Sigmoid Acos Acosh Asin Asinh Atan "
    "Atanh Cosh Sinh"
)
# Runtimes differ on what these give for NaN and infinity.
FINITE = (
    "Relu LeakyRelu Elu Selu Celu Softplus Softsign HardSigmoid HardSwish Mish Gelu Erf Sign Cos Sin Tan "
    "Shrink ThresholdedRelu"
)


@dataclass
class Case:
    op: str
    inputs: Sequence[Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)  # those that are None are left out
    opset: int = 21
    outputs: int = 1
    domain: str = ""


class Draw:
    """Random values. Sizes are small, unless `big` asks for some that span tiles, blocks and cores."""

    def __init__(self, seed: int, big: bool) -> None:
        self.rng, self.big = np.random.default_rng(seed), big

    def number(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def numbers(self, count: int, low: int, high: int) -> list[int]:
        return [self.number(low, high) for _ in range(count)]

    def one(self, *choices: T) -> T:
        return choices[self.number(0, len(choices) - 1)]

    def shape(self, rank: int, low: int = 1) -> list[int]:
        return self.numbers(rank, low, low + (int(100_000 ** (1 / max(rank, 2))) if self.big else 3))

    def floats(self, *shape: int, dtype: type = np.float32) -> Array:
        return (self.rng.integers(-127, 128, shape) / 64).astype(dtype)

    def uniform(self, low: float, high: float, *shape: int) -> Array:
        return np.asarray(self.rng.uniform(low, high, shape), np.float32)

    def integers(self, low: int, high: int, *shape: int, dtype: type = np.int64) -> Array:
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype)

    def data(self, *shape: int, dtype: type | None = None) -> Array:
        dtype = dtype or self.one(np.float32, np.float32, np.float64, np.float16, np.int32, np.int64)
        return (
            self.floats(*shape, dtype=dtype)
            if np.issubdtype(dtype, np.floating)
            else self.integers(-9, 9, *shape, dtype=dtype)
        )

    def broadcast(self, shape: list[int]) -> list[int]:
        return [self.one(1, size, size) for size in shape[self.one(0, self.number(0, len(shape))) :]]

    def axes(self, rank: int, low: int = 1) -> list[int]:
        return [int(axis) - self.one(0, rank) for axis in self.rng.permutation(rank)[: self.number(low, rank)]]

    def window(self, rank: int, dilates: bool = True) -> dict[str, Any]:
        kernel = self.numbers(rank, 1, 3)
        padding = self.one("NOTSET", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
        explicit = padding == "NOTSET"
        return {
            "kernel_shape": kernel,
            "auto_pad": padding,
            "strides": self.numbers(rank, 1, 3 if explicit else min(kernel)),
            "dilations": self.numbers(rank, 1, 2) if dilates and explicit else None,
            "pads": [self.number(0, size - 1) for size in kernel * 2] if explicit else None,
        }

    def image(self, channels: int, rank: int) -> list[int]:
        return [self.number(1, 2), channels, *self.numbers(rank, 5, int(3000 ** (1 / rank)) if self.big else 6)]

    def channels(self) -> int:
        return self.one(1, self.number(1, 40 if self.big else 2), self.number(1, 40 if self.big else 3))


def longs(values: Any) -> Array:
    return np.array(values, np.int64)


def convolution(d: Draw) -> Case:
    rank, group, taken, given = d.one(1, 2, 2, 3), d.one(1, 1, 2, 3), d.channels(), d.channels()
    attributes = d.window(rank) | {"group": group}
    x, bias = d.floats(*d.image(group * taken, rank)), d.one(None, d.floats(group * given))
    if d.one(True, False):
        return Case("Conv", [x, d.floats(group * given, taken, *attributes["kernel_shape"]), bias], attributes)
    if attributes["pads"]:
        attributes["output_padding"] = [d.number(0, stride - 1) for stride in attributes["strides"]]
    return Case("ConvTranspose", [x, d.floats(group * taken, given, *attributes["kernel_shape"]), bias], attributes)


def pooling(d: Draw) -> Case:
    rank, op = d.one(1, 2, 2, 3), d.one("MaxPool", "AveragePool", "LpPool")
    attributes = d.window(rank)
    attributes["ceil_mode"] = d.number(0, 1) if attributes["pads"] else None
    attributes[{"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[op]] = d.number(0, 1) + (
        op == "LpPool"
    )
    if attributes.get("count_include_pad"):  # ONNX Runtime then takes one side's pad for another's
        attributes |= {"auto_pad": "NOTSET", "pads": [min(attributes["kernel_shape"]) - 1] * 2 * rank}
    return Case(op, [d.floats(*d.image(d.channels(), rank))], attributes, 22, d.number(1, 1 + (op == "MaxPool")))


def resize(d: Draw) -> Case:
    x, mode = d.floats(*d.image(2, 2)), d.one("nearest", "linear", "cubic")
    scales = np.array([1, 1, *(d.one(0.5, 0.6, 1, 1.5, 2, 2.3, 3) for _ in range(2))], np.float32)
    if mode != "cubic" and d.number(0, 3) == 0:
        return Case(*d.one(("Resize", [x, scales], {"mode": mode}, 10), ("Upsample", [x, scales], {"mode": mode}, 9)))
    # The symmetric mode puts nearest neighbours on boundaries, where rounding errors decide.
    symmetric = "half_pixel" if mode == "nearest" else "half_pixel_symmetric"
    coordinates = d.one(
        "half_pixel", symmetric, "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"
    )
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": coordinates,
        "nearest_mode": d.one("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "cubic_coeff_a": d.one(-0.5, -0.75),
        "exclude_outside": d.number(0, 1) if mode == "cubic" else None,
        "antialias": d.number(0, 1) if mode != "nearest" and coordinates != "tf_crop_and_resize" else None,
        "extrapolation_value": 7.0,
    }
    # With scales, ONNX Runtime departs from the standard in the two modes that use the output's length.
    if coordinates not in ("align_corners", "tf_crop_and_resize") and d.one(True, False):
        return Case("Resize", [x, None, scales], attributes)
    region = np.array([0, 0, *d.uniform(-0.2, 0.4, 2), 1, 1, *d.uniform(0.6, 1.2, 2)], np.float32)
    sizes = [size + d.one(-4, -2, 1, 3, size) for size in x.shape[2:]]
    return Case(
        "Resize",
        [x, region if coordinates == "tf_crop_and_resize" else None, None, longs([*x.shape[:2], *sizes])],
        attributes,
    )


def recurrent(d: Draw) -> Case:
    op, gates, functions = d.one(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction, (steps, batch), features, size = (
        d.one("forward", "reverse", "bidirectional"),
        d.numbers(2, 1, 4),
        d.channels(),
        d.channels(),
    )
    sides = 1 + (direction == "bidirectional")
    inputs = [
        d.floats(steps, batch, features),
        d.floats(sides, gates * size, features) / features,
        d.floats(sides, gates * size, size) / size,
        d.one(None, d.floats(sides, 2 * gates * size)),
        d.one(None, d.integers(1, steps, batch, dtype=np.int32)),
        d.one(None, d.floats(sides, batch, size)),
    ]
    attributes = {"direction": direction, "hidden_size": size, "clip": d.one(None, 0.7)}
    attributes["activations"] = d.one(
        None, [d.one("Sigmoid", "Tanh", "Relu", "Softsign") for _ in range(sides * functions)]
    )
    if op == "GRU":
        attributes["linear_before_reset"] = d.number(0, 1)
    if op == "LSTM":
        attributes["input_forget"] = d.number(0, 1)
        inputs += [d.one(None, d.floats(sides, batch, size)), d.one(None, d.floats(sides, 3 * size))]
    return Case(op, inputs, attributes, outputs=2 + (op == "LSTM"))


def product(d: Draw) -> Case:
    (m, n, k), dtype, batch = (
        d.shape(3),
        d.one(np.float32, np.float32, np.float64, np.int64),
        d.numbers(d.number(0, 2), 1, 3),
    )
    if d.one(True, False):
        a, b = d.one([k], [*d.broadcast(batch), m, k], [m, k]), d.one([k], [*d.broadcast(batch), k, n], [*batch, k, n])
        return Case("MatMul", [d.data(*a, dtype=dtype), d.data(*b, dtype=dtype)])
    flip_a, flip_b = d.numbers(2, 0, 1)
    inputs = [
        d.floats(*[m, k][:: 1 - 2 * flip_a]),
        d.floats(*[k, n][:: 1 - 2 * flip_b]),
        d.one(None, d.floats(*d.broadcast([m, n]))),
    ]
    return Case(
        "Gemm", inputs, {"transA": flip_a, "transB": flip_b, "alpha": d.one(None, 0.5), "beta": d.one(None, -2.0)}
    )


def einsum(d: Draw) -> Case:
    equation = d.one(
        "bhqd,bhkd->bhqk",
        "ij,jk,kl->li",
        "...ij,...jk",
        "iij->ji",
        "ab,cb",
        "bi,bj->b",
        "aB,Bc",
        "i...->...",
        "a,b->ba",
    )
    sizes = {letter: d.number(1, 4) for letter in sorted(set(equation))}
    return Case(
        "Einsum",
        [d.floats(*(sizes[x] for x in term.replace("...", ".."))) for term in equation.split("->")[0].split(",")],
        {"equation": equation},
    )


def binary(d: Draw) -> Case:
    op, shape = (
        d.one("Add", "Sub", "Mul", "Div", "Max", "Min", "Less", "Equal", "Mod", "Where", "PRelu"),
        d.shape(d.number(0, 4)),
    )
    a = d.data(*(shape if op == "PRelu" else d.broadcast(shape)))
    b = d.data(*d.broadcast(shape), dtype=a.dtype.type)
    b = np.where(b == 0, np.ones_like(b), b)
    if op == "Where":
        return Case(op, [d.integers(0, 1, *d.broadcast(shape), dtype=bool), a, b])
    return Case(op, [a, b], {"fmod": d.one(1, int(a.dtype.kind == "f")) if op == "Mod" else None})


def unary(d: Draw) -> Iterator[Case]:
    x = np.append(d.floats(9) * 3, np.array([0, 0.5, np.nan, np.inf, -np.inf], np.float32))
    for op in TOTAL.split():
        yield Case(op, [x])
    for op in FINITE.split():
        yield Case(op, [x[:-3]])
    yield Case("Swish", [x[:-3]], {"alpha": 0.5}, 24)
    yield Case("Gelu", [x[:-3]], {"approximate": "tanh"})
    yield Case("Clip", [x[:-3]], {"min": -1.0, "max": 2.0}, 9)
    yield Case("Clip", [x[:-3], None, d.floats()])


def cast(d: Draw) -> Case:
    types = [
        np.float32,
        np.float64,
        np.float16,
        np.int8,
        np.uint8,
        np.int16,
        np.uint16,
        np.int32,
        np.uint32,
        np.int64,
        np.uint64,
        np.bool_,
    ]
    x: np.ndarray = (np.abs(d.floats(*d.shape(2))) * 50).astype(d.one(*types))
    if x.dtype.kind == "i":
        x = x * x * -x
    return Case("Cast", [x], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(d.one(*types)))})


def reduction(d: Draw) -> Case:
    op = d.one("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    x = d.data(
        *d.shape(d.number(1, 4)), dtype=d.one(np.float32, np.float64, np.float32 if op == "LogSumExp" else np.int64)
    )
    axes, keep = d.one(None, d.axes(x.ndim), d.axes(x.ndim)), d.number(0, 1)
    if d.one(True, False):
        return Case("Reduce" + op, [x], {"axes": axes, "keepdims": keep}, 12)
    return Case("Reduce" + op, [x, None if axes is None else longs(axes)], {"keepdims": keep})


def along_axis(d: Draw) -> Iterator[Case]:
    x = d.floats(*d.shape(d.number(2, 4)))
    axis = {"axis": d.number(-x.ndim, x.ndim - 1)}
    tail = x.shape[axis["axis"] :]
    yield from (
        *(Case(op, [x], axis, d.one(11, 13)) for op in ("Softmax", "LogSoftmax", "Hardmax")),
        *(Case(op, [np.sign(x)], axis | {"select_last_index": d.number(0, 1)}) for op in ("ArgMax", "ArgMin")),
        Case("TopK", [x, longs([d.number(1, tail[0])])], axis | {"largest": d.number(0, 1)}, outputs=2),
        Case("CumSum", [x, longs(axis["axis"])], {"exclusive": d.number(0, 1), "reverse": d.number(0, 1)}),
        Case("LpNormalization", [x], axis | {"p": d.number(1, 2)}),
        Case(
            "LayerNormalization",
            [x, d.floats(*tail), d.one(None, d.floats(*tail))],
            axis | {"epsilon": 0.01},
            outputs=3,
        ),
        Case("RMSNormalization", [x, d.floats(*tail)], axis, 23),
        Case("Unique", [np.sign(x)], d.one(axis, {}) | {"sorted": d.number(0, 1)}, outputs=4),
        Case("Compress", [x, d.integers(0, 1, tail[0], dtype=bool)], axis),
    )


def by_channel(d: Draw) -> Iterator[Case]:
    channels = 2 * d.channels()
    x, (a, b, c, e) = d.floats(*d.image(channels, 2)), np.abs(d.floats(4, channels)) + np.float32(0.1)
    yield from (
        Case("BatchNormalization", [x, a, b, c, e], {"epsilon": 0.01}, d.one(7, 9, 15)),
        Case("InstanceNormalization", [x, a, b]),
        Case("GroupNormalization", [x, a, b], {"num_groups": 2}),
        Case("MeanVarianceNormalization", [x], {"axes": d.one([0, 2, 3], [2, 3], [1, 2, 3])}, 9),
        Case("LRN", [x], {"size": d.one(1, 3, 5), "alpha": 0.3, "beta": d.one(0.75, 0.6), "bias": 2.0}),
        *(Case(op, [x]) for op in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")),
    )


def movement(d: Draw) -> Iterator[Case]:
    x = d.data(*d.shape(d.number(2, 4), 2))
    rank, axes, axis = x.ndim, d.axes(x.ndim), d.number(-x.ndim, x.ndim - 1)
    starts, ends = (longs([d.one(-(2**62), 2**62, *d.numbers(4, -5, 5)) for _ in axes]) for _ in range(2))
    mode = d.one("constant", "edge", "reflect", "wrap")
    yield from (
        Case("Transpose", [x], {"perm": d.one(None, [int(i) for i in d.rng.permutation(rank)])}),
        Case("Slice", [x, starts, ends, longs(axes), longs([d.one(-2, -1, 1, 1, 3) for _ in axes])]),
        Case(
            "Pad",
            [x, d.integers(-(mode == "constant"), 1, 2 * len(axes)), d.data(dtype=x.dtype.type), longs(axes)],
            {"mode": mode},
        ),
        Case("Pad", [x.astype(np.float32)], {"pads": d.numbers(2 * rank, 0, 1), "value": 1.5}, 9),
        Case("Tile", [x, d.integers(1, 2, rank)]),
        Case("Expand", [x[:1], longs([2, 3, *[1] * (rank - 1)])]),
        Case("Concat", [x, np.take(x, [1], axis), np.take(x, [], axis)], {"axis": axis}),
        Case("Split", [x, longs([1, 0, x.shape[axis] - 1])], {"axis": axis}, outputs=3),
        Case("Trilu", [x, longs(d.number(-3, 3))], {"upper": d.number(0, 1)}),
        Case("DepthToSpace", [d.floats(2, 8, 1, 3)], {"blocksize": 2, "mode": d.one("DCR", "CRD")}),
        Case("SpaceToDepth", [d.floats(1, 3, 4, 6)], {"blocksize": 2}),
    )


def indexing(d: Draw) -> Iterator[Case]:
    x = d.floats(*d.shape(d.number(2, 4), 2))
    axis, depth = d.number(-x.ndim, x.ndim - 1), d.number(1, x.ndim - 1)
    inner = d.integers(-x.shape[axis], x.shape[axis] - 1, *(d.number(1, size) for size in x.shape))
    combine = {"reduction": d.one("add", "max", "min")}
    yield from (
        Case("Gather", [x, d.integers(-2, 1, *d.numbers(d.number(0, 2), 1, 3))], {"axis": axis}),
        Case("GatherElements", [x, inner], {"axis": axis}),
        Case("ScatterElements", [x, inner, d.floats(*inner.shape)], combine | {"axis": axis}),
        Case("GatherND", [x, d.integers(-2, 1, x.shape[0], 3, depth)], {"batch_dims": d.number(0, 1)}),
        Case("ScatterND", [x, d.integers(0, 1, 3, depth), d.floats(3, *x.shape[depth:])], combine),
        Case("OneHot", [d.integers(-4, 4, 2, 5), longs(3), d.floats(2)], {"axis": d.number(-3, 2)}),
        Case("NonZero", [x > 0]),
        Case("ReverseSequence", [x, d.integers(1, x.shape[0], x.shape[1])]),
    )


def detection(d: Draw) -> Iterator[Case]:
    x, count = d.floats(2, 2, 6, 7), 300 if d.big else 12
    corners = d.uniform(-2, 8, 3, 2)
    regions, images = np.hstack([corners, corners + d.uniform(0, 9, 3, 2)]), d.integers(0, 1, 3)
    align = {
        "output_height": 2,
        "output_width": 3,
        "spatial_scale": 0.5,
        "sampling_ratio": d.number(0, 2),
        "mode": d.one("avg", "max"),
    }
    limits = [longs([d.number(0, count)]), d.uniform(0, 1, 1), d.one(None, d.uniform(0, 1, 1))]
    grid = {
        "mode": d.one("nearest", "linear", "cubic"),
        "padding_mode": d.one("zeros", "border", "reflection"),
        "align_corners": d.number(0, 1),
    }
    yield from (
        Case("RoiAlign", [x, regions, images], align, d.one(10, 16)),
        Case(
            "MaxRoiPool",
            [x, np.hstack([images[:, None].astype(np.float32), regions])],
            {"pooled_shape": [2, 3], "spatial_scale": 0.5},
        ),
        Case(
            "NonMaxSuppression",
            [d.uniform(0, 1, 2, count, 4), d.uniform(0, 1, 2, 3, count), *limits],
            {"center_point_box": d.number(0, 1)},
        ),
        Case("GridSample", [x, d.uniform(-1.6, 1.6, 2, 3, 4, 2)], grid, 20),
        Case("MaxUnpool", [x[:, :, :1, :1], longs([0, 7, 17, 20]).reshape(2, 2, 1, 1)], {"kernel_shape": [3, 2]}),
    )


def quantized(d: Draw) -> Iterator[Case]:
    (m, n, k), window, filters, channels = d.shape(3), d.window(2), d.channels(), d.channels()

    def octets(*shape: int) -> Array:
        return d.integers(0, 255, *shape, dtype=np.uint8)

    def scale(*shape: int) -> Array:
        return np.asarray(2.0 ** d.integers(-7, -4, *shape), np.float32)

    image, weights, one = (
        octets(*d.image(channels, 2)),
        octets(filters, channels, *window["kernel_shape"]),
        np.array(1, np.float32),
    )
    bias = d.integers(-999, 999, filters, dtype=np.int32)
    yield from (
        Case(
            "QuantizeLinear",
            [d.floats(m, n, k) * 4, scale(n), d.integers(0, 99, n, dtype=d.one(np.int8, np.uint8, np.int16))],
        ),
        Case("DequantizeLinear", [octets(m, n, k), scale(k), octets(k)], {"axis": -1}),
        Case("DynamicQuantizeLinear", [d.uniform(-1, 2, m, n)], outputs=3),
        Case("MatMulInteger", [octets(2, m, k), octets(k, n), octets(), d.one(octets(), octets(n))]),
        Case("QLinearMatMul", [octets(m, k), scale(), octets(), octets(k, n), scale(), octets(), one, octets()]),
        Case("ConvInteger", [image, weights, octets(), octets()], window),
        Case("QLinearConv", [image, scale(), octets(), weights, scale(filters), octets(), one, octets(), bias], window),
    )


def transformer(d: Draw) -> Iterator[Case]:
    batch, groups, share, length, past, size = 2, d.number(1, 2), d.number(1, 2), d.number(1, 3), d.number(1, 2), 4
    q, k, v = (
        d.floats(batch, groups * share, length, size),
        d.floats(batch, groups, length, size),
        d.floats(batch, groups, length, 3),
    )
    cache = [d.floats(length, past + length), d.floats(batch, groups, past, size), d.floats(batch, groups, past, 3)]
    heads = {"q_num_heads": groups * share, "kv_num_heads": groups, "scale": d.one(None, 0.3)}
    rotary = {"interleaved": d.number(0, 1), "rotary_embedding_dim": d.one(2, 4)}
    angles = [d.floats(5, rotary["rotary_embedding_dim"] // 2) for _ in range(2)]
    yield from (
        Case("Attention", [q, k, v, *cache], {"qk_matmul_output_mode": d.one(0, 3)}, 23, 4),
        Case("Attention", [x.reshape(batch, length, -1) for x in (q, k, v)], heads | {"is_causal": d.number(0, 1)}, 23),
        Case("RotaryEmbedding", [q, *angles, d.integers(0, 4, batch, length)], rotary, 23),
    )


def signal(d: Draw) -> Iterator[Case]:
    size = d.number(3, 9)
    yield from (
        Case("DFT", [d.floats(2, size, 3, 2), None, longs(d.one(1, -2))], {"inverse": d.number(0, 1)}, 20),
        Case("DFT", [d.floats(2, size, 1), longs(d.number(3, 9))], {"onesided": 1}, 17),
        Case("STFT", [d.floats(2, 14, 1), longs(3), d.floats(size)], {"onesided": d.number(0, 1)}),
        *(Case(op + "Window", [longs(size)], {"periodic": d.number(0, 1)}) for op in ("Hann", "Hamming", "Blackman")),
    )


def others(d: Draw) -> Iterator[Case]:
    x, y, positive = d.floats(2, 3, 4), d.floats(3, 1), d.uniform(0.5, 2, 2, 3)
    bits, truths = [d.integers(0, 255, 2, 3, dtype=np.uint8), d.integers(0, 7, 3, dtype=np.uint8)], [x > 0, y > 0]
    loss = {"reduction": d.one("none", "sum", "mean"), "ignore_index": 3}
    yield from (
        *(
            Case(op, bits)
            for op in (
                "BitwiseAnd",
                "BitwiseOr",
                "BitwiseXor",
                "Add",
                "Mul",
                "Greater",
                "GreaterOrEqual",
                "LessOrEqual",
            )
        ),
        *(Case(op, truths) for op in ("And", "Or", "Xor")),
        *(Case(op, [x, y, x]) for op in ("Sum", "Mean")),
        *(Case(op, [x]) for op in ("Size", "Flatten", "Identity")),
        *(Case(op, [positive, longs([1])]) for op in ("ReduceProd", "ReduceLogSum", "Unsqueeze")),
        *(
            Case(op, [x, d.integers(0, 2, 2, 4), positive[0]], loss)
            for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
        ),
        Case("Not", truths[:1]),
        Case("BitwiseNot", bits[:1]),
        Case("BitShift", bits, {"direction": d.one("LEFT", "RIGHT")}),
        Case("Pow", [positive, d.one(y[:, 0], longs([2, 3, -1]))]),
        Case("CastLike", [x * 9, longs([])]),
        Case("Shape", [x], {"start": d.number(-4, 4), "end": d.number(-4, 4)}),
        Case("Reshape", [x, longs([0, -1, 2])]),
        Case("Squeeze", [y]),
        Case("Dropout", [x], outputs=2),
        Case("Range", [d.floats(), np.array(3, np.float32), np.array(0.25, np.float32)]),
        Case("Range", [d.integers(-3, 9), longs(-2), longs(-3)]),
        Case("ConstantOfShape", [longs([2, 3])], {"value": numpy_helper.from_array(d.data(1))}),
        Case("EyeLike", [x[0]], {"k": d.number(-4, 4)}),
        Case("Det", [d.floats(2, 3, 3) + 4 * np.eye(3, dtype=np.float32)]),
        Case("CenterCropPad", [x, d.integers(1, 7, 3)]),
        Case("Col2Im", [d.floats(1, 12, 6), longs([4, 5]), longs([2, 3])], {"strides": [1, 2]}),
        Case("AffineGrid", [d.floats(2, 2, 3), longs([2, 1, 3, 4])], {"align_corners": d.number(0, 1)}),
        Case("Scatter", [x[0], longs([[1, 0, 2, 2]]), x[1, :1]], opset=10),
    )


def forest(d: Draw, features: int, columns: int, prefix: str, low: float) -> dict[str, Any]:
    """The attributes of three trees of seven nodes, whose leaves have a weight for each column."""
    nodes = [(tree, node) for tree in range(3) for node in range(7)]
    leaves = [(tree, node, column) for tree, node in nodes if node > 2 for column in range(columns)]
    tests = [f"BRANCH_{test}" for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
    return {
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [node for _, node in nodes],
        "nodes_modes": ["LEAF" if node > 2 else d.one(*tests) for _, node in nodes],
        "nodes_featureids": d.numbers(len(nodes), 0, features - 1),
        "nodes_values": [float(value) for value in d.numbers(len(nodes), -1, 1)],
        "nodes_truenodeids": [0 if node > 2 else 2 * node + 1 for _, node in nodes],
        "nodes_falsenodeids": [0 if node > 2 else 2 * node + 2 for _, node in nodes],
        "nodes_missing_value_tracks_true": d.one(None, d.numbers(len(nodes), 0, 1)),
        f"{prefix}_treeids": [leaf[0] for leaf in leaves],
        f"{prefix}_nodeids": [leaf[1] for leaf in leaves],
        f"{prefix}_ids": [leaf[2] for leaf in leaves],
        f"{prefix}_weights": d.uniform(low, 1 / 3, len(leaves)).tolist(),
    }


def classical(d: Draw) -> Iterator[Case]:
    def case(op: str, *inputs: Array, **attributes: object) -> Case:
        return Case(op, inputs, attributes, 1, 2 if op.endswith("Classifier") else 1, "ai.onnx.ml")

    def some(count: int) -> list[float]:
        return [float(value) for value in d.uniform(-1, 1, count)]

    x, gappy = d.floats(6, 4), d.integers(-1, 2, 6, 4, dtype=np.float32)
    gappy[gappy == 2] = np.nan
    for post in "NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO":
        labels: dict[str, Any] = d.one({"classlabels_int64s": [7, 3, 5]}, {"classlabels_strings": ["a", "b", "c"]})
        trees = forest(d, 4, 3, "class", -1) | labels
        yield case("TreeEnsembleClassifier", gappy, post_transform=post, base_values=d.one(None, some(3)), **trees)
        linear = {"coefficients": some(12), "intercepts": some(3), "post_transform": post}
        yield case("LinearClassifier", x, classlabels_ints=[7, 3, 5], **linear)
        yield case("LinearRegressor", x, targets=3, **linear)
    for low, post in (0, "NONE"), (-0.3, "NONE"), (-0.3, "LOGISTIC"):
        trees = forest(d, 4, 1, "class", low) | {"post_transform": post, "base_values": d.one(None, [0.1])}
        yield case("TreeEnsembleClassifier", gappy, classlabels_int64s=[0, 1], **trees)
    for how in "SUM", "AVERAGE", "MIN", "MAX":
        targets = d.number(1, 2)
        trees = forest(d, 4, targets, "target", -1) | {"base_values": d.one(None, some(targets))}
        yield case("TreeEnsembleRegressor", gappy, n_targets=targets, aggregate_function=how, **trees)
    for norm in "MAX", "L1", "L2":
        yield case("Normalizer", np.vstack([x, 0 * x[:1]]), norm=norm)
    count = d.one(1, 4)
    yield case("Scaler", d.data(3, 4, dtype=d.one(np.float32, np.int64)), offset=some(count), scale=some(count))
    yield case("Imputer", gappy, imputed_value_floats=some(count), replaced_value_float=d.one(np.nan, 1.0))
    yield case("Binarizer", x, threshold=0.25)
    yield case("ArrayFeatureExtractor", d.one(x, x[0]), d.integers(0, 3, 3, 1))


def fused(d: Draw) -> Iterator[Case]:
    for activation, values in ("Relu", None), ("LeakyRelu", [0.1]), ("Clip", [0.0, 2.0]), ("HardSigmoid", [0.3, 0.4]):
        inputs = [d.floats(1, 2, 4, 3), d.floats(3, 2, 3, 3), d.floats(3), d.floats(1, 3, 4, 3)][: d.number(2, 4)]
        attributes = {"activation": activation, "activation_params": values, "pads": [1] * 4}
        yield Case("FusedConv", inputs, attributes, 1, domain="com.microsoft")


def qlinear(d: Draw) -> Iterator[Case]:
    def grid() -> list[Array]:
        return [d.uniform(0.02, 0.05), d.integers(100, 150, dtype=np.uint8)]

    def operand(*shape: int) -> list[Array]:
        return [d.integers(0, 255, *shape, dtype=np.uint8), *grid()]

    def case(op: str, inputs: Sequence[Array], **attributes: object) -> Case:
        return Case(op, inputs, attributes, 1, domain="com.microsoft")

    x = operand(1, 2, 3, 3)
    for op in "QLinearAdd", "QLinearMul":
        yield case(op, x + operand(2, 1, 1) + grid())
    yield case("QLinearSigmoid", x + grid())
    yield case("QLinearLeakyRelu", x + grid(), alpha=0.2)
    yield case(
        "QLinearSoftmax", [*x, np.array(1 / 256, np.float32), np.array(0, np.uint8)], axis=1, opset=d.one(11, 13)
    )
    yield case("QLinearGlobalAveragePool", x + grid(), channels_last=0)
    yield case("QLinearAveragePool", x + grid(), kernel_shape=[2, 2])
    yield case("QLinearConcat", grid() + x + operand(1, 1, 3, 3), axis=1)
    weights = [d.integers(-60, 60, 3, 3, dtype=np.int8), d.uniform(0.001, 0.01, 3), np.zeros(3, np.int8)]
    inputs = [*operand(2, 3), *weights, d.integers(-999, 999, 3, dtype=np.int32), *d.one(grid(), [])]
    yield case("QGemm", inputs, transB=d.number(0, 1), alpha=d.one(1.0, 0.5))


# A round has six draws from each family that gives one case, and one from each that gives several.
SINGLE: list[Callable[[Draw], Case]] = [
    convolution,
    pooling,
    resize,
    recurrent,
    product,
    einsum,
    binary,
    cast,
    reduction,
]
SEVERAL: list[Callable[[Draw], Iterator[Case]]] = [
    unary, along_axis, by_channel, movement, indexing, detection, quantized, transformer, signal, others,
    classical, fused, qlinear,
]  # fmt: skip


def cases(d: Draw, rounds: int) -> Iterator[Case]:
    for _ in range(rounds):
        yield from (single(d) for single in SINGLE * 6)
        yield from (case for several in SEVERAL for case in several(d))


def recorded(case: Case) -> onnx.ModelProto | None:
    """The case with its results, or None if ONNX Runtime has no kernel for it or rejects it."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(case.inputs)]
    outputs = [f"y{i}" for i in range(case.outputs)]
    node = helper.make_node(case.op, names, outputs, **{k: v for k, v in case.attributes.items() if v is not None})
    node.domain = case.domain
    constants = [
        numpy_helper.from_array(np.asarray(x), name)
        for x, name in zip(case.inputs, names, strict=True)
        if x is not None
    ]
    graph = helper.make_graph([node], case.op, [], [onnx.ValueInfoProto(name=name) for name in outputs], constants)
    opsets = {case.domain: case.opset} | ({"": 21} if case.domain else {})
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*o) for o in opsets.items()], ir_version=10)
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    options.intra_op_num_threads = 1
    try:
        results = ort.InferenceSession(model.SerializeToString(), options).run(None, {})
    except Exception:  # noqa: BLE001 - its errors have no common base
        return None
    model.graph.initializer.extend(
        numpy_helper.from_array(y, f"want/{name}") for y, name in zip(results, outputs, strict=True)
    )
    return model


def record(path: str, rounds: int, seed: int = 0, big: bool = False) -> None:
    with open(path, "wb") as file, gzip.GzipFile("", "wb", 1 if big else 9, file, mtime=0) as out:
        for model in filter(None, map(recorded, cases(Draw(seed, big), rounds))):
            out.write(_VarintBytes(model.ByteSize()) + model.SerializeToString())


if __name__ == "__main__":
    record(sys.argv[1], int(sys.argv[2]))
