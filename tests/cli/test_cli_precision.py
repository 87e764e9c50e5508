"""--precision, and tuning on samples. What is faster depends on the machine; no test does."""

import json
import pickle

import numpy as np
import pytest
from small_models import Graph, Model

import triga as api

WIDTH = 512
RANDOM = np.random.default_rng(0)
WEIGHTS = [RANDOM.standard_normal((n, WIDTH), np.float32) / WIDTH**0.5 for n in (WIDTH, WIDTH, 32)]
# One input dwarfs the others, and is ignored. Integers lose the rest beside it.
WEIGHTS[0][:, 0] = 0


def sample(seed):
    x = np.random.default_rng(seed).standard_normal((1, WIDTH), np.float32)
    x[0, 0] = 30000
    return x


def expected(x):
    for weights in WEIGHTS:
        x = x @ weights.T
    return x


def error_of(y, x):
    return np.linalg.norm(y - expected(x)) / np.linalg.norm(expected(x))


@pytest.fixture
def model(save):
    graph = Graph(Model())
    y = x = graph.tensor("x", [1, WIDTH])
    for index, weights in enumerate(WEIGHTS):
        given, y = y, graph.tensor(f"y{index}", [1, len(weights)])
        inputs = [given, graph.constant(weights, "float32"), -1]
        graph.op("FULLY_CONNECTED", inputs, [y], "FullyConnectedOptions")
        if index < 2:
            # Keeps the layers from being folded into one.
            given, y = y, graph.tensor(f"z{index}", [1, len(weights)])
            graph.op("MAXIMUM", [given, graph.constant([-99], "float32")], [y])
    return save("layers.tflite", graph.finish([x], [y]).content())


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    for seed in range(4):
        np.save(folder / f"{seed}.npy", sample(seed))
        np.savez_compressed(folder / f"{seed}.npz", x=sample(10 + seed), label=seed)
    (folder / "0.npz").rename(folder / "0.NPZ")
    (folder / ".hidden.npy").write_text("not a sample")
    (folder / "labels.txt").write_text("nor is this")
    return folder


def run(triga, save, model, *flags):
    triga("run", model, "-i", save("x.npy", sample(99)), "-o", model.parent / "out", *flags)
    return error_of(np.load(model.parent / "out" / "0.npy"), sample(99))


def algorithms(triga, model, *flags):
    return " ".join(step["algorithm"] for step in triga.json("explain", model, *flags)["steps"])


def test_precision_allows_one_arithmetic_everywhere(triga, save, model):
    assert run(triga, save, model) < 1e-5
    assert run(triga, save, model, "--precision", "exact") < 1e-5
    assert run(triga, save, model, "--precision", "INT8") > 1e-3
    assert "gemm_int8" in algorithms(triga, model, "--precision", "int8")
    assert "int8" not in algorithms(triga, model)
    for precision in ("int8", "int16", "bfloat16", "float16"):
        triga("verify", model, "--precision", precision, "-i", save("x.npy", sample(0)))


def test_exact_leaves_out_winograd(triga, save):
    graph = Graph(Model())
    x, y = (graph.tensor(name, [1, 32, 32, 32]) for name in "xy")
    weights = graph.constant(RANDOM.standard_normal((32, 3, 3, 32)), "float32")
    options = {"strideW": 1, "strideH": 1}
    inputs = [x, weights, graph.constant(np.zeros(32), "float32")]
    graph.op("CONV_2D", inputs, [y], "Conv2DOptions", **options)
    path = save("conv.tflite", graph.finish([x], [y]).content())
    assert "winograd" in algorithms(triga, path)
    assert "winograd" not in algorithms(triga, path, "--precision", "exact")

    session = api.Session(path, precision="exact")
    image = RANDOM.standard_normal((1, 32, 32, 32), np.float32)
    [before] = session.run([image])
    image[0, 8, 8, 0] = 1e9
    [after] = session.run([image])
    assert (before != after).any(axis=-1).sum() == 9


def test_a_plan_keeps_its_precisions_and_the_cache_keeps_them_apart(triga, save, model, tmp_path):
    plan = tmp_path / "plan.json"
    session = api.Session(model, precision="int8")
    session.save_plan(plan)
    assert "gemm_int8" in algorithms(triga, model, "--plan", plan, "--strict-plan")
    assert run(triga, save, model, "--plan", plan, "--precision", "exact") < 1e-5
    triga("tune", model, "--precision", "int8", "--backends", "cpu", "--budget", 0.1)
    assert run(triga, save, model, "--tune", "--backends", "cpu", "--budget", 0.1) < 1e-5


def test_tuning_stays_within_the_error(triga, save, model, samples, tmp_path):
    plan = tmp_path / "plan.json"
    flags = ["--backends", "cpu", "--budget", 0.5, "--samples", samples, "--save-plan", plan]
    report = triga.json("tune", model, *flags, "--max-error", 0.03)["precision"]
    assert (report["samples"], report["held_out"], report["layers"]) == (8, 2, 3)
    assert report["error"] <= 0.03
    assert report["output"] == "y2"
    assert report["changed_classes"] in range(9)
    assert (report["error"] > 0) == (report["narrowed_layers"] > 0) == (report["gain"] > 1)
    assert run(triga, save, model, "--plan", plan, "--strict-plan") <= 0.045

    layers = triga.json("explain", model, "--plan", plan)["layers"]
    assert [layer["type"] for layer in layers] == ["FULLY_CONNECTED"] * 3
    assert sum(layer["precision"] != "default" for layer in layers) == report["narrowed_layers"]
    assert layers[0]["precision"] != "int8"
    assert layers[0]["reason"] in triga("explain", model, "--plan", plan).stdout
    triga("verify", model, "--plan", plan)
    # Only who asks for that plan gets it.
    assert run(triga, save, model, "--tune", "--backends", "cpu", "--budget", 0.5) < 1e-5


def test_python_tunes_on_samples(model):
    session = api.Session(model, backends="cpu")
    result = session.tune(samples=({"x": sample(seed)} for seed in range(4)), budget=0.3)
    assert len(result) == 3
    assert result.precision.error <= 0.01
    [y] = session.run([sample(9)])
    assert error_of(y, sample(9)) < 0.02
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(session)).run([sample(9)])[0], y)

    assert session.tune(budget=0.1, use_cached=False).precision is None
    assert error_of(session.run([sample(9)])[0], sample(9)) < 1e-5


def test_an_interrupted_tuning_keeps_its_measurements(model, cache_dir):
    def interrupt(_phase, done):
        if done > 0.45:
            raise KeyboardInterrupt

    session = api.Session(model, backends="cpu")
    with pytest.raises(KeyboardInterrupt):
        session.tune(samples=[[sample(seed)] for seed in range(4)], budget=2, progress=interrupt)
    assert any("gemm_int" in path.read_text() for path in cache_dir.rglob("*.json"))
    assert error_of(session.run([sample(9)])[0], sample(9)) < 1e-5


def test_bad_samples_get_a_clear_error(triga, model, samples, tmp_path):
    def refusal(folder, *flags):
        return triga.refusal("tune", model, "--samples", folder, *flags)

    assert "No such file" in refusal(tmp_path / "absent")
    assert "above 0" in refusal(samples, "--max-error", 0)
    assert "int8 was asked for" in refusal(samples, "--precision", "int8")
    assert "needs --samples" in triga("tune", model, "--max-error", 0.1, status=2).stderr

    np.savez(samples / "9.npz", a=sample(0), b=sample(1))
    assert "9.npz, for input 0 'x': no array has that name" in refusal(samples)
    np.savez(samples / "9.npz", x=np.zeros((2, 3), np.float32))
    assert "expected float32[1,512], but the file holds float32[2,3]" in refusal(samples)
    for path in samples.glob("[1-9].*"):
        path.unlink()
    assert "at least 4 samples, and has 2" in refusal(samples)


def test_a_damaged_layer_in_a_plan_is_refused(triga, model, tmp_path):
    plan = tmp_path / "plan.json"
    api.Session(model, precision="int8").save_plan(plan)
    saved = json.loads(plan.read_text())
    saved["graphs"][0]["layers"][0]["precision"] = "int3"
    plan.write_text(json.dumps(saved))
    assert "'int3' is no precision" in triga.refusal("run", model, "--plan", plan)
