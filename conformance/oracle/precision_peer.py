"""Measure how far lower precision moves a model's results, for our stages and for ONNX Runtime's tools."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx_reference import Arrays, load, run, session
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


def float16_error(model: Path, reference: Path) -> float:
    """Return the worst error of the peer's conversion, relative to each value's largest magnitude."""
    half = model.with_suffix(".half.onnx")
    single = onnx.load(model)
    for i, node in enumerate(single.graph.node):
        node.name = f"node{i}"  # the peer names its values after them
    onnx.save(convert_float_to_float16(single, keep_io_types=True), half)
    taps = load(reference / "taps.npz") if (reference / "taps.npz").exists() else {}
    want = load(reference / "outputs.npz") | taps
    got = run(session(half, taps=list(taps)), load(reference / "inputs.npz"))
    comparable = {n: v for n, v in want.items() if n in got and got[n].shape == v.shape and v.any()}
    return max(float(np.abs(got[n] - v).max() / np.abs(v).max()) for n, v in comparable.items())


def backend_error(model: Path, data: Path) -> float:
    """Run a model on one of the onnx package's data sets, and return its worst relative error."""
    onnx.checker.check_model(model, full_check=True)

    def arrays(role: str) -> list[np.ndarray]:
        count = len(list(data.glob(f"{role}_*.pb")))
        return [onnx.numpy_helper.to_array(onnx.load_tensor(data / f"{role}_{i}.pb")) for i in range(count)]

    worst = 0.0
    for runner in (session(model), session(model, optimise=True)):
        results = runner.run(None, {i.name: array for i, array in zip(runner.get_inputs(), arrays("input"))})
        for got, want in zip(results, arrays("output"), strict=True):
            if got.shape != want.shape or got.dtype != want.dtype:
                raise ValueError(f"got {got.dtype}{got.shape}, want {want.dtype}{want.shape}")
            if want.dtype.kind == "f":
                finite = np.isfinite(want)
                error = np.abs(got[finite] - want[finite]).max(initial=0) / np.abs(want[finite]).max(initial=1e-3)
                worst = max(worst, float(np.nan_to_num(error, nan=1e9, posinf=1e9)))
    return worst


def write_samples(reference: Path, folder: Path, count: int) -> None:
    """Write the reference's inputs, and shuffles of them, as calibration files."""
    rng = np.random.default_rng(0)
    inputs = load(reference / "inputs.npz")
    for i in range(count):
        np.savez(folder / f"{i}.npz", allow_pickle=False, **inputs)
        inputs = {name: rng.permutation(array.ravel()).reshape(array.shape) for name, array in inputs.items()}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, folder: Path) -> None:
        self.files = iter(sorted(folder.glob("*.npz")))

    def get_next(self) -> Arrays | None:
        path = next(self.files, None)
        return load(path) if path else None


def quantize(model: Path, samples: Path, out: Path) -> None:
    """Quantise with the peer, in the same form as our stage."""
    quantization.quantize_static(model, out, Samples(samples), per_channel=True)


def noise(original: Path, changed: Path, samples: Path) -> float:
    """Return the error's root mean square over the signal's, for the worst output, with the optimiser off or on."""
    onnx.checker.check_model(changed, full_check=True)
    feeds = [load(path) for path in sorted(samples.glob("*.npz"))]

    def results(model: Path, optimise: bool) -> Arrays:
        runner = session(model, optimise)
        runs = [run(runner, feed) for feed in feeds]
        return {name: np.concatenate([r[name].ravel() for r in runs]).astype(np.float64) for name in runs[0]}

    want = results(original, False)
    return max(
        float(np.linalg.norm(got[name] - v) / np.linalg.norm(v))
        for got in (results(changed, False), results(changed, True))
        for name, v in want.items()
    )
