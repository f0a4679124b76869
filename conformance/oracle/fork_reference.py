"""Layers that Caffe 1.0 lacks, as plain loops that follow their forks' source, for serve.py.

A layer is a function of its text, its bottoms and a source of seeded weights.
"""

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from caffe_reference import Message, encode_layer, input_shapes, make_inputs, output_names, parse, save, test_layers

Array: TypeAlias = np.ndarray
Draw = Callable[..., Array]  # shape, low, high
Layer = Callable[[Message, list[Array], Draw], list[Array]]
LAYERS: dict[str, Layer] = {}


def defines(*types: str) -> Callable[[Layer], Layer]:
    def register(function: Layer) -> Layer:
        LAYERS.update(dict.fromkeys(types, function))
        return function

    return register


def numbers(param: Message, name: str) -> list[float]:
    return [float(v) for v in param.all(name)]


def whole(param: Message, name: str, default: int = 0) -> int:
    return int(param.get(name, default))


def real(param: Message, name: str, default: float = 0) -> float:
    return float(param.get(name, default))


def c_round(x: float) -> int:
    return int(math.copysign(math.floor(abs(x) + 0.5), x))


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


ELEMENTWISE: dict[str, Callable[[Message, Array], Array]] = {
    "Sigmoid": lambda layer, x: sigmoid(x),
    "Swish": lambda layer, x: x * sigmoid(real(layer.sub("swish_param"), "beta", 1) * x),
    "Mish": lambda layer, x: x * np.tanh(np.log1p(np.exp(x))),
    "HardSwish": lambda layer, x: x * np.clip(x + 3, 0, 6) / 6,
    "Power": lambda layer, x: x * real(layer.sub("power_param"), "scale", 1),
    "Clip": lambda layer, x: np.clip(x, real(layer.sub("clip_param"), "min"), real(layer.sub("clip_param"), "max")),
    "ReLU6": lambda layer, x: np.clip(x, 0, 6) + real(layer.sub("relu6_param"), "negative_slope") * np.minimum(x, 0),
    "Dropout": lambda layer, x: x * (1 - real(layer.sub("dropout_param"), "dropout_ratio", 0.5)),
    "Reverse": lambda layer, x: np.flip(x, whole(layer.sub("reverse_param"), "axis")),
    "Transpose": lambda layer, x: x.transpose([int(d) for d in layer.sub("transpose_param").all("dim")]),
}


@defines(*ELEMENTWISE)
def elementwise(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    return [ELEMENTWISE[layer.get("type")](layer, bottoms[0])]


@defines("Permute")
def permute(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    order = [int(axis) for axis in layer.sub("permute_param").all("order")]
    return [bottoms[0].transpose(order + [axis for axis in range(bottoms[0].ndim) if axis not in order])]


@defines("Axpy")
def axpy(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    return [bottoms[0] * bottoms[1] + bottoms[2]]


@defines("ShuffleChannel")
def shuffle_channel(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, rows = bottoms[0], whole(layer.sub("shuffle_channel_param"), "group", 1)
    y, columns = np.empty_like(x), x.shape[1] // rows
    for i, j in np.ndindex(rows, columns):
        y[:, j * rows + i] = x[:, i * columns + j]
    return [y]


@defines("CropCenter")
def crop_center(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    margins = map(int, layer.sub("crop_center_param").all("crop_size"))
    return [bottoms[0][tuple(slice(m, n - m) for m, n in zip(margins, bottoms[0].shape))]]


@defines("Reorg")
def reorg(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    param = layer.sub("reorg_param")
    s, reverse = whole(param, "stride"), param.flag("reverse", False)
    n, c, h, w = bottoms[0].shape
    x, y, planes = bottoms[0].ravel(), np.empty(bottoms[0].size), c // (s * s)
    for near, (b, k, j, i) in enumerate(np.ndindex(n, c, h, w)):
        place = (b, k % planes, j * s + k // planes // s, i * s + k // planes % s)
        far = int(np.ravel_multi_index(place, (n, planes, h * s, w * s)))
        y[far if reverse else near] = x[near if reverse else far]
    return [y.reshape((n, planes, h * s, w * s) if reverse else (n, c * s * s, h // s, w // s))]


@defines("PixelShuffle")
def pixel_shuffle(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, r = bottoms[0], whole(layer.sub("pixelshuffle_param"), "upscale_factor")
    y = np.empty((len(x), x.shape[1] // (r * r), x.shape[2] * r, x.shape[3] * r))
    for plane, row, column in np.ndindex(y.shape[1], r, r):
        y[:, plane, row::r, column::r] = x[:, (plane * r + row) * r + column]
    return [y]


@defines("ContinuationIndicator")
def continuation_indicator(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    param = layer.sub("continuation_indicator_param")
    return [np.array([[step > 0] * whole(param, "batch_size") for step in range(whole(param, "time_step"))])]


def per_axis(param: Message, field: str, stem: str, axes: int, default: int) -> list[int]:
    values = [int(v) for v in param.all(field) + param.sub(stem + "_shape").all("dim")] or [default]
    return values * axes if len(values) == 1 else values


def window(param: Message, axes: int) -> tuple[list[int], list[int], list[int]]:
    """Returns the kernel, the stride and the pad."""
    return (
        per_axis(param, "kernel_size", "kernel", axes, 0),
        per_axis(param, "stride", "stride", axes, 1),
        per_axis(param, "pad", "pad", axes, 0),
    )


@defines("Convolution", "NdConvolution", "DepthwiseConvolution", "ConvolutionDepthwise")
def convolution(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, param = bottoms[0], layer.sub("convolution_param")
    (kernel, stride, pad), hole = window(param, x.ndim - 2), whole(param, "hole", 1)
    outputs = whole(param, "num_output")
    groups = x.shape[1] if layer.get("type") == "ConvolutionDepthwise" else whole(param, "group", 1)
    weights, bias = draw((outputs, x.shape[1] // groups, *kernel)), draw((outputs,))
    x = np.pad(x, [(0, 0), (0, 0)] + [(p, p) for p in pad])
    sizes = [(n - hole * (k - 1) - 1) // s + 1 for n, k, s in zip(x.shape[2:], kernel, stride)]
    y = np.empty((len(x), outputs, *sizes))
    for n, o, *place in np.ndindex(*y.shape):
        spans = [slice(i * s, i * s + hole * (k - 1) + 1, hole) for i, s, k in zip(place, stride, kernel)]
        channels = np.split(x[n], groups)[o // (outputs // groups)]
        y[(n, o, *place)] = (channels[(slice(None), *spans)] * weights[o]).sum() + bias[o]
    return [y]


@defines("Pooling", "NdPooling")
def pooling(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, param = bottoms[0], layer.sub("pooling_param")
    kernel, stride, pad = window(param, x.ndim - 2)
    down = layer.get("type") == "NdPooling" or param.get("round_mode") == "FLOOR" or param.flag("torch_pooling", False)
    rounded = math.floor if down or not param.flag("ceil_mode", True) else math.ceil
    sizes = [rounded((n + 2 * p - k) / s) + 1 for n, k, s, p in zip(x.shape[2:], kernel, stride, pad)]
    y, mask = np.empty((*x.shape[:2], *sizes)), np.empty((*x.shape[:2], *sizes))
    places = np.arange(x[0, 0].size).reshape(x.shape[2:])
    for index in np.ndindex(*y.shape):
        spans = tuple(slice(max(i * s - p, 0), i * s - p + k) for i, k, s, p in zip(index[2:], kernel, stride, pad))
        values = x[index[:2]][spans]
        mask[index] = places[spans].flat[values.argmax()]
        y[index] = {
            "MAX": values.max(),
            "AVE": values.sum() / math.prod(kernel),  # no window juts out where sizes round down
            "STOCHASTIC": np.square(values).sum() / values.sum(),
        }[param.get("pool", "MAX")]
    return [y, mask]


@defines("Upsample")
def upsample(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, param = bottoms[0], layer.sub("upsample_param")
    scale = whole(param, "scale", 2)
    if len(bottoms) == 1:
        stride = whole(param, "stride", scale)
        return [x.repeat(stride, 2).repeat(stride, 3) * (whole(param, "scale", 1) if param.get("stride") else 1)]
    sizes = [
        whole(param, "upsample_" + axis, n * scale - param.flag("pad_out_" + axis, False))
        for axis, n in zip("hw", x.shape[2:])
    ]
    y = np.zeros((*x.shape[:2], *sizes))
    for index in np.ndindex(*x.shape):
        y[index[:2]].flat[int(bottoms[1][index])] = x[index]
    return [y]


@defines("Interp")
def interp(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, param = bottoms[0], layer.sub("interp_param")
    kept = slice(-whole(param, "pad_beg"), whole(param, "pad_end") or None)
    x = x[:, :, kept, kept]
    for axis, field in ((2, "height"), (3, "width")):
        old = x.shape[axis]
        new = (old - 1) // whole(param, "shrink_factor", 1) + 1
        new += (new - 1) * (whole(param, "zoom_factor", 1) - 1)
        new = bottoms[1].shape[axis] if len(bottoms) > 1 else whole(param, field, new)
        at = np.linspace(0, old - 1, new)
        x = np.apply_along_axis(lambda line, at: np.interp(at, np.arange(len(line)), line), axis, x, at)
    return [x]


@defines("BN")
def bn(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, param = bottoms[0], layer.sub("bn_param")
    shape = (1, x.shape[1], 1, 1)
    scale, shift = draw(shape), draw(shape)
    if param.get("bn_mode") == "LEARN":
        x = (x - x.mean((0, 2, 3), keepdims=True)) / np.sqrt(x.var((0, 2, 3), keepdims=True) + 1e-9)
    elif param.get("bn_mode") is None:
        x = (x - draw(shape)) / np.sqrt(draw(shape, 0.5, 2) + real(param, "eps", 1e-5))
    return [x * scale + shift]


@defines("Normalize")
def normalize(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    x, param = bottoms[0], layer.sub("norm_param")
    squares = np.square(x).sum((1, 2, 3) if param.flag("across_spatial", True) else 1, keepdims=True)
    scale = draw(() if param.flag("channel_shared", True) else (x.shape[1],))
    return [x / np.sqrt(squares + real(param, "eps", 1e-10)) * scale.reshape(-1, 1, 1)]


@defines("Parameter")
def parameter(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    return [draw([int(d) for d in layer.sub("parameter_param").sub("shape").all("dim")])]


@defines("PriorBox")
def prior_box(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    param, (rows, columns) = layer.sub("prior_box_param"), bottoms[0].shape[2:]
    height, width = whole(param, "img_h", bottoms[1].shape[2]), whole(param, "img_w", bottoms[1].shape[3])
    step_h, step_w = real(param, "step_h", height / rows), real(param, "step_w", width / columns)
    ratios = [1.0]
    for ratio in numbers(param, "aspect_ratio"):
        if all(abs(ratio - r) >= 1e-6 for r in ratios):
            ratios += [ratio, 1 / ratio] if param.flag("flip", True) else [ratio]
    sizes = []
    for low, high in itertools.zip_longest(numbers(param, "min_size"), numbers(param, "max_size")):
        sizes += [(low, low)] + ([(math.sqrt(low * high),) * 2] if high else [])
        sizes += [(low * math.sqrt(r), low / math.sqrt(r)) for r in ratios[1:]]
    boxes = []
    for (row, column), (w, h) in itertools.product(np.ndindex(rows, columns), sizes):
        x, y = (column + real(param, "offset", 0.5)) * step_w, (row + real(param, "offset", 0.5)) * step_h
        boxes += [(x - w / 2) / width, (y - h / 2) / height, (x + w / 2) / width, (y + h / 2) / height]
    priors = np.clip(boxes, 0, 1) if param.flag("clip", False) else np.array(boxes)
    return [np.array([[priors, np.resize(numbers(param, "variance") or [0.1], len(priors))]])]


def decode(code: str, box: Array, offset: Array) -> Array:
    size = box[2:] - box[:2]
    if code == "CENTER_SIZE":
        centre, half = offset[:2] * size + (box[:2] + box[2:]) / 2, np.exp(offset[2:]) * size / 2
        return np.concatenate([centre - half, centre + half])
    return np.asarray(box + offset * (np.tile(size, 2) if code == "CORNER_SIZE" else 1))


def suppress(boxes: Array, order: list[int], threshold: float, border: int = 0) -> list[int]:
    def overlap(a: Array, b: Array) -> float:
        sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + border
        if sides.min() <= 0:
            return 0
        return float(sides.prod() / ((a[2:] - a[:2] + border).prod() + (b[2:] - b[:2] + border).prod() - sides.prod()))

    kept: list[int] = []
    for i in order:
        if all(overlap(boxes[i], boxes[k]) <= threshold for k in kept):
            kept.append(i)
    return kept


@defines("DetectionOutput")
def detection_output(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    param = layer.sub("detection_output_param")
    nms, code, classes = param.sub("nms_param"), param.get("code_type", "CORNER"), whole(param, "num_classes")
    priors, variances = bottoms[2].reshape(2, -1, 4)
    if param.flag("variance_encoded_in_target", False):
        variances = np.ones_like(variances)
    rows = []
    for image, (offsets, scores) in enumerate(zip(bottoms[0], bottoms[1])):
        offsets, scores, anchors = offsets.reshape(len(priors), -1, 4), scores.reshape(-1, classes).copy(), priors
        if len(bottoms) > 3:
            scores[bottoms[3][image][1::2] < real(param, "objectness_score", 0.01)] = np.eye(classes)[0]
            anchors = np.array([decode(code, *a) for a in zip(priors, bottoms[4][image].reshape(-1, 4) * variances)])
        found = []
        for label in set(range(classes)) - {whole(param, "background_label_id")}:
            own = offsets[:, 0 if param.flag("share_location", True) else label] * variances
            boxes = np.array([decode(code, *a) for a in zip(anchors, own)])
            order = np.argsort(-scores[:, label], kind="stable")[: whole(nms, "top_k", len(priors))]
            likely = [i for i in order if scores[i, label] > real(param, "confidence_threshold", -math.inf)]
            kept = suppress(boxes, likely, real(nms, "nms_threshold", 0.3))
            found += [[image, label, scores[i, label], *boxes[i]] for i in kept]
        best = sorted(found, key=lambda row: -row[2])[: whole(param, "keep_top_k", len(found))]
        rows += sorted(best, key=lambda row: row[1])
    return [np.array(rows).reshape(1, 1, -1, 7)]


@defines("Proposal")
def proposal(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    param, (scores, offsets, (height, width, zoom)) = layer.sub("proposal_param"), (b[0] for b in bottoms)
    base, stride = whole(param, "base_size", 16), whole(param, "feat_stride", 16)
    sizes = []
    for ratio in numbers(param, "ratio"):
        side = round(math.sqrt(base * base / ratio))
        sizes += [np.array([side, round(side * ratio)]) * scale for scale in numbers(param, "scale")]
    found, likelihoods = [], []
    for row, column, a in np.ndindex(*scores.shape[1:], len(sizes)):
        corner = np.array([column, row]) * stride + (base - 1) / 2 - (sizes[a] - 1) / 2
        offset = offsets[4 * a : 4 * a + 4, row, column]
        centre, half = offset[:2] * sizes[a] + corner + sizes[a] / 2, np.exp(offset[2:]) * sizes[a] / 2
        box = np.clip(np.concatenate([centre - half, centre + half]), 0, [width - 1, height - 1] * 2)
        if (box[2:] - box[:2] + 1).min() >= whole(param, "min_size", 16) * zoom:
            found.append(box)
            likelihoods.append(scores[len(sizes) + a, row, column])
    order = list(np.argsort(likelihoods)[::-1][: whole(param, "pre_nms_topn", 6000)])
    kept = suppress(np.array(found), order, real(param, "nms_thresh", 0.7), 1)[: whole(param, "post_nms_topn", 300)]
    return [np.array([[0, *found[i]] for i in kept]), np.array([[likelihoods[i]] for i in kept])]


def span(start: float, length: float, index: int) -> slice:
    return slice(max(math.floor(index * length + start), 0), max(math.ceil((index + 1) * length + start), 0))


@defines("ROIPooling")
def roi_pooling(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    (x, rois), param = bottoms, layer.sub("roi_pooling_param")
    y = np.zeros((len(rois), x.shape[1], whole(param, "pooled_h"), whole(param, "pooled_w")))
    for r, c, i, j in np.ndindex(*y.shape):
        x1, y1, x2, y2 = (c_round(v * real(param, "spatial_scale", 1)) for v in rois[r, 1:])
        rows, columns = span(y1, max(y2 - y1 + 1, 1) / y.shape[2], i), span(x1, max(x2 - x1 + 1, 1) / y.shape[3], j)
        values = x[int(rois[r, 0]), c, rows, columns]
        y[r, c, i, j] = values.max() if values.size else 0
    return [y]


@defines("PSROIPooling")
def psroi_pooling(layer: Message, bottoms: list[Array], draw: Draw) -> list[Array]:
    (x, rois), param = bottoms, layer.sub("psroi_pooling_param")
    bins, scale = whole(param, "group_size"), real(param, "spatial_scale")
    y = np.zeros((len(rois), whole(param, "output_dim"), bins, bins))
    for r, c, i, j in np.ndindex(*y.shape):
        x1, y1, x2, y2 = (np.array([c_round(v) for v in rois[r, 1:]]) + [0, 0, 1, 1]) * scale
        rows, columns = span(y1, max(y2 - y1, 0.1) / bins, i), span(x1, max(x2 - x1, 0.1) / bins, j)
        values = x[int(rois[r, 0]), (c * bins + i) * bins + j, rows, columns]
        y[r, c, i, j] = values.mean() if values.size else 0
    return [y]


def record(case: Path, out: Path, seed: int) -> None:
    """Runs a case's model.prototxt, and writes the files that caffe_reference.py does."""
    net, rng = parse((case / "model.prototxt").read_text()), np.random.RandomState(seed + 1)
    layers = test_layers(net)
    inputs = make_inputs(input_shapes(net, layers), layers, seed)
    if "rois" in inputs:  # of every image, and some partly outside
        inputs["rois"][:, 0] = np.arange(len(inputs["rois"])) % len(inputs["data"])
        inputs["rois"][::2, 1:] = inputs["rois"][::2, 1:] * 3 - 4
    blobs, encoded, drawn = {name: value.astype(np.float64) for name, value in inputs.items()}, b"", []

    def draw(shape: tuple[int, ...], low: float = -1, high: float = 1) -> Array:
        drawn.append(np.asarray(rng.uniform(low, high, shape), np.float32))
        return drawn[-1]

    for layer in layers:
        tops = LAYERS[layer.get("type")](layer, [blobs[name] for name in layer.all("bottom")], draw)
        blobs.update(zip(layer.all("top"), tops))
        encoded += encode_layer(layer, drawn)
        drawn.clear()
    (out / "model.caffemodel").write_bytes(encoded)
    save(out / "inputs.npz", inputs)
    save(out / "outputs.npz", {name: blobs[name].astype(np.float32) for name in output_names(layers)})
