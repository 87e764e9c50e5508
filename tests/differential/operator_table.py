"""Writes the table of docs/operators.md, by asking each backend about models of every operator.

    .venv/bin/python tests/differential/operator_table.py [BUILD_FOLDER]

The column of a backend that this machine lacks stays as it is.
"""

import contextlib
import json
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from graphs import KINDS, QUANTIZED, Graph
from recipes import Recipe, all_recipes

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "operators.md"
HEADING = "## Operator by type by backend"
BACKENDS = ("reference", "cpu", "onednn", "opencl")

IMAGE, CHANNELS = [1, 8, 8, 8], [8]
POOLING = {"raw": struct.pack("<10i", 1, 2, 2, 2, 2, *[0] * 5)}
# The operators that LiteRT lacks, and that so have no recipe: their inputs, outputs and options.
OTHERS = {
    "Einsum": ([[4, 4], [4, 4]], 1, {"equation": "ij,jk->ik"}),
    "Erf": ([IMAGE], 1, {}),
    "FusedBatchNormV3": ([IMAGE, *[CHANNELS] * 4], 1, {}),
    "GRU": ([[2, 1, 4], [12, 4], [12], [12, 4], [12], [1, 4]], 1, {}),
    "INSTANCE_NORM": ([IMAGE, CHANNELS, CHANNELS], 1, {}),
    "MatrixBandPart": ([IMAGE, 1, 1], 1, {}),
    "MaxPoolingWithArgmax2D": ([IMAGE], 2, POOLING),
    "MaxUnpooling2D": ([IMAGE, IMAGE], 1, POOLING),
    "RMS_NORM": ([IMAGE, CHANNELS], 1, {}),
    "ROPE": ([IMAGE, CHANNELS, CHANNELS], 1, {}),
}


def build_other(g, op, kind):
    shapes, count, options = OTHERS[op]

    def operand(shape):
        if isinstance(shape, int):
            return g.constant(shape)
        is_weights = shape == CHANNELS or (op == "GRU" and shape is not shapes[0])
        return g.fill(g.tensor(kind, shape)) if is_weights else g.input(kind, shape)

    g.op(op, [*map(operand, shapes)], *(g.tensor(kind) for _ in range(count)), **options)


def graphs_of(recipe):
    """In every kind, and not only in those that LiteRT can check."""
    is_general = all(kind in KINDS for kind in recipe.kinds)
    for kind in KINDS if is_general else recipe.kinds:
        # Some recipes have no model for some kinds.
        with contextlib.suppress(LookupError, ValueError):
            for seed in range(4 if kind in ("float32", *QUANTIZED) or " " in kind else 1):
                graph = recipe.graph(kind, seed)
                fix_shape_operands(graph)
                yield kind, graph


def fix_shape_operands(graph: Graph):
    """Backends are asked only once an operator's shapes are known."""
    name, inputs, *_ = graph.operators[-1]
    for tensor in list(graph.inputs):
        is_index = tensor.kind.startswith("int") and callable(tensor.values)
        if (is_index and (tensor is not inputs[0] or name == "FILL")) or name in (
            "RANGE",
            "UNIQUE",
            "WHERE",
        ):
            graph.inputs.remove(graph.fill(tensor, tensor.values))


def survey(driver):
    """For each backend of this machine, and each operator, the kinds that it takes."""
    recipes = all_recipes() + [Recipe(name, KINDS, build_other) for name in OTHERS]
    models = [(r.operator, kind, graph) for r in recipes for kind, graph in graphs_of(r)]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, str(position)) for position in range(len(models))]
        for path, (_, _, graph) in zip(paths, models, strict=True):
            path.write_bytes(graph.serialize())
        listing = "".join(f"{path}\n" for path in paths)
        done = subprocess.run([driver], input=listing, capture_output=True, text=True, check=True)
    taken = {}
    for backend, positions in json.loads(done.stdout).items():
        taken[backend] = defaultdict(set)
        for position in positions:
            taken[backend][models[position][0]].add(models[position][1])
    return taken


GROUPS = {
    "any": KINDS,
    "floats": ("float32", "float16", "float64"),
    "quantized": QUANTIZED,
    "integers": tuple(kind for kind in KINDS if "int" in kind and kind not in QUANTIZED),
}


def cell(kinds):
    words, rest = [], set(kinds)
    for name, members in GROUPS.items():
        if rest.issuperset(members):
            words.append(name)
            rest -= set(members)
    order = {kind: place for place, kind in enumerate(KINDS)}
    return ", ".join(words + sorted(rest, key=lambda kind: (order.get(kind, len(KINDS)), kind)))


def current_page(driver):
    prose, _, table = PAGE.read_text().partition(HEADING)
    rows = [[c.strip() for c in line.split("|")[1:-1]] for line in table.splitlines() if line]
    old = {row[0]: dict(zip(BACKENDS, row[1:], strict=True)) for row in rows[2:]}
    taken = survey(driver)
    lines = [["operator", *(f"`{backend}`" for backend in BACKENDS)], ["---"] * 5]
    for operator in sorted(taken["reference"], key=str.upper):
        kept = old.get(operator, {})
        cells = [cell(taken[b][operator]) if b in taken else kept.get(b, "") for b in BACKENDS]
        lines.append([operator, *cells])
    return f"{prose}{HEADING}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(current_page(Path(*sys.argv[1:2] or [ROOT / "build"], "offers_driver")))
