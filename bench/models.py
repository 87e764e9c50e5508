"""What the comparison needs to know of a model file: inputs to feed it, and its arithmetic."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

TYPE_NAMES = {value: name.lower() for name, value in vars(schema.TensorType).items()}
BYTE_TYPES = (schema.TensorType.INT8, schema.TensorType.UINT8)


def shape_of(tensor: Any) -> list[int]:
    return [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]


def sample(dtype: np.dtype[Any], shape: list[int], rng: np.random.Generator) -> NDArray[Any]:
    """Noise, except that wide integers stay small, since they usually index something."""
    if dtype.kind not in "iu":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    if dtype.itemsize >= 4:
        return np.asarray(rng.integers(0, 4, shape), dtype)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape), dtype)


def multiply_adds(kind: int, inputs: list[Any], output: Any, operator: Any) -> int:
    """By the direct algorithm, so a Winograd kernel can pass 100% of the peak."""
    kinds = schema.BuiltinOperator
    results = math.prod(shape_of(output))
    if kind in (kinds.CONV_2D, kinds.FULLY_CONNECTED):
        return results * math.prod(shape_of(inputs[1])[1:])
    if kind == kinds.DEPTHWISE_CONV_2D:
        return results * math.prod(shape_of(inputs[1])[1:3])
    if kind == kinds.TRANSPOSE_CONV:
        return math.prod(shape_of(inputs[2])) * math.prod(shape_of(inputs[1])[:3])
    if kind == kinds.BATCH_MATMUL:
        options, table = schema.BatchMatMulOptions(), operator.BuiltinOptions()
        if table is not None:
            options.Init(table.Bytes, table.Pos)
        return results * shape_of(inputs[0])[-2 if table is not None and options.AdjX() else -1]
    return 0


def save_all(arrays: Iterable[NDArray[Any]], folder: Path) -> list[Path]:
    paths: list[Path] = []
    for array in arrays:
        paths.append(folder / f"{len(paths)}.npy")
        np.save(paths[-1], array)
    return paths


class OnnxFile:
    """Its inputs are those of a .npz file of the same name, or noise with free dimensions of 1."""

    def __init__(self, path: Path) -> None:
        import onnx

        graph = onnx.load(path, load_external_data=False).graph
        weights = {tensor.name for tensor in graph.initializer}
        rng, beside = np.random.default_rng(0), path.with_suffix(".npz")
        given = np.load(beside) if beside.exists() else {}
        self._inputs = []
        for port in (port for port in graph.input if port.name not in weights):
            declared = port.type.tensor_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
            noise = sample(dtype, [dim.dim_value or 1 for dim in declared.shape.dim], rng)
            self._inputs.append(given.get(port.name, noise))

    def write_inputs(self, folder: Path) -> list[Path]:
        return save_all(self._inputs, folder)

    def work(self) -> dict[str, int]:
        """Not counted."""
        return {}


class ModelFile:
    """Describes the first subgraph, with the composite operators that PyTorch's exports have."""

    def __init__(self, path: Path) -> None:
        self._model = schema.Model.GetRootAs(path.read_bytes(), 0)
        self._graph = self._model.Subgraphs(0)

    def write_inputs(self, folder: Path) -> list[Path]:
        rng = np.random.default_rng(0)
        tensors = map(self._graph.Tensors, self._graph.InputsAsNumpy())
        arrays = (sample(np.dtype(TYPE_NAMES[t.Type()]), shape_of(t), rng) for t in tensors)
        return save_all(arrays, folder)

    def work(self) -> dict[str, int]:
        """Multiply-adds of convolutions and matrix products, by the arithmetic that they use."""
        total = {"float32": 0, "int8": 0}
        self._add_work(self._graph, total)
        return total

    def _add_work(self, graph: Any, total: dict[str, int]) -> None:
        for index in range(graph.OperatorsLength()):
            operator = graph.Operators(index)
            if operator.OutputsLength() == 0:
                continue
            code = self._model.OperatorCodes(operator.OpcodeIndex())
            kind = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
            if kind == schema.BuiltinOperator.STABLEHLO_COMPOSITE:
                options, table = schema.StableHLOCompositeOptions(), operator.BuiltinOptions2()
                options.Init(table.Bytes, table.Pos)
                self._add_work(self._model.Subgraphs(options.DecompositionSubgraphIndex()), total)
                continue
            reads = [operator.Inputs(i) for i in range(operator.InputsLength())]
            inputs = [graph.Tensors(i) for i in reads if i >= 0]
            output = graph.Tensors(operator.Outputs(0))
            # With 8-bit weights, float inputs are rounded to 8 bits too.
            has_bytes = any(tensor.Type() in BYTE_TYPES for tensor in inputs)
            is_int8 = has_bytes and output.Type() != schema.TensorType.INT16
            total["int8" if is_int8 else "float32"] += multiply_adds(kind, inputs, output, operator)
