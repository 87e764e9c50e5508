"""What users stored with a release opens, and means what it meant. See write_files.py."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import triga as api

FILES = Path(__file__).parent / "0.1.0"
EXPECTED = json.loads((FILES / "expected.json").read_text())
ROWS = np.random.default_rng(0).uniform(-1, 1, (1, 6, 16)).astype(np.float32)

# The files were made on one processor, and say so on any other.
pytestmark = pytest.mark.filterwarnings("ignore:.*(other hardware|no longer hold|made for 2)")


def backends_by_operator(told):
    return {str(op): step["backend"] for step in told["steps"] for op in step.get("operators", [])}


def assert_as_planned(session, name):
    told, expected = json.loads(session.explain("json")), EXPECTED[name]
    assert backends_by_operator(told) == expected["backends"]
    assert (told["threads"], told["executor"]) == (expected["threads"], expected["executor"])


def assert_runs_norm(session):
    (wanted,) = api.Session(FILES / "norm.tflite", backends="reference").run([ROWS])
    assert_allclose(session.run([ROWS])[0], wanted, atol=1e-4)


@pytest.fixture
def for_this_processor(demo_model, tmp_path):
    """Copies a stored file, as if it had been made on this kind of processor."""
    api.Session(demo_model).save_plan(tmp_path / "now.json")
    now = json.loads((tmp_path / "now.json").read_text())
    then = json.loads((FILES / "one_thread.plan.json").read_text())
    cpu_then, cpu_now = (plan["graphs"][0]["backends"][0]["hardware"] for plan in (then, now))

    def copy(name):
        text = (FILES / name).read_text().replace(then["hardware"], now["hardware"])
        text = text.replace(f'"{cpu_then}"', f'"{cpu_now}"')
        (tmp_path / name).write_text(text.replace(f"cpu ({cpu_then})", f"cpu ({cpu_now})"))
        return tmp_path / name

    return copy


@pytest.mark.parametrize("name", EXPECTED)
def test_a_plan_keeps_its_backends_and_threads(name, build, demo_model, tmp_path):
    expected = EXPECTED[name]
    model = demo_model if expected["model"] == "fashion" else FILES / f"{expected['model']}.tflite"
    options = {"signature": expected["signature"]}
    if "npu" in expected["backends"].values():
        options["backends"] = [str(build / "libsimulated_npu.so")]
    session = api.Session(model, plan=FILES / f"{name}.plan.json", **options)
    assert_as_planned(session, name)

    inputs = [np.ones(port.shape, port.dtype) for port in session.inputs()]
    plain = api.Session(model, backends="reference", signature=expected["signature"])
    assert_allclose(session.run(inputs), plain.run(inputs), atol=1e-4)

    # Saved again, it holds in full.
    session.save_plan(tmp_path / "again.json")
    again = api.Session(model, plan=tmp_path / "again.json", strict_plan=True, **options)
    assert_as_planned(again, name)


def test_a_renamed_kernel_is_replaced_and_counted_unless_the_plan_is_strict(
    triga, demo_model, for_this_processor
):
    path = for_this_processor("reference.plan.json")
    assert "decisions" not in triga("run", demo_model, "--plan", path, "--strict-plan").stderr
    plan = json.loads(path.read_text())
    plan["graphs"][0]["steps"][0]["algorithm"] = "forgotten"
    path.write_text(json.dumps(plan))

    assert ": 1 of its " in triga("run", demo_model, "--plan", path).stderr
    told = triga.json("explain", demo_model, "--plan", path, "--seconds", 0)
    assert told["replaced_decisions"] == 1
    assert backends_by_operator(told) == EXPECTED["reference"]["backends"]
    assert "'forgotten'" in triga.refusal("run", demo_model, "--plan", path, "--strict-plan")
    with pytest.warns(RuntimeWarning, match="1 of its"):
        api.Session(demo_model, plan=path).prepare()
    with pytest.raises(api.InvalidArgumentError, match="1 of its"):
        api.Session(demo_model, plan=path, strict_plan=True).prepare()


def test_a_profile_guides_plans_and_keeps_its_records(demo_model, for_this_processor):
    def series(path):
        return {(s["algorithm"], s["operators"]) for s in json.loads(path.read_text())["series"]}

    def predicted(**options):
        return json.loads(api.Session(demo_model, **options).explain("json"))["predicted_ms"]

    path = for_this_processor("profile.json")
    before = series(path)
    assert predicted(profile=path) != predicted()
    api.Session(demo_model, backends="cpu", profile=path).tune(budget=0.1)
    assert series(path) >= before


@pytest.mark.parametrize("path", ["parts/norm.conn.json", "parts/norm.conn.ini", "package"])
def test_parts_run_as_the_whole(path):
    assert_runs_norm(api.Session(FILES / path))


def test_a_pickled_session_keeps_its_plan():
    session = pickle.loads((FILES / "session.pickle").read_bytes())
    assert_as_planned(session, "norm")
    assert_runs_norm(session)
