"""Damage ONNX models in many small ways, and ask the reference's full check about each."""

import random
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, helper, numpy_helper

Mutation = Callable[[random.Random, ModelProto], None]
MUTATIONS: list[Mutation] = []
ELEMENT_TYPES = [1, 2, 3, 6, 7, 8, 9, 10, 11, 16]
OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})
LARGEST_MODEL = 400_000


def mutation(function: Mutation) -> Mutation:
    """Register a mutation. It may raise IndexError if the model has nothing for it to change."""
    MUTATIONS.append(function)
    return function


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def any_node(rng: random.Random, model: ModelProto) -> NodeProto:
    return rng.choice([node for graph in graphs(model.graph) for node in graph.node])


def any_attribute(rng: random.Random, model: ModelProto, kind: int) -> AttributeProto:
    return rng.choice(
        [a for graph in graphs(model.graph) for node in graph.node for a in node.attribute if a.type == kind]
    )


def any_declaration(rng: random.Random, model: ModelProto) -> onnx.TypeProto.Tensor:
    values = [v for graph in graphs(model.graph) for v in (*graph.input, *graph.output, *graph.value_info)]
    return rng.choice([v.type.tensor_type for v in values if v.type.HasField("tensor_type")])


@mutation
def change_operator(rng: random.Random, model: ModelProto) -> None:
    any_node(rng, model).op_type = rng.choice([*OPERATORS, "Convv"])


@mutation
def change_opset(rng: random.Random, model: ModelProto) -> None:
    opset = rng.choice(model.opset_import)
    opset.version = rng.randint(1, 5 if opset.domain else onnx.defs.onnx_opset_version())


@mutation
def change_arity(rng: random.Random, model: ModelProto) -> None:
    node = any_node(rng, model)
    if rng.random() < 0.3:
        node.output.append("extra")
    elif rng.random() < 0.5:
        node.input.append(rng.choice(node.input))
    else:
        node.input.pop()


@mutation
def rewire(rng: random.Random, model: ModelProto) -> None:
    inputs = any_node(rng, model).input
    name = rng.choice(["", "missing", *(v.name for v in model.graph.input), *inputs])
    inputs[rng.choice(range(len(inputs)))] = name


@mutation
def drop_attribute(rng: random.Random, model: ModelProto) -> None:
    attributes = any_node(rng, model).attribute
    attributes.remove(rng.choice(attributes))


@mutation
def add_attribute(rng: random.Random, model: ModelProto) -> None:
    node = any_node(rng, model)
    known = [name for s in onnx.defs.get_all_schemas() if s.name == node.op_type for name in sorted(s.attributes)]
    values: list[object] = [rng.randint(-4, 6), rng.randint(0, 2), 0.5, "word", [1, 2], [1, 1, 1, 1]]
    node.attribute.append(helper.make_attribute(rng.choice([*known, "junk"]), rng.choice(values)))


@mutation
def change_int(rng: random.Random, model: ModelProto) -> None:
    any_attribute(rng, model, AttributeProto.INT).i = rng.choice([-7, -2, -1, 0, 1, 2, 3, 7, 99])


@mutation
def change_ints(rng: random.Random, model: ModelProto) -> None:
    ints = any_attribute(rng, model, AttributeProto.INTS).ints
    ints[:] = changed(rng, list(ints))


def changed(rng: random.Random, values: list[int]) -> list[int]:
    at, value = rng.choice(range(len(values))), rng.choice([-2, -1, 0, 1, 2, 3, 9])
    return rng.choice([values[:-1], [*values, value], [*values[:at], value, *values[at + 1 :]]])


@mutation
def change_element_type(rng: random.Random, model: ModelProto) -> None:
    any_declaration(rng, model).elem_type = rng.choice(ELEMENT_TYPES)


@mutation
def change_size(rng: random.Random, model: ModelProto) -> None:
    rng.choice(any_declaration(rng, model).shape.dim).dim_value += rng.randint(1, 3)


@mutation
def change_rank(rng: random.Random, model: ModelProto) -> None:
    dims = any_declaration(rng, model).shape.dim
    if rng.random() < 0.5:
        dims.pop()
    else:
        dims.add().dim_value = rng.randint(1, 3)


@mutation
def change_constant(rng: random.Random, model: ModelProto) -> None:
    tensor = rng.choice(model.graph.initializer)
    array = numpy_helper.to_array(tensor)
    if array.dtype == np.int64 and array.ndim == 1:
        array = np.array(changed(rng, array.tolist()), np.int64)
    else:
        array = rng.choice([array[np.newaxis], array.reshape(-1)[1:], np.zeros(array.shape, np.int16)])
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def with_constants(path: Path) -> ModelProto:
    """Load a test model with its small inputs, but the first, as initializers, as real models have them."""
    model = onnx.load(path)
    for i, value in reversed(list(enumerate(model.graph.input))[1:]):
        data = path.with_name("test_data_set_0") / f"input_{i}.pb"
        if model.ir_version > 3 and value.type.HasField("tensor_type") and data.exists() and data.stat().st_size < 200:
            model.graph.initializer.append(onnx.load_tensor(data))
            model.graph.initializer[-1].name = value.name
            del model.graph.input[i]
    return model


def objection(model: bytes) -> str:
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        return str(error).strip() or "rejected"
    return ""


def complaint(path: Path) -> str:
    """Return the full check's objection to a file, or nothing."""
    return objection(path.read_bytes())


def write_rejected(sources: list[str], folder: Path, count: int) -> dict[str, str]:
    """Write mutants until the reference has rejected so many, and return its objection to each, by path."""
    rng = random.Random(0)
    small = [path for path in map(Path, sources) if path.stat().st_size < LARGEST_MODEL and not complaint(path)]
    objections: dict[str, str] = {}
    checker = ProcessPoolExecutor(1)  # some mutants crash the reference
    while len(objections) < count:
        source, mutate = rng.choice(small), rng.choice(MUTATIONS)
        model = with_constants(source) if rng.random() < 0.5 else onnx.load(source)
        try:
            mutate(rng, model)
            why = checker.submit(objection, model.SerializeToString()).result()
        except IndexError:
            continue
        except BrokenProcessPool:
            checker = ProcessPoolExecutor(1)
            continue
        if why:
            path = folder / f"{len(objections)}-{mutate.__name__}-{source.parent.name}.onnx"
            path.write_bytes(model.SerializeToString())
            objections[str(path)] = why
    checker.shutdown()
    return objections
