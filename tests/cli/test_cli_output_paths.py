"""Writing a result keeps what its path is, and destroys nothing that the command reads."""

import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_models import echo


@pytest.fixture
def model(save):
    return save("m.tflite", echo([2]))


def test_a_link_is_followed_and_permissions_stay(triga, model, tmp_path):
    link, target = tmp_path / "link.dot", tmp_path / "target.dot"
    link.symlink_to("target.dot")
    triga("explain", model, "--dot", link)
    target.write_text("old")
    target.chmod(0o600)
    triga("explain", model, "--dot", link)
    assert link.is_symlink()
    assert target.read_text().startswith("digraph")
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert len(list(tmp_path.iterdir())) == 3


def test_a_pipe_and_the_standard_output_are_written_to(triga, model, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        text = pool.submit(pipe.read_text)
        triga("explain", model, "--dot", pipe)
    assert text.result().startswith("digraph")
    assert pipe.is_fifo()

    with (tmp_path / "log").open("w") as log:
        subprocess.run([triga, "explain", model, "--dot", log.name, "--json"], stdout=log)
    assert (tmp_path / "log").read_text().startswith("digraph")
    assert "predicted_ms" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    "words",
    ["explain --html", "explain --dot", "run --trace", "tune --save-plan", "tune --profile"],
)
def test_no_result_replaces_the_model_or_an_input(triga, model, save, tmp_path, words):
    command, flag = words.split()
    values = save("x.npy", np.float32([1, 2]))
    (tmp_path / "link").symlink_to(model)
    for path in (model, tmp_path / "link", values):
        before = path.read_bytes()
        assert "would write over" in triga.refusal(command, model, "-i", f"x={values}", flag, path)
        assert path.read_bytes() == before


def test_new_parts_leave_no_manifest_of_the_old_ones(triga, demo_model, tmp_path):
    triga("partition", demo_model, "--stages", 3, "--nnpackage", "-o", tmp_path)
    triga("partition", demo_model, "--stages", 2, "-o", tmp_path)
    assert not (tmp_path / "metadata" / "MANIFEST").exists()
    triga("run", tmp_path / "fashion.conn.json")


def test_numpy_default_types_are_narrowed(run, refuse, save):
    assert run(echo([2]), "-i", save("x.npy", np.array([0.1, 2])))[0][0] == np.float32(0.1)
    assert run(echo([2], "int32"), "-i", save("n.npy", np.array([1, -2])))[0][1] == -2
    assert "does not fit" in refuse(echo([1], "int32"), "-i", save("n.npy", np.array([2**31])))
