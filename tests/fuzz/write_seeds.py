"""Writes the differential tests' models into a folder: every operator, in each of its types."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "differential"))

from graphs import Graph
from onnx.backend.test.case.node import collect_testcases
from recipes import all_recipes
from test_networks import Network

LARGEST = 8192
# For the operators that LiteRT lacks, and that so have no recipe: operands' shapes, and options.
CUSTOM: dict[str, tuple[list[list[int]], dict[str, object]]] = {
    "Einsum": ([[2, 3], [3, 2]], {"equation": "ij,jk->ik"}),
    "Erf": ([[3]], {}),
    "BatchMatMulV2": ([[2, 2, 3], [2, 3]], {"adj_y": True}),
    "FusedBatchNormV3": (
        [[1, 2, 2, 3], [3], [3], [3], [3]],
        {"epsilon": 0.1, "is_training": False},
    ),
}


def graphs() -> Iterator[Graph]:
    for recipe in all_recipes():
        yield from (recipe.graph(kind, seed) for kind in recipe.kinds for seed in range(2))
    for kind in ("float32", "qint8", "quint8"):
        yield from (Network(kind, seed).grow() for seed in range(30))
    for code, (shapes, options) in CUSTOM.items():
        graph = Graph(0)
        inputs = [graph.input("float32", shape) for shape in shapes]
        graph.op(code, inputs, graph.tensor("float32"), **options)
        yield graph


def onnx_models() -> Iterator[bytes]:
    """The first few of the ONNX standard's tests of each operator."""
    seen: Counter[str] = Counter()
    for case in collect_testcases(None):
        operators = " ".join(sorted({node.op_type for node in case.model.graph.node}))
        seen[operators] += 1
        if seen[operators] <= 3:
            yield case.model.SerializeToString()


def main() -> None:
    for number, content in enumerate(onnx_models()):
        if len(content) <= LARGEST:
            (Path(sys.argv[1]) / f"seed{number}.onnx").write_bytes(content)
    for number, graph in enumerate(graphs()):
        content = graph.serialize()
        if len(content) <= LARGEST:
            (Path(sys.argv[1]) / f"seed{number}.tflite").write_bytes(content)


if __name__ == "__main__":
    main()
