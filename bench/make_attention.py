#!/usr/bin/env python3
"""Writes attention alone as .tflite models, one for each length, for compare.py to time.

Each takes the queries, keys and values of 4 heads of 64, and is written out as litert-torch does.
The causal ones also compare the positions, and mask the scores by that.
"""

import argparse
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

HEADS, DEPTH = 4, 64


class Writer:
    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def tensor(self, shape: list[int], dtype: str = "float32", buffer: int = 0) -> int:
        index, code = len(self.graph.tensors), getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(schema.TensorT(shape, code, buffer, f"t{index}"))
        return index

    def input(self, shape: list[int], dtype: str = "float32") -> int:
        index = self.tensor(shape, dtype)
        self.graph.inputs.append(index)
        return index

    def constant(self, values: Any, dtype: str = "float32") -> int:
        array = np.asarray(values, dtype)
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(list(array.shape), dtype, len(self.model.buffers) - 1)

    def op(self, name: str, inputs: list[int], shape: list[int], dtype: str = "float32") -> int:
        output, code = self.tensor(shape, dtype), getattr(schema.BuiltinOperator, name)
        operator = schema.OperatorT(len(self.model.operatorCodes), inputs, [output])
        if name == "SOFTMAX":
            operator.builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
            operator.builtinOptions = schema.SoftmaxOptionsT(beta=1.0)
        self.model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        self.graph.operators.append(operator)
        return output

    def finish(self, output: int) -> bytes:
        self.graph.outputs = [output]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def attention(tokens: int, causal: bool) -> bytes:
    writer = Writer()
    rows, square = [1, HEADS, tokens, DEPTH], [1, HEADS, tokens, tokens]
    query, key, value = (writer.input(rows) for _ in range(3))
    order = writer.constant([0, 1, 3, 2], "int32")
    key = writer.op("TRANSPOSE", [key, order], [1, HEADS, DEPTH, tokens])
    scores = writer.op("BATCH_MATMUL", [query, key], square)
    scores = writer.op("MUL", [scores, writer.constant(DEPTH**-0.5)], square)
    if causal:
        positions = np.arange(tokens)
        pair = [writer.constant(p, "int32") for p in (positions[None], positions[:, None])]
        shown = writer.op("LESS_EQUAL", pair, square[2:], "bool")
        numbers = [writer.constant(0), writer.constant(-np.inf)]
        mask = writer.op("SELECT_V2", [shown, *numbers], square[2:])
        scores = writer.op("ADD", [scores, mask], square)
    weights = writer.op("SOFTMAX", [scores], square)
    return writer.finish(writer.op("BATCH_MATMUL", [weights, value], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tokens", type=int, nargs="*", default=[1024, 4096, 16000])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for tokens in args.tokens:
        for name, causal in (("attention", False), ("causal_attention", True)):
            (args.folder / f"{name}_{tokens}.tflite").write_bytes(attention(tokens, causal))


if __name__ == "__main__":
    main()
