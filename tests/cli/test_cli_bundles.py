"""Models inside .task, .litertlm and zip files."""

import io
import shutil
import struct
import zipfile

import flatbuffers
import numpy as np
import pytest
from small_models import echo
from test_cli_metadata import one, table

import triga as api


def zipped(files, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def litertlm(model):
    b = flatbuffers.Builder(0)
    name = table(b, _0=b.CreateString("tf_lite_prefill_decode"))
    items = one(b, table(b, _0=b.CreateString("model_type"), _1=("Uint8", 9), _2=name))
    ends = {"_1": ("Uint64", 16384), "_2": ("Uint64", 16384 + len(model))}
    b.Finish(table(b, _1=table(b, _0=one(b, table(b, _0=items, **ends, _3=("Uint8", 3))))))
    start = b"LITERTLM" + struct.pack("<4IQ", 1, 5, 0, 0, 32 + len(b.Output()))
    return (start + b.Output()).ljust(16384, b"\0") + model


@pytest.mark.parametrize(
    "bundle",
    [
        b"\0\0" + zipped({"TF_LITE_MODEL": echo([7]), "notes.txt": "text"}),
        zipped({"a/m.tflite": echo([7])}, zipfile.ZIP_DEFLATED),
        litertlm(echo([7])),
    ],
    ids=["task", "deflated", "litertlm"],
)
def test_the_only_model_is_opened(triga, save, bundle):
    assert triga.json("run", save("bundle", bundle))["outputs"][0]["shape"] == [7]
    assert api.Model(bundle).inputs()[0].shape == (7,)
    assert "damaged or cut short" in triga.refusal("run", save("cut", bundle[:-30]))


def test_several_are_listed_and_chosen_by_path(triga, save):
    inner = zipped({"b.tflite": echo([2])})
    bundle = save("hands.task", zipped({"a.tflite": echo([1]), "inner.task": inner}))
    assert triga.json("inspect", bundle) == {"models": ["a.tflite", "inner.task/b.tflite"]}
    for wrong in (bundle, bundle / "c.tflite"):
        assert f"\n  {bundle}/inner.task/b.tflite" in triga.refusal("run", wrong)
    for name, length in {"a.tflite": 1, "inner.task/b.tflite": 2, "inner.task": 2}.items():
        assert api.Model(bundle / name).inputs()[0].shape == (length,)
    assert "holds no" in triga.refusal("run", save("none.zip", zipped({"notes.txt": "text"})))


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("inside", [".", "package"])
def test_a_zipped_package_runs_as_its_folder(demo_model, tmp_path, stages, inside):
    api.partition(demo_model, tmp_path / "package", stages=stages, nnpackage=True, measure=0)
    root = tmp_path / "package" if inside == "." else tmp_path
    archive = shutil.make_archive(tmp_path / "net", "zip", root, inside)
    image = np.ones((1, 28, 28, 1), np.float32)
    answers = [api.Session(path).run([image]) for path in (archive, tmp_path / "package")]
    np.testing.assert_array_equal(*answers)
