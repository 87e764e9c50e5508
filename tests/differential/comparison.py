"""Runs models in LiteRT and in Triga, and compares the answers."""

import contextlib
import copy
import json
import subprocess
from dataclasses import dataclass

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from graphs import Graph

# As many as driver.cc makes.
RUNS = 3


@dataclass
class Trial:
    """A model, the inputs of each of its runs, and all the outputs expected, run after run."""

    name: str
    graph: Graph
    model: bytes
    inputs: list
    expected: list
    # How much further each of them may be off than the graph's tolerance allows.
    margins: list | None = None


def open_litert(model, trusts_reference):
    """With its reference kernels, or with the others for an operator that only they have."""
    if trusts_reference:
        with contextlib.suppress(ValueError):
            kernels = OpResolverType.BUILTIN_REF
            return Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=model, experimental_op_resolver_type=kernels)


def litert_outputs(graph, inputs):
    """Those of all the runs; None if LiteRT cannot run the graph."""
    outputs = []
    try:
        interpreter = open_litert(graph.serialize(), graph.trusts_reference)
        interpreter.allocate_tensors()
        for values in inputs:
            for index, value in zip(graph.indices(graph.inputs), values, strict=True):
                interpreter.set_tensor(index, value)
            interpreter.invoke()
            outputs += [read_output(interpreter, i) for i in graph.indices(graph.outputs)]
    except (RuntimeError, ValueError):
        return None
    return outputs


def litert_trial(name, graph):
    """None if LiteRT cannot run the graph."""
    inputs = [graph.sample_inputs() for _ in range(RUNS)]
    if (expected := litert_outputs(graph, inputs)) is None:
        return None
    trial = Trial(name, graph, graph.serialize(), inputs, expected)
    if graph.is_hybrid_product:
        trial.expected, trial.margins = exact_product(graph, inputs)
    return trial


def exact_product(graph, inputs):
    """A hybrid product's results in float, and the most that rounding its input can move them.

    A value moves by at most half a step, and a step is at most 1/127 of the largest magnitude.
    """
    twin = copy.deepcopy(graph)
    [(name, operands, _, _, options)] = twin.operators
    weights = operands[1]
    real = real_weights(weights)
    weights.kind, weights.scales, weights.data = "float32", [], real.tobytes()
    exact = litert_outputs(twin, inputs)

    weights.data = np.abs(real).tobytes()
    for bias in filter(None, operands[3 if name == "TRANSPOSE_CONV" else 2 :]):
        bias.data = bytes(len(bias.data))
    if "fused_activation_function" in options:
        options["fused_activation_function"] = 0
    moves = [[np.minimum(np.abs(x), np.abs(x).max() / np.float32(254))] for [x] in inputs]
    return exact, litert_outputs(twin, moves)


def real_weights(weights):
    stored = np.frombuffer(weights.data, np.int8)
    if weights.kind == "qint4":
        stored = np.stack([stored << 4 >> 4, stored >> 4], -1).ravel()[: np.prod(weights.shape)]
    along_axis = [-1 if axis == weights.axis else 1 for axis in range(len(weights.shape))]
    return stored.reshape(weights.shape) * np.float32(weights.scales).reshape(along_axis)


def read_output(interpreter, index):
    details = next(d for d in interpreter.get_output_details() if d["index"] == index)
    if 0 in details["shape"]:
        return np.zeros(details["shape"], details["dtype"])
    return np.array(interpreter.get_tensor(index))


def formula_trial(name, graph, formula):
    """For what LiteRT lacks: `formula` takes the inputs and returns a list of the outputs."""
    inputs = [graph.sample_inputs() for _ in range(RUNS)]
    expected = [np.asarray(output) for values in inputs for output in formula(*values)]
    return Trial(name, graph, graph.serialize(), inputs, expected)


def difference(got, want, tensor, graph, margin):
    """What is wrong with one output; None if nothing is."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "fc":
        tolerance = max(graph.tolerance, 4 * float(np.finfo(want.dtype).eps))
        size = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        good = np.isclose(got, want, tolerance, tolerance * size + margin, equal_nan=True)
    elif tensor.scales:
        good = np.abs(got.astype(np.int64) - want) <= graph.steps
    else:
        good = got == want
    if good.all():
        return None
    worst = np.argmax(np.where(good, -1, np.abs(got.astype(complex) - want)))
    return f"{np.sum(~good)} of {good.size} differ, as {got.flat[worst]} from {want.flat[worst]}"


def first_difference(trial, report, raw):
    if "error" in report:
        return report["error"]
    offset, tensors = 0, trial.graph.outputs * RUNS
    outputs = zip(report["outputs"], trial.expected, tensors, strict=True)
    for position, (form, want, tensor) in enumerate(outputs):
        got = np.frombuffer(raw, form["type"], int(np.prod(form["shape"])), offset)
        offset += got.nbytes
        margin = trial.margins[position] if trial.margins else 0
        if problem := difference(got.reshape(form["shape"]), want, tensor, trial.graph, margin):
            return "run {}, output {}: {}".format(*divmod(position, len(tensors) // RUNS), problem)
    return None


def differences(trials, driver, scratch):
    """One line for each trial and choice of backends that goes wrong. Models stay in `scratch`."""
    folders = [scratch / trial.name for trial in trials]
    for trial, folder in zip(trials, folders, strict=True):
        folder.mkdir()
        (folder / "model").write_bytes(trial.model)
        (folder / "inputs").write_bytes(b"".join(v.tobytes() for run in trial.inputs for v in run))
        (folder / "outputs").touch()
    found = []
    for backends in ("reference", "default"):
        done = subprocess.run([driver, backends, *folders], capture_output=True, text=True)
        reports = [json.loads(line) for line in done.stdout.splitlines()]
        assert done.returncode == 0, (
            f"{backends} died at {folders[len(reports) :][:1]}: {done.stderr}"
        )
        for trial, folder, report in zip(trials, folders, reports, strict=True):
            if problem := first_difference(trial, report, (folder / "outputs").read_bytes()):
                found.append(f"{trial.name} on {backends}: {problem}")
    return found
