"""Inputs as .npy files and raw bytes, and outputs as .npy files."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from small_models import arithmetic, echo

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
TYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool complex64"


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", TYPES.split())
def test_every_type_in_either_byte_order(run, save, dtype, order):
    values = (VALUES * (1 + 2j) if dtype == "complex64" else VALUES).astype(dtype)
    stored = values.astype(values.dtype.newbyteorder(order))
    (result,) = run(echo([2, 3, 4], dtype), "-i", save("x.npy", stored))
    assert_array_equal(result, values, strict=True)


@pytest.mark.parametrize(
    "content",
    [
        npy(VALUES, (2, 0)),
        npy(VALUES, (3, 0)),
        npy(np.asfortranarray(VALUES)),
        npy(VALUES).replace(b"(2, 3, 4), }   ", b"(2L, 3L, 4L), }"),
        VALUES.tobytes(),
    ],
    ids=["version 2", "version 3", "Fortran order", "Python 2", "raw"],
)
def test_other_forms_of_the_same_values(run, save, content):
    assert_array_equal(run(echo([2, 3, 4]), "-i", save("x.bin", content))[0], VALUES)


@pytest.mark.parametrize(("declared", "shape"), [([], ()), ([-1], (5,)), ([-1, 3], (0, 3))])
def test_scalars_vectors_and_empty_tensors(run, save, declared, shape):
    values = np.full(shape, 7, np.float32)
    assert_array_equal(run(echo(declared), "-i", save("x.npy", values))[0], values, strict=True)


def test_raw_bytes_that_start_like_an_image(run, save):
    assert run(echo([4], "uint8"), "-i", save("x.raw", b"BM12"))[0].tobytes() == b"BM12"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.npy", npy(VALUES.astype("i4")), "expected float32[2,3,4], but the file holds int32"),
        ("x.npy", npy(VALUES.reshape(4, 3, 2)), "holds float32[4,3,2]"),
        ("x.npy", npy(VALUES)[:-1], "takes 96 bytes, and the file has 95"),
        ("x.npy", npy(VALUES)[:40], "header is cut short"),
        ("x.npy", npy(VALUES).replace(b"(2, 3, 4)", b"(2,-3, 4)"), "malformed shape"),
        ("x.npy", npy(VALUES).replace(b"descr", b"other"), "has no 'descr'"),
        ("x.npy", npy(np.array(["text"])), "not plain numbers"),
        ("x.npy", npy(np.zeros(2, [("a", "f4")])), "not plain numbers"),
        ("x.npy", b"", "not a .npy file"),
        ("x.raw", bytes(95), "needs 96 bytes, and has 95"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(refuse, save, name, content, message):
    error = refuse(echo([2, 3, 4]), "-i", save(name, content))
    assert message in error
    assert name in error


def test_inputs_by_position_tensor_name_and_signature_name(run, save):
    a, b = save("a=.npy", np.full((2, 3), 5, "f4")), save("b.npy", np.ones((2, 3), "f4"))
    for first, second in [(a, b), (f"b={b}", a), (f"B={b}", f"A={a}")]:
        difference, total = run(arithmetic(), "--signature", "subtract", "-i", first, "-i", second)
        assert (difference.tolist(), total.tolist()) == ([[4] * 3] * 2, [[6] * 3] * 2)


@pytest.mark.parametrize(
    ("prefixes", "message"),
    [
        ([""], "only 1 of the model's 2 inputs"),
        (["", "", ""], "3 input files were given, and the model takes 2"),
        (["a=", "a="], "'a' is given twice"),
        (["a=", "c="], "'c'"),
    ],
)
def test_inputs_that_do_not_add_up(refuse, save, prefixes, message):
    path = save("x.npy", np.ones((1, 3), "f4"))
    assert message in refuse(arithmetic(), *(w for p in prefixes for w in ("-i", f"{p}{path}")))


def test_shape_overrides_the_model(run, refuse, save):
    assert (
        run(echo([1, 4]), "--shape", "x=6,4", "-i", save("x.raw", VALUES.tobytes()))[0][5, 3] == 23
    )
    assert "expected float32[2,4]" in refuse(
        echo([-1, 4]), "--shape", "2,4", "-i", save("x.npy", VALUES[0])
    )


def test_float_for_a_quantized_model(run, refuse, save):
    model, path = echo([3], "int8", (0.5, 10)), save("x.npy", np.array([-1, 0.6, 999], "f4"))
    assert_array_equal(
        run(model, "--float", "-i", path)[0], np.float32([-1, 0.5, 58.5]), strict=True
    )
    assert "--float converts it" in refuse(model, "-i", path)


def test_nchw(run, save):
    (result,) = run(echo([1, 3, 4, 2]), "--nchw", "-i", save("x.npy", VALUES[None]))
    assert_array_equal(result, VALUES[None], strict=True)


def test_other_files_in_the_output_folder_stay(run, tmp_path):
    (tmp_path / "outputs").mkdir()
    (tmp_path / "outputs" / "notes.txt").write_text("mine")
    run(echo([2]))
    assert sorted(p.name for p in (tmp_path / "outputs").iterdir()) == ["0.npy", "notes.txt"]


def test_an_output_folder_that_is_a_file(refuse, save):
    taken = save("taken", b"mine")
    assert "cannot create the folder" in refuse(echo([2]), "-o", taken)
    assert taken.read_bytes() == b"mine"
