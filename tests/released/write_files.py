"""Writes what users store, with the build of a release, for test_released_files.py to open.

    python tests/released/write_files.py BUILD tests/released/VERSION

Files that are in the repository are never written again: each release adds a folder.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))
from small_models import Graph, Model, arithmetic, count_down  # noqa: E402


def normalized_layer():
    """A layer norm as exporters spell it out, between two fully connected layers."""
    graph = Graph(Model())
    random = np.random.default_rng(0)

    def add(kind, inputs, width, options=None, **fields):
        result = graph.tensor(f"t{len(graph.tree.operators)}", [1, 6, width])
        graph.op(kind, inputs, [result], options, **fields)
        return result

    def connect(x):
        weights = graph.constant(random.uniform(-1, 1, (16, 16)), "float32")
        return add("FULLY_CONNECTED", [x, weights, -1], 16, "FullyConnectedOptions", keepNumDims=1)

    def mean(x):
        return add("MEAN", [x, graph.constant([2], "int32")], 1, "ReducerOptions", keepDims=True)

    x = graph.tensor("x", [1, 6, 16])
    inner = connect(x)
    centred = add("SUB", [inner, mean(inner)], 16)
    variance = mean(add("MUL", [centred, centred], 16))
    scale = add("RSQRT", [add("ADD", [variance, graph.constant(1e-5, "float32")], 1)], 1)
    return graph.finish([x], [connect(add("MUL", [centred, scale], 16))]).content()


def main(build, folder):
    sys.path.insert(0, str(build / "python"))
    import triga

    folder.mkdir()
    os.chdir(folder)
    models = {"norm": normalized_layer(), "loop": count_down(), "signatures": arithmetic()}
    for name, content in models.items():
        Path(f"{name}.tflite").write_bytes(content)
    Path("fashion.tflite").write_bytes((TESTS.parent / "demo" / "fashion.tflite").read_bytes())
    Path("rules.part").write_text(
        "[partition]\nbackends=cpu,reference\ndefault=cpu\ncomply=opcode\n"
        "[OPCODE]\nFULLY_CONNECTED=reference\n"
    )
    npu = str(build / "libsimulated_npu.so")
    plans = {
        "one_thread": ("fashion", {"backends": "cpu", "threads": 1}),
        "tuned": ("fashion", {"backends": "cpu", "threads": 2, "profile": "profile.json"}),
        "reference": ("fashion", {"backends": "reference", "threads": 1}),
        "pinned": ("fashion", {"rules": "rules.part", "threads": 2, "executor": "parallel"}),
        "plug_in": ("fashion", {"backends": [npu, "cpu"], "scheduler": "priority", "threads": 2}),
        "shuffled": ("fashion", {"backends": [npu, "cpu", "reference"], "scheduler": "shuffle"}),
        "norm": ("norm", {"rules": "rules.part", "threads": 2}),
        "loop": ("loop", {"backends": "reference"}),
        "signatures": ("signatures", {"backends": "reference", "signature": "negate"}),
    }
    expected = {}
    for name, (model, options) in plans.items():
        session = triga.Session(f"{model}.tflite", **options)
        if "profile" in options:
            session.tune(budget=1)
        session.save_plan(f"{name}.plan.json")
        told = json.loads(session.explain("json"))
        expected[name] = {
            "model": model,
            "signature": options.get("signature", ""),
            "threads": told["threads"],
            "executor": told["executor"],
            "backends": {
                operator: step["backend"]
                for step in told["steps"]
                for operator in step.get("operators", [])
            },
        }
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    Path("fashion.tflite").unlink()

    session = triga.Session(models["norm"], plan="norm.plan.json", threads=2)
    Path("session.pickle").write_bytes(pickle.dumps(session))
    cut = [build / "triga", "partition", "norm.tflite", "--rules", "rules.part", "-o"]
    subprocess.run([*cut, "parts"], check=True)
    subprocess.run([*cut, "package", "--nnpackage"], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRIGA_CACHE_DIR"] = cache
        main(*(Path(argument).resolve() for argument in sys.argv[1:]))
