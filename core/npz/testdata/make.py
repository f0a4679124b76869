"""Writes the files that the tests read, with numpy itself. Run it in this folder."""

from typing import Any

import numpy as np

counting = np.arange(24).reshape(2, 3, 4)
arrays: dict[str, Any] = {
    "float32": counting.astype("<f4"),
    "fortran": np.asfortranarray(counting.astype("<f4")),
    "big-endian": counting.astype(">f4"),
    "layer/half": np.array([1, -2, 65504], "f2"),
    "bool": np.array([True, False]),
    "scalar": np.int64(-7),
    "empty": np.zeros((2, 0), "u1"),
    "complex": np.array([1 + 2j], ">c8"),
    "text": np.array(["héllo", ""]),
    "bytes": np.array([b"\xff", b"ab"]),
}
np.savez("plain.npz", **arrays)
np.savez_compressed("compressed.npz", **arrays)
