"""The peers' side of each benchmark: peers.py JOB IN [OUT]. Each job imports only what it needs."""

import os
import sys
from pathlib import Path

import onnx


def save(data: bytes, out: str) -> None:
    with open(out, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def validate(source: str) -> None:
    # The checker is several times slower when given a path.
    onnx.checker.check_model(Path(source).read_bytes(), full_check=True)


def rewrite(source: str, out: str) -> None:
    data = Path(source).read_bytes()
    model = onnx.load_from_string(data)
    onnx.checker.check_model(data)
    save(model.SerializeToString(), out)


def simplify(source: str, out: str) -> None:
    import onnxslim

    save(onnxslim.slim(source).SerializeToString(), out)


def float16(source: str, out: str) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    save(convert_float_to_float16(onnx.load(source), keep_io_types=True).SerializeToString(), out)


def verify(source: str, out: str) -> None:
    import numpy as np
    import onnxruntime as ort

    rewrite(source, out)
    results = []
    for path in (source, out):
        session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
        rng = np.random.default_rng(0)
        results.append(session.run(None, {i.name: rng.random(i.shape, np.float32) for i in session.get_inputs()}))
    np.testing.assert_allclose(results[0], results[1], rtol=1e-3)


def batch(source: str, out: str) -> None:
    from multiprocessing import Pool

    with Pool() as pool:
        pool.starmap(rewrite, [(str(path), f"{out}/{path.name}") for path in Path(source).iterdir()])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
