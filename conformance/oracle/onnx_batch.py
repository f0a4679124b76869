"""Run a model whose batch is the free dimension N on two copies of its reference's inputs."""

from pathlib import Path

import numpy as np
import onnx_reference


def check_doubled(model: Path, reference: Path) -> None:
    """Raise unless each output that has the batch holds the reference's output twice."""
    runner = onnx_reference.session(model)
    inputs, outputs = (dict(np.load(reference / f)) for f in ("inputs.npz", "outputs.npz"))
    for value in runner.get_inputs():
        if "N" in value.shape:
            inputs[value.name] = np.concatenate([inputs[value.name]] * 2, value.shape.index("N"))
    got = onnx_reference.run(runner, inputs)
    for name, single in outputs.items():
        grown = [axis for axis, (a, b) in enumerate(zip(got[name].shape, single.shape)) if a != b]
        want = np.concatenate([single] * 2, grown[0] if grown else 0)
        if problem := onnx_reference.mismatch(got, {name: want}, 1e-3):
            raise ValueError(problem)
