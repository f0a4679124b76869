"""Record what real Caffe computes for one set of weights at several input sizes, for serve.py.

Needs Python 3.6 or later and pycaffe.
"""

import os
import traceback
from pathlib import Path
from typing import List

import caffe  # noqa: F401  (loaded once, before any fork)
from caffe_reference import run_caffe, save

PYTHON_FAULT = 70


def record(folder: Path, names: List[str], seed: int) -> List[bool]:
    """Runs each NAME.prototxt into the folder NAME, and says which of them Caffe accepts.

    The first draws model.caffemodel. Caffe rejects a net by aborting, so each runs in a child.
    """
    accepted = []
    for index, name in enumerate(names):
        child = os.fork()
        if child == 0:
            os._exit(record_one(folder, name, index == 0, seed))
        status = os.waitpid(child, 0)[1]
        if os.WIFEXITED(status) and os.WEXITSTATUS(status) == PYTHON_FAULT:
            raise RuntimeError((folder / "log").read_text())
        accepted.append(status == 0)
        if not accepted[0]:
            return [False] * len(names)
    return accepted


def record_one(folder: Path, name: str, generate: bool, seed: int) -> int:
    os.dup2(os.open(str(folder / "log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    try:
        inputs, outputs, _ = run_caffe(folder / (name + ".prototxt"), folder / "model.caffemodel", generate, seed)
        (folder / name).mkdir()
        save(folder / name / "inputs.npz", inputs)
        save(folder / name / "outputs.npz", outputs)
    except Exception:
        traceback.print_exc()
        return PYTHON_FAULT
    return 0
