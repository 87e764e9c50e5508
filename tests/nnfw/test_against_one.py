"""One C program, run on Triga's libonert.so and on ONE's."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

# What the program prints on the library in the wheel onert 0.1.0, without the results.
RECORDED = Path(__file__).with_name("transcript.txt")


@pytest.fixture
def model(build, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(subprocess.check_output([build / "nnfw_model"]))
    return path


def run_client(build, model, library_folders=()):
    """Its lines of statuses and shapes, and its results."""
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(map(str, library_folders))}
    command = [build / "nnfw_client", model]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    lines = done.stdout.splitlines()
    results = [line.split()[1:] for line in lines if line.startswith("values:")]
    statuses = [line for line in lines if not line.startswith("values:")]
    return statuses, [float(value) for row in results for value in row], done.stderr


def test_statuses_are_those_recorded_from_one(build, model):
    statuses, _, errors = run_client(build, model)
    assert statuses == RECORDED.read_text().splitlines()
    assert errors == ""


def test_statuses_and_results_are_those_of_one(build, model):
    package = importlib.util.find_spec("onert")
    if package is None:
        pytest.skip("the onert package is not installed")
    if "libasan" in subprocess.check_output(["ldd", build / "nnfw_client"], text=True):
        pytest.skip("ONE's library is not the subject of the sanitizers")
    native = Path(package.origin).with_name("native")
    ours = run_client(build, model)
    theirs = run_client(build, model, [native, native / "nnfw" / "backend"])
    assert theirs[2] != "", "ONE prints its errors, so this was not its library"
    assert ours[0] == theirs[0]
    assert ours[1] == pytest.approx(theirs[1], abs=1e-5)


# Prints the statuses and results of float buffers on a quantized model, by the library argv[1].
FLOAT_CLIENT = """
import ctypes as c, sys
one, session, info = c.CDLL(sys.argv[1]), c.c_void_p(), (c.c_int * 8)()
x, y = (c.c_float * 4)(1, 2.2, -1, 100), (c.c_float * 4)()
print(one.nnfw_create_session(c.byref(session)),
      one.nnfw_load_model_from_file(session, sys.argv[2].encode()), one.nnfw_prepare(session),
      one.nnfw_set_input(session, 0, 0, x, c.c_size_t(16)),
      one.nnfw_set_output(session, 0, 0, y, c.c_size_t(16)), one.nnfw_run(session),
      one.nnfw_input_tensorinfo(session, 0, info), info[0], *y)
"""


@pytest.mark.parametrize("library", ["ours", "theirs"])
def test_float_buffers_on_a_package_from_the_packager(library, build, root, tmp_path, monkeypatch):
    folder = build
    if library == "theirs":
        package = importlib.util.find_spec("onert")
        if package is None:
            pytest.skip("the onert package is not installed")
        folder = Path(package.origin).with_name("native")
    elif "libasan" in subprocess.check_output(["ldd", build / "libonert.so"], text=True):
        pytest.skip("Python cannot load a sanitized library")
    monkeypatch.syspath_prepend(root / "tests" / "differential")
    g = importlib.import_module("graphs").Graph(0)
    x = g.feed(g.fixed("quint8", 0.5, 3, [1, 4]))
    g.op("RESHAPE", [x, g.constant([1, 4])], g.like(x, [1, 4]))
    (tmp_path / "m.tflite").write_bytes(g.serialize())
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "MANIFEST").write_text(
        """{ "major-version": "1", "minor-version": "2", "patch-version": "0", // By hand.
        "configs": [""], "models": ["m.tflite"], "model-types": ["tflite"], "pkg-inputs": null, }"""
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{folder}{os.pathsep}{folder / 'nnfw' / 'backend'}")
    command = [sys.executable, "-c", FLOAT_CLIENT, folder / "libonert.so", tmp_path]
    assert subprocess.check_output(command, text=True) == "0 0 0 0 0 0 0 2 1.0 2.0 -1.0 100.0\n"
