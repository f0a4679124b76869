"""What the tests of the simplify stage ask of onnx and onnxslim."""

from pathlib import Path

import numpy as np
import onnx
import onnx_reference
import onnxslim
from onnx import numpy_helper


def count(graph: onnx.GraphProto) -> int:
    return sum(1 + sum(count(a.g) for a in node.attribute if a.HasField("g")) for node in graph.node)


def nodes(model: Path) -> int:
    """Count a model's nodes, those in subgraphs too."""
    return count(onnx.load(model, load_external_data=False).graph)


def nodes_after_onnxslim(model: Path) -> int:
    """Count the nodes that onnxslim leaves, which are all if it fails."""
    try:
        return count(onnxslim.slim(str(model)).graph)
    except Exception:  # noqa: BLE001 - these tools raise errors of every kind
        return nodes(model)


def prepare_backend_case(case: Path, out: Path, bake: bool) -> bool:
    """Write one of onnx's test models and its reference to `out`, and say whether it passes as it is.

    With `bake`, all inputs but the first become initializers, as they would be in a real model.
    """
    try:
        model = onnx.load(case / "model.onnx")
        constants = {t.name for t in model.graph.initializer}
        inputs = {}
        for i, fed in enumerate([v for v in model.graph.input if v.name not in constants]):
            tensor = onnx.load_tensor(case / "test_data_set_0" / f"input_{i}.pb")
            tensor.name = fed.name
            if bake and i > 0:
                model.graph.initializer.append(tensor)
            else:
                inputs[fed.name] = numpy_helper.to_array(tensor)
        out.mkdir()
        onnx.save(model, out / "model.onnx")
        np.savez(out / "inputs.npz", allow_pickle=False, **inputs)
        np.savez(
            out / "outputs.npz",
            allow_pickle=False,
            **onnx_reference.run(onnx_reference.session(out / "model.onnx"), inputs),
        )
        return onnx_reference.check(out / "model.onnx", out, 1e-3) is None
    except Exception:  # noqa: BLE001 - these tools raise errors of every kind
        return False
