"""Judge .npz files with numpy."""

from pathlib import Path

import numpy as np
from onnx_reference import load, mismatch


def check(got: Path, want: Path, tolerance: float) -> str | None:
    """Say how the arrays that numpy reads from one file differ from those in another."""
    ours, theirs = load(got), load(want)
    if not theirs:  # a net that ends in Silence has its results among the taps
        theirs = load(want.with_name("taps.npz"))
    for name in ours.keys() & theirs.keys():
        if ours[name].dtype != theirs[name].dtype:
            return f"{name!r} is {ours[name].dtype}, not {theirs[name].dtype}"
    return mismatch(ours, theirs, tolerance)


def scale(source: Path, target: Path, factor: float) -> None:
    """Write the arrays of a file, each multiplied by a factor."""
    arrays = np.load(source)
    np.savez(target, **{name: arrays[name] * factor for name in arrays})
