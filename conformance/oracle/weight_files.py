"""Judge exported weights with numpy, the safetensors package and pycaffe. Needs Python 3.6 or later."""

from pathlib import Path
from typing import Any, Dict

import numpy as np

Arrays = Dict[str, Any]


def load(path: Path) -> Arrays:
    if path.suffix == ".npz":
        return dict(np.load(str(path)))
    from safetensors.numpy import load_file

    return load_file(path)


def record_caffe(prototxt: Path, weights: Path, target: Path) -> None:
    """Save the parameters of a net as pycaffe loads them, and the blobs of stored layers that the net lacks."""
    import caffe

    stored = caffe.proto.caffe_pb2.NetParameter.FromString(weights.read_bytes())
    layers = {
        layer.name: [caffe.io.blobproto_to_array(blob).astype("f4") for blob in layer.blobs]
        for layer in list(stored.layer) + list(stored.layers)
    }
    net = caffe.Net(str(prototxt), caffe.TEST)
    net.copy_from(str(weights))
    layers.update((name, [blob.data for blob in blobs]) for name, blobs in net.params.items())
    np.savez(str(target), **{"%s/%d" % (name, i): a for name, arrays in layers.items() for i, a in enumerate(arrays)})


def differ(got: Path, want: Path, padded: bool = False) -> str:
    """Compare two files bit for bit. Padded allows for the four dimensions that an old caffemodel gives every blob."""
    ours, theirs = load(got), load(want)
    if not theirs or ours.keys() != theirs.keys():
        return "the names %s are in only one" % sorted(ours.keys() ^ theirs.keys())
    for name, expected in theirs.items():
        array = ours[name]
        shapes = [expected.shape, (1,) * (4 - expected.ndim) + expected.shape if padded else None]
        if array.dtype != expected.dtype.newbyteorder("<") or array.shape not in shapes:
            return "%s is %s%s, not %s%s" % (name, array.dtype, array.shape, expected.dtype, expected.shape)
        if array.tobytes() != expected.astype(array.dtype).tobytes():
            return "%s has other values" % name
    return ""


def write_every_kind(folder: Path) -> None:
    """Write arrays of every type, shape and order, as each package does."""
    from safetensors.numpy import save_file

    types = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64".split()
    arrays: Arrays = {name: np.arange(1200).reshape(3, 400).astype(name) for name in types}
    arrays.update({"scalar": np.array(1.5), "empty": np.zeros((0, 2), "f4"), 'a/../"<é>.npy': np.ones(3, "i1")})
    save_file(arrays, folder / "kinds.safetensors")
    arrays.update({"transposed": arrays["float32"].T, "big-endian": arrays["int32"].astype(">i4")})
    np.savez(folder / "kinds.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)


def halve(source: Path, name: str, target: Path) -> None:
    np.savez(target, **{name: load(source)[name] / 2})
