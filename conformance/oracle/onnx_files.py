"""Ask the reference implementation about ONNX files: how they compare, and whether they are valid."""

from pathlib import Path

import onnx
from google.protobuf import descriptor_pb2


def difference(original: str, copy: str) -> str:
    """Say how a copy falls short of the original, or return nothing."""
    model = onnx.load(original)
    saved = model.SerializeToString()
    if onnx.load(copy).SerializeToString() != saved:
        return "the models differ"
    if Path(original).read_bytes() == saved and Path(copy).read_bytes() != saved:
        return "the bytes differ, though the reference keeps them"
    return ""


def complaint(path: str, with_shapes: bool = False) -> str:
    """Return the checker's objection to a file, or nothing."""
    try:
        onnx.checker.check_model(path, full_check=with_shapes)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def save_external(original: str, copy: str, one_file: bool) -> None:
    """Save a model with every tensor as external data, as the reference lays it out."""
    onnx.save(
        onnx.load(original),
        copy,
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        location="weights.bin",
        size_threshold=0,
    )


def write_descriptor(path: str) -> None:
    """Write the FileDescriptorProto of the reference's schema."""
    file = descriptor_pb2.FileDescriptorProto()
    onnx.ModelProto.DESCRIPTOR.file.CopyToProto(file)
    Path(path).write_bytes(file.SerializeToString())
