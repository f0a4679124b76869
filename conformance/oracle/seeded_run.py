"""Check and run an ONNX model that has no reference, for serve.py."""

from pathlib import Path

import numpy as np
import onnx
from onnx_reference import run, session


def check(model: Path, execute: bool) -> str | None:
    """Fails unless the model is valid, loads and, on seeded inputs and weights, gives the shapes that it declares."""
    onnx.checker.check_model(str(model), full_check=True)
    runner, rng = session(model), np.random.default_rng(0)
    if not execute:
        return None
    inputs = {}
    for declared in runner.get_inputs():
        shape = [d if isinstance(d, int) else 2 if axis == 0 else 64 for axis, d in enumerate(declared.shape)]
        inputs[declared.name] = rng.random(shape, np.float32) / np.float32(np.prod(shape[1:]))
    if "im_info" in inputs:
        inputs["im_info"][:] = [*inputs["data"].shape[2:], 1]
    outputs = run(runner, inputs)
    for declared in runner.get_outputs():
        got = outputs[declared.name].shape
        if len(got) != len(declared.shape) or any(isinstance(d, int) and d != n for d, n in zip(declared.shape, got)):
            return f"output {declared.name!r} has shape {got}, but declares {declared.shape}"
    return None
