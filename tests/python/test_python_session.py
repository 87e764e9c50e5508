"""triga.Session and triga.Model."""

import gc
import json
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import accumulator, arithmetic, count_down, count_up, custom, echo

import triga
from triga._libraries import explain_missing_library

A, B = np.float32([[5, 6, 7], [8, 9, 10]]), np.ones((2, 3), np.float32)
IMAGE = np.random.default_rng(0).uniform(-1, 1, (1, 28, 28, 1)).astype(np.float32)
ENDLESS = {"loop_iterations": 2**40}


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}, {"A": A, "b": B.tolist()}])
def test_inputs_by_position_or_name(inputs):
    outputs = triga.Session(arithmetic()).run(inputs)
    assert isinstance(outputs, list)
    assert_array_equal(outputs, [A - B, A + B])


@pytest.mark.parametrize(
    "dtype", ["float16", "float64", "int8", "uint32", "int64", "bool", "complex64"]
)
def test_types(dtype):
    (result,) = triga.Session(echo([2, 3], dtype)).run([A.astype(dtype)])
    assert_array_equal(result, A.astype(dtype), strict=True)


def test_any_memory_layout():
    session = triga.Session(echo([2, 3]))
    misaligned = np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3)
    spread, repeated = np.repeat(A, 2, axis=1)[:, ::2], np.broadcast_to(A[0], (2, 3))
    for array in [np.asfortranarray(A), A[::-1], A.astype(">f4"), misaligned, spread, repeated]:
        assert_array_equal(session.run([array])[0], array)


def test_outputs_are_the_callers_own():
    session = triga.Session(echo([2, 3]))
    source = A.copy()
    (first,) = session.run([source])
    session.run([B])
    del session
    gc.collect()
    first += 1
    assert_array_equal([first, source], [A + 1, A])


def test_shapes_follow_free_dimensions_and_data():
    session = triga.Session(arithmetic(), signature="negate")
    for rows in [3, 1, 0, 3]:
        assert_array_equal(session.run([np.ones((rows, 3), "f4")])[0], -np.ones((rows, 3)))
    session = triga.Session(count_up())
    assert [session.run([n])[0].tolist() for n in (3, 0, 2)] == [[0, 1, 2], [], [0, 1]]


def test_a_fixed_shape_changes_only_on_request():
    session = triga.Session(echo([1, 3]))
    with pytest.raises(triga.InvalidArgumentError, match=r"'x' has shape \[1, 3\], not \[2, 3\]"):
        session.run([A])
    session.resize_input("x", [2, 3])
    assert_array_equal(session.run([A])[0], A)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([A], "1 inputs given"),
        (np.stack([A, B]), "in a list or a dict"),
        ({"a": A}, r"the model takes \['A', 'B'\]"),
        ({"a": A, "A": A, "b": B}, "the model takes"),
        ({"a": A, "c": B}, "no input 'c'"),
        ([A, B.astype("f8")], "'b' is float32, not float64"),
        ([A, np.ones((5, 3), "f4")], "SUB"),
    ],
)
def test_bad_inputs_leave_the_session_usable(inputs, message):
    session = triga.Session(arithmetic())
    with pytest.raises(triga.Error, match=message):
        session.run(inputs)
    assert_array_equal(session.run([A, B])[0], A - B)


def test_a_fraction_is_not_cut_to_an_integer():
    with pytest.raises(ValueError, match="is int32, not float64"):
        triga.Session(count_up()).run([2.5])


def test_errors_have_classes(tmp_path):
    with pytest.raises(OSError, match="absent"):
        triga.Session(tmp_path / "absent")
    with pytest.raises(triga.InvalidModelError):
        triga.Session(b"not a model at all")
    with pytest.raises(triga.UnsupportedError, match="Sinh"):
        triga.Session(custom("Sinh"))
    with pytest.raises(triga.LimitError):
        triga.Model(arithmetic(), limits={"operators": 1})
    with pytest.raises(ValueError, match="expected one of search, heft"):
        triga.Session(arithmetic(), scheduler="luck")
    with pytest.raises(TypeError, match="thread"):
        triga.Session(arithmetic(), thread=1)


def test_signatures_and_descriptions():
    model = triga.Model(arithmetic())
    assert sorted(model.signatures) == ["negate", "subtract"]
    (x,) = model.inputs("negate")
    assert (x.name, x.signature_name, x.dtype, x.declared_shape) == ("x", "X", np.float32, (-1, 3))
    assert_array_equal(triga.Session(model).run([A], signature="negate")[0], -A)


def test_float_and_nchw_for_a_quantized_model():
    session = triga.Session(echo([1, 2, 3, 4], "int8", (0.5, 1)), as_float=True, nchw=True)
    values = np.arange(24, dtype=np.float32).reshape(1, 4, 2, 3) / 2
    assert_array_equal(session.run([values])[0], values, strict=True)


def test_state_lasts_until_it_is_reset():
    session = triga.Session(accumulator())
    assert [session.run([[[1, 2]]])[0].tolist() for _ in range(2)] == [[[1, 2]], [[2, 4]]]
    session.reset_state()
    assert session.run([[[1, 2]]])[0].tolist() == [[1, 2]]


def test_custom_operators():
    def open_with(function):
        return triga.Session(triga.Model(custom("Sinh"), custom_operators={"Sinh": function}))

    assert_allclose(open_with(np.sinh).run([[0, 1, 2, 3]])[0], -np.sinh([0, 1, 2, 3]), 1e-6)
    with pytest.raises(ZeroDivisionError):
        open_with(lambda x: 1 / 0).run([[0, 1, 2, 3]])
    with pytest.raises(ValueError, match="'Sinh' returned the shapes"):
        open_with(lambda x: x[:1]).run([[0, 1, 2, 3]])


def test_a_timeout_ends_a_run():
    session = triga.Session(triga.Model(count_down(), limits=ENDLESS))
    with pytest.raises(TimeoutError):
        session.run([2**31 - 1], timeout=0.01)
    assert session.run([3])[0] == 0


def test_python_goes_on_during_a_run_and_can_cancel_it():
    session = triga.Session(triga.Model(count_down(), limits=ENDLESS))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.run, [2**31 - 1], timeout=60)
        while not running.done():
            session.cancel()
            threading.Event().wait(0.005)
    assert isinstance(running.exception(), triga.CancelledError)


def test_threads_may_share_a_session():
    session = triga.Session(arithmetic(), signature="negate")
    inputs = [np.full((n % 5, 3), n, np.float32) for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y,) in zip(inputs, pool.map(lambda x: session.run([x]), inputs), strict=True):
            assert_array_equal(y, -x)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_session_works_after_fork(demo_model):
    session = triga.Session(demo_model, threads=2, executor="parallel")
    expected = session.run([IMAGE])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(session.run([IMAGE]), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert_array_equal(session.run([IMAGE]), expected)


def test_tuning_explaining_and_saved_plans(demo_model, tmp_path):
    session = triga.Session(demo_model, backends=["cpu"])
    shares = []
    result = session.tune([IMAGE], budget=0.2, progress=lambda phase, done: shares.append(done))
    assert not result.from_cache and sum(plan.chosen for plan in result.contenders) == 1
    assert shares and all(0 <= share <= 1 for share in shares)
    assert triga.Session(demo_model, backends="cpu").tune().from_cache
    assert session.verify([IMAGE]) is None
    assert "cpu" in {step["backend"] for step in json.loads(session.explain("json"))["steps"]}
    session.save_plan(tmp_path / "plan.json")
    with session.trace(tmp_path / "trace.json"):
        expected = session.run([IMAGE])
    assert_array_equal(
        triga.Session(demo_model, plan=tmp_path / "plan.json").run([IMAGE]), expected
    )
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def test_progress_can_interrupt_tuning(demo_model):
    def interrupt(phase, done):
        raise KeyboardInterrupt

    session = triga.Session(demo_model, backends="cpu")
    with pytest.raises(KeyboardInterrupt):
        session.tune(progress=interrupt)
    assert_allclose(session.run([IMAGE])[0].sum(), 1, 1e-5)


@pytest.mark.filterwarnings("error")
def test_a_pickle_carries_the_model_and_its_plan(demo_model, save, monkeypatch, tmp_path):
    def placement(session):
        steps = json.loads(session.explain("json"))["steps"]
        return [(step["backend"], step["operators"], step.get("algorithm")) for step in steps]

    path = save("copy.tflite", demo_model.read_bytes())
    session = triga.Session(path, backends="cpu")
    session.tune(budget=0.2)
    pickled = pickle.dumps(session)
    path.unlink()
    monkeypatch.setenv("TRIGA_CACHE_DIR", str(tmp_path / "elsewhere"))
    copy = pickle.loads(pickled)
    assert placement(copy) == placement(session)
    assert_array_equal(copy.run([IMAGE]), session.run([IMAGE]))


def test_a_pickle_carries_options_and_shapes():
    session = triga.Session(echo([1, 3], "int8", (1, 0)), as_float=True)
    session.resize_input(0, [2, 3])
    assert_array_equal(pickle.loads(pickle.dumps(session)).run([A])[0], A, strict=True)


def test_backends_and_version():
    assert {"cpu", "reference"} <= {backend.id for backend in triga.backends() if backend.available}
    assert triga.__version__.count(".") == 2


def test_a_missing_library_is_named_with_its_package():
    complaint = "libfmt.so.9: cannot open shared object file: No such file or directory"
    assert explain_missing_library(complaint).endswith("sudo apt-get install libfmt9")
    assert explain_missing_library("undefined symbol: x") is None


@pytest.mark.parametrize("content", [count_up(), arithmetic()], ids=["segments", "whole"])
def test_a_session_runs_on_after_it_has_released_its_memory(content):
    session = triga.Session(content)
    inputs = [np.full(port.shape, 3, port.dtype) for port in session.inputs()]
    before = session.run(inputs)
    session.release_memory()
    np.testing.assert_array_equal(session.run(inputs), before)
