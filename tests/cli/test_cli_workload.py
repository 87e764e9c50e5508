"""Several models on one machine. The simulated accelerators' delays stand in for any timing."""

import json

import pytest


@pytest.fixture
def workload(save, demo_model):
    def write(*entries):
        models = [{"model": str(demo_model), **entry} for entry in entries]
        return save("workload.json", json.dumps({"models": models}).encode())

    return write


def test_it_plans_saves_runs_and_traces(triga, workload, demo_model, tmp_path):
    file = workload({"name": "eye", "rate_hz": 20, "deadline_ms": 1e5, "priority": 1}, {})
    flags = ["--backends", "cpu", "--budget", 0.1, "--seconds", 0.2, "--save-plans", tmp_path / "p"]
    report = triga.json("workload", file, *flags, "--trace", tmp_path / "trace.json")
    assert (report["meets_deadlines"], report["bottleneck"]) == (True, "cpu")
    eye, other = report["models"]
    assert (eye["runs"], eye["misses"], other["name"]) == (4, 0, "fashion")
    assert 0 < eye["p50_ms"] <= eye["p99_ms"]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["pid"] for event in events} == {1, 2}
    triga("run", demo_model, "--plan", tmp_path / "p" / "eye.plan.json", "--strict-plan")


def test_an_impossible_deadline_is_foreseen_and_missed(triga, workload):
    file = workload({"rate_hz": 20, "deadline_ms": 0.001})
    told = triga("workload", file, "--backends", "cpu", "--budget", 0, "--seconds", 0.1).stdout
    assert "The deadlines cannot be met" in told
    assert told.splitlines()[-1].split() == ["fashion", "2", "2", "-", "-", "-"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"rate": 30}, "models[1]: 'rate': there is no such key"),
        ({"rate_hz": "fast"}, "models[1]: 'rate_hz': it must be a number"),
        ({"deadline_ms": 0}, "'deadline_ms'"),
        ({"priority": 0.5}, "'priority'"),
        ({"shapes": {"x": [-1]}}, "'shapes'"),
        ({"name": "../up"}, "'name'"),
        ({"model": ""}, "'model' is required"),
        ({}, "'name': another model is called 'fashion'"),
    ],
)
def test_a_bad_file_is_refused_by_its_key(triga, workload, entry, message):
    assert message in triga.refusal("workload", workload({}, entry))
