"""A pipeline plugin that exports any model's weights as a numpy .npz file, and reads one as a model of weights."""

import json
import math
import os
import tempfile
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import IO

import numpy as np
import onnx
import plugin_pb2 as pb
from numpy.lib import format as npy
from onnx import TensorProto, helper, numpy_helper
from serve import Call, Refusal, serve

CHUNK = 1 << 20
TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
ELEMENTS = {np.dtype(name): helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in TYPES.split()}
DTYPES = {int(element): dtype for dtype, element in ELEMENTS.items()}
# What zipfile and numpy raise over a damaged file.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ValueError,
    EOFError,
    RuntimeError,
    OverflowError,
    SyntaxError,
)

SKIP_UNSUPPORTED = {
    "type": "boolean",
    "description": "Leave out, with a warning, the weights that the format cannot hold.",
}
DESCRIPTION = pb.Description(
    name="npz",
    version="1.0.0",
    doc="The weights of a model, as numpy arrays.",
    file_types=[pb.FileType(extension=".npz")],
    writes=["*"],
    calls={
        "decode": "",
        "encode": json.dumps({"type": "object", "properties": {"skip_unsupported": SKIP_UNSUPPORTED}}),
    },
)


def copy(call: Call, source: IO[bytes], target: IO[bytes], length: int) -> None:
    while length > 0:
        chunk = source.read(min(length, CHUNK))
        if not chunk:
            raise EOFError("the data ends early")
        target.write(chunk)
        call.progress(len(chunk))
        length -= len(chunk)


def decode(call: Call) -> None:
    """Unpack the arrays into the workspace. Pointing into the archive would pass over its checksums."""
    path = call.request.path
    call.result.read.add(path=path)
    model = helper.make_model(
        helper.make_graph([], "weights", [], []), ir_version=10, opset_imports=[helper.make_opsetid("", 21)]
    )
    try:
        with (
            zipfile.ZipFile(path) as archive,
            tempfile.NamedTemporaryFile(dir=call.request.workspace, delete=False) as scratch,
        ):
            names = [member.filename.removesuffix(".npy") for member in archive.infolist()]
            if "" in names or len(set(names)) < len(names):
                raise ValueError("an array's name is empty or repeated")
            for name, member in zip(names, archive.infolist()):
                with archive.open(member) as source:
                    tensor = unpack(call, name, source, member.file_size, scratch)
                model.graph.initializer.append(tensor)
                model.graph.output.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    except DAMAGE as error:
        raise Refusal(
            pb.Diagnostic(code="npz.malformed", message=str(error) or "it is cut short", file=path)
        ) from error
    call.result.model = model.SerializeToString()


def unpack(call: Call, name: str, source: IO[bytes], size: int, scratch: IO[bytes]) -> TensorProto:
    read_header = npy.read_array_header_1_0 if npy.read_magic(source) == (1, 0) else npy.read_array_header_2_0
    shape, by_columns, stored = read_header(source)
    dtype = stored.newbyteorder("<")
    if dtype not in ELEMENTS:
        raise ValueError(f"the array {name!r} is of type {stored}, which is not a type of weights")
    offset, length = scratch.tell(), math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or length != size - source.tell():
        raise ValueError(f"the array {name!r} does not hold the {length} bytes that its shape calls for")
    if by_columns or stored != dtype:  # as numpy saves a transposed array
        array = np.frombuffer(source.read(), stored).reshape(shape, order="F" if by_columns else "C")
        scratch.write(array.astype(dtype).tobytes("C"))
    else:
        copy(call, source, scratch, length)
    tensor = TensorProto(name=name, data_type=ELEMENTS[dtype], dims=shape, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": scratch.name, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from graphs(inner)


def weights(model: onnx.ModelProto) -> Iterator[tuple[str, TensorProto]]:
    """Yield the weights under the names by which the weights stage knows them."""
    uses: Counter[str] = Counter()
    for graph in graphs(model.graph):
        found = [(tensor.name, tensor) for tensor in graph.initializer]
        for node in graph.node:
            if node.op_type == "Constant" and node.domain in ("", "ai.onnx"):
                found += [(node.output[0], a.t) for a in node.attribute if a.name == "value"]
        for name, tensor in found:
            uses[name] += 1
            while uses[name] > 1:
                name = f"{name}#{uses[name]}"
                uses[name] += 1
            yield name, tensor


def choose(call: Call, model: onnx.ModelProto) -> dict[str, TensorProto]:
    """Return the weights that a file can hold, and refuse or warn of the others."""
    chosen = {}
    reasons = {sparse.values.name: "is sparse" for graph in graphs(model.graph) for sparse in graph.sparse_initializer}
    for name, tensor in weights(model):
        if tensor.data_type not in DTYPES:
            reasons[name] = (
                f"is of type {TensorProto.DataType.Name(tensor.data_type).lower()}, which numpy does not have"
            )
        elif not isinstance(name, str) or "\0" in name:  # protobuf gives bytes for what is not UTF-8
            reasons[name] = "has a name that an archive cannot hold"
        else:
            chosen[name] = tensor
    skip = json.loads(call.request.options).get("skip_unsupported")
    faults = [
        pb.Diagnostic(
            severity=pb.Diagnostic.WARNING if skip else pb.Diagnostic.ERROR,
            code="npz.unsupported",
            message=f"the weight {name!r} {reason}",
            hint="" if skip else "set skip_unsupported to leave it out",
        )
        for name, reason in reasons.items()
    ]
    if faults and not skip:
        raise Refusal(*faults)
    call.result.diagnostics.extend(faults)
    return chosen


def encode(call: Call) -> None:
    chosen = choose(call, onnx.ModelProto.FromString(call.request.model))
    with zipfile.ZipFile(call.request.path, "x") as archive:
        for name, tensor in chosen.items():
            # A ZipInfo has a fixed date, so the same model gives the same bytes.
            with archive.open(zipfile.ZipInfo(name + ".npy"), "w", force_zip64=True) as target:
                pack(call, tensor, target)
    call.result.written.append(os.path.basename(call.request.path))


def pack(call: Call, tensor: TensorProto, target: IO[bytes]) -> None:
    header = {
        "descr": npy.dtype_to_descr(DTYPES[tensor.data_type]),
        "fortran_order": False,
        "shape": tuple(tensor.dims),
    }
    npy.write_array_header_1_0(target, header)
    if tensor.data_location != TensorProto.EXTERNAL:
        target.write(numpy_helper.to_array(tensor).tobytes())
        call.progress(0)
        return
    reference = {entry.key: entry.value for entry in tensor.external_data}
    with open(reference["location"], "rb") as source:
        source.seek(int(reference.get("offset", 0)))
        copy(call, source, target, int(reference["length"]))


if __name__ == "__main__":
    serve(DESCRIPTION, {"Decode": decode, "Encode": encode})
