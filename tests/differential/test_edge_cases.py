"""Models at the edges of what files and numbers hold, on each backend that runs on the CPU."""

import subprocess
import sys

import numpy as np
import pytest
from comparison import litert_trial
from graphs import Graph
from weighted_recipes import parameters

BACKENDS = ("cpu", "onednn", "reference")
ISAS = ("baseline", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "neon", "neon_dot", "neon_i8mm")


def choose(backend):
    return ["--backends", backend, "--scheduler", "priority"]


@pytest.mark.parametrize(
    ("backend", "isa"), [*(("cpu", isa) for isa in ISAS), ("onednn", None), ("reference", None)]
)
def test_known_faults_are_mended(backend, isa, shared, triga, monkeypatch):
    if isa:
        monkeypatch.setenv("TRIGA_MAX_ISA", isa)
    listed = triga("backends", status=None).stdout
    if isa and f" {isa}," not in listed:
        pytest.skip(f"this processor lacks {isa}")
    command = [sys.executable, "-B", shared / "tools" / "check_cases.py", "--triga", triga]
    done = subprocess.run(
        [*command, shared / "faults", "--", *choose(backend)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(params=BACKENDS)
def run(request, triga, save, tmp_path):
    """Gives a graph's first output for some inputs, having also put it through `verify`."""

    def run_graph(graph, *inputs):
        words = [save("model.tflite", graph.serialize()), *choose(request.param)]
        for position, value in enumerate(inputs):
            words += ["-i", save(f"in{position}.npy", value)]
            words += ["--shape", f"t{position}=" + ",".join(map(str, value.shape))]
        triga("run", *words, "-o", tmp_path / "out")
        triga("verify", *words)
        return np.load(tmp_path / "out" / "0.npy")

    return run_graph


def convolution(g, x, filters, size, stride=1):
    rest = parameters(g, x.kind, x, [filters, size, size, x.shape[3]], 0, 9, needs_bias=True)
    output = g.tensor(x.kind, [1, 1, 1, filters])
    return g.op("CONV_2D", [x, *rest], output, padding=1, stride_h=stride, stride_w=stride)


@pytest.mark.parametrize("kind", ["float32", "qint8"])
def test_an_input_that_is_too_small_gives_an_empty_result(kind, run):
    g = Graph(0)
    x = convolution(g, convolution(g, g.input(kind, [1, 9, 9, 8]), 8, 3), 8, 3, stride=3)
    g.op("ADD", [x, x], g.like(x))
    dtype = kind.removeprefix("q")
    for given, expected in [((1, 4, 9), (1, 0, 2)), ((1, 9, 2), (1, 2, 0)), ((0, 5, 5), (0, 1, 1))]:
        assert run(g, np.zeros((*given, 8), dtype)).shape == (*expected, 8)


def test_what_follows_an_empty_tensor_is_still_computed(run):
    g = Graph(0)
    x, y = g.input("float32", [1, 3, 4]), g.input("float32", [1, 2, 4])
    joined = g.op("CONCATENATION", [g.op("TANH", [x], g.like(x)), y], g.like(x), axis=1)
    g.op("ADD", [joined, g.op("SUM", [x, g.constant([1])], g.like(x), keep_dims=True)], g.like(x))
    given = g.sample(y)
    np.testing.assert_array_equal(run(g, np.zeros((1, 0, 4), np.float32), given), given)


@pytest.mark.parametrize("size", [3, 6])
def test_a_transposed_convolution_refuses_a_resize_that_does_not_fit(size, triga, save):
    g = Graph(0)
    operands = [g.constant([1, 8, 8, 2]), g.weights("float32", [2, 2, 2, 3], 1)]
    operands.append(g.input("float32", [1, 4, 4, 3]))
    g.op("TRANSPOSE_CONV", operands, g.tensor("float32"), stride_h=2, stride_w=2)
    message = triga.refusal("run", save("m.tflite", g.serialize()), "--shape", f"1,4,{size},3")
    assert f"an input of shape [1,4,{size},3] does not give the output shape [1,8,8,2]" in message


def logistic(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


@pytest.mark.parametrize(
    ("op", "options", "formula"),
    [
        ("SWISH", {}, lambda x: x * logistic(x)),
        ("HARD_SWISH", {}, lambda x: np.maximum(x, 0)),
        ("GELU", {"approximate": False}, lambda x: np.maximum(x, 0)),
        ("GELU", {"approximate": True}, lambda x: np.maximum(x, 0)),
        ("ELU", {}, lambda x: np.maximum(x, -1)),
        ("TANH", {}, np.sign),
        ("SOFTMAX", {"beta": 1.0}, lambda x: (top := x == x.max(1)[:, None]) / top.sum(1)[:, None]),
    ],
)
def test_activations_of_the_largest_floats(op, options, formula, run):
    most = np.finfo(np.float32).max
    given = np.float32([[-most, -1e38, -1e30, -1e9, -200, 200, 1e30, most], [-most] * 8])
    g = Graph(0)
    x = g.input("float32", given.shape)
    if op == "SWISH":
        g.op("MUL", [x, g.op("LOGISTIC", [x], g.like(x))], g.like(x))
    else:
        g.op(op, [x], g.like(x), **options)
    np.testing.assert_allclose(run(g, given), formula(given.astype(float)), 1e-5, 1e-6)


@pytest.mark.parametrize("op", ["MEAN", "SUM"])
@pytest.mark.parametrize("axis", [0, 1])
def test_long_int16_reductions(op, axis, run):
    count, g = 1 << 17, Graph(0)
    given = np.moveaxis(np.full((count, 2), 32765, np.int16), 0, axis).copy()
    x = g.feed(g.fixed("qint16", 1.0, 0, given.shape))
    g.op(op, [x, g.constant([axis])], g.fixed("qint16", count if op == "SUM" else 1.0), keep_dims=0)
    np.testing.assert_allclose(run(g, given), [32765, 32765], atol=1)


def with_dead_weights(op, kind, scale, per_channel):
    g = Graph([len(op), len(kind)])
    x = g.input("float32" if kind.startswith("hybrid") else kind, [1, 5, 5, 8])
    shape, axis, options = {
        "CONV_2D": ([8, 3, 3, 8], 0, {"stride_h": 1, "stride_w": 1}),
        "DEPTHWISE_CONV_2D": (
            [1, 3, 3, 8],
            3,
            {"stride_h": 1, "stride_w": 1, "depth_multiplier": 1},
        ),
        "FULLY_CONNECTED": ([8, 8], 0, {}),
    }[op]
    weights, bias = parameters(g, kind, x, shape, axis, 9, per_channel, needs_bias=True)
    weights.scales[-1] = scale
    if bias.scales:
        bias.scales[-1] = scale * x.scales[0]
    g.op(op, [x, weights, bias], g.tensor(x.kind), **options)
    return g


@pytest.mark.parametrize("scale", [0.0, 1e-41])
def test_weights_with_a_vanishing_scale(scale, check):
    trials = [
        litert_trial(f"{op}-{kind[:6]}-{axis}", with_dead_weights(op, kind, scale, axis))
        for op in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
        for kind in ("qint8", "qint16", "hybrid int8")
        for axis in (True, False)
    ]
    check([trial for trial in trials if trial])


@pytest.mark.parametrize("scale", [0.0, 1e-41])
@pytest.mark.parametrize("dead", ["input", "constant"])
def test_an_operand_with_a_vanishing_scale_counts_as_zero(dead, scale, run):
    for op, expected in [("ADD", np.arange(-8, 8)), ("MUL", np.zeros(16))]:
        g = Graph(0)
        x, nothing = g.feed(g.fixed("qint8", 0.5, 0, [16])), g.fixed("qint8", 1.0, 0, [16])
        (g.feed if dead == "input" else g.fill)(nothing)
        inputs = [np.arange(-8, 8, dtype=np.int8), g.sample(nothing)][: len(g.inputs)]
        nothing.scales = [scale]
        g.op(op, [nothing, x], g.like(x), fused_activation_function=0)
        np.testing.assert_array_equal(run(g, *inputs), expected)


def test_plain_bytes_multiply_into_int32(run):
    g = Graph(0)
    x, y = g.input("int8", [3, 40], (-128, 127)), g.input("int8", [40, 5], (-128, 127))
    g.op("BATCH_MATMUL", [x, y], g.tensor("int32"), adj_x=False)
    left, right = g.sample_inputs()
    np.testing.assert_array_equal(run(g, left, right), left.astype(np.int32) @ right)


def test_the_session_seeds_what_the_file_does_not(triga, save, tmp_path):
    g = Graph(0)
    for _ in range(2):
        g.op("RANDOM_UNIFORM", [g.constant([8])], g.tensor("float32"))
    model = save("m.tflite", g.serialize())

    def draw(*flags):
        triga("run", model, "-o", tmp_path / "out", *flags)
        return [np.load(tmp_path / "out" / f"{k}.npy").tolist() for k in range(2)]

    first, second = draw("--seed", 5)
    assert first != second
    assert [first, second] == draw("--seed", 5) != draw("--seed", 6)
    assert draw() != draw()
