"""Judge written Caffe files with real Caffe or OpenCV. Each function returns what is wrong, or "".

Needs Python 3.6 or later.
"""

import re
from pathlib import Path
from typing import Any, Dict, List, Tuple

import caffe_reference
import numpy as np
from caffe_reference import Blobs

TOLERANCE = 1e-3


def lost_comments(original: Path, rewritten: Path) -> str:
    def comments(path: Path) -> List[str]:
        tokens = caffe_reference.TOKEN.findall(path.read_text("latin-1"))
        return sorted(t.rstrip(" \t\r") for t in tokens if t.startswith("#"))

    return "" if comments(original) == comments(rewritten) else "the comments differ"


def lost_fields(original: Path, rewritten: Path) -> str:
    """Compare two texts without a schema, so that the fields of forks count too."""
    before, after = (
        re.sub(r"\\?'", '"', str(caffe_reference.parse(p.read_text("latin-1")))) for p in (original, rewritten)
    )
    return "" if before == after else "the fields differ"


def lost_weights(original: Path, rewritten: Path) -> str:
    from caffe.proto import caffe_pb2

    def blobs(path: Path) -> List[Tuple[str, List[bytes]]]:
        net = caffe_pb2.NetParameter.FromString(path.read_bytes())
        layers = [layer for layer in list(net.layer) + list(net.layers) if layer.blobs]
        return sorted((layer.name, [b.SerializeToString() for b in layer.blobs]) for layer in layers)

    return "" if blobs(original) == blobs(rewritten) else "the blobs differ"


def mismatch(got: Blobs, reference: Path) -> str:
    """Compare all of a reference's outputs, and those of its taps that the net has."""
    want: Blobs = dict(np.load(str(reference / "outputs.npz")))
    if (reference / "taps.npz").exists():
        want.update((name, value) for name, value in np.load(str(reference / "taps.npz")).items() if name in got)
    if not want:
        return "there is nothing to compare"
    for name, expected in want.items():
        if name not in got:
            return "%s is missing" % name
        if got[name].shape != expected.shape:
            return "%s has shape %s, not %s" % (name, got[name].shape, expected.shape)
        error, scale = np.abs(got[name] - expected).max(), np.abs(expected).max()
        if not error <= TOLERANCE * scale + 1e-6:
            return "%s is off by %.3g on a scale of %.3g" % (name, error, scale)
    return ""


def rerun(prototxt: Path, reference: Path) -> str:
    """Run a rewritten corpus case just as its reference was recorded."""
    _, outputs, taps = caffe_reference.run_caffe(prototxt, prototxt.with_suffix(".caffemodel"), False, 0)
    return mismatch({**taps, **outputs}, reference)


def run_in_caffe(prototxt: Path, reference: Path) -> str:
    """Feed a translated net the reference's inputs. Caffe must find the reference's outputs, and no others."""
    import caffe

    net = caffe.Net(str(prototxt), caffe.TEST)
    net.copy_from(str(prototxt.with_suffix(".caffemodel")))
    inputs = np.load(str(reference / "inputs.npz"))
    for name in net.inputs:
        net.blobs[name].data[...] = inputs[name]
    outputs, wanted = set(net.forward()), set(np.load(str(reference / "outputs.npz")))
    if wanted and outputs - set(net.inputs) != wanted - set(net.inputs):
        return "the outputs are %s, not %s" % (sorted(outputs), sorted(wanted))
    return mismatch({name: np.array(blob.data) for name, blob in net.blobs.items()}, reference)


def run_in_opencv(prototxt: Path, reference: Path) -> str:
    import cv2

    net = cv2.dnn.readNetFromCaffe(str(prototxt), str(prototxt.with_suffix(".caffemodel")))
    for name, value in np.load(str(reference / "inputs.npz")).items():
        net.setInput(value, name)
    # OpenCV knows an output by the name of the last layer that writes it, and calls a Convolution by its top.
    layers = caffe_reference.test_layers(caffe_reference.parse(prototxt.read_text("latin-1")))
    writers: Dict[str, Any] = {
        top: top if layer.get("type") == "Convolution" else layer.get("name")
        for layer in layers
        for top in layer.all("top")
    }
    names = list(np.load(str(reference / "outputs.npz")))
    return mismatch(dict(zip(names, net.forward([writers[name] for name in names]))), reference)


def upgrades_differ(first: Path, second: Path) -> str:
    """Compare two results of Caffe's upgrade tools. They give every data layer a transform_param if one needs it."""
    texts = [re.sub(r" *transform_param \{\n *\}\n", "", p.read_text("latin-1")) for p in (first, second)]
    return "" if texts[0] == texts[1] else "Caffe's own upgrade differs"
