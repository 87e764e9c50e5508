"""TFLITE_METADATA, and the inputs that need it: images and sound."""

import io
import wave
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from small_models import echo

import triga as api


def table(builder, **slots):
    """`_4=offset` puts an offset into slot 4, and `_0=("Uint8", 1)` a number into slot 0."""
    builder.StartObject(8)
    for slot, value in slots.items():
        kind, number = value if isinstance(value, tuple) else ("UOffsetTRelative", value)
        getattr(builder, f"Prepend{kind}Slot")(int(slot[1:]), number, 0)
    return builder.EndObject()


def one(builder, offset):
    builder.StartVector(4, 1, 4)
    builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def with_metadata(content, mean=None, std=None, rate=None, labels=None, stored=None):
    b, source, result = flatbuffers.Builder(0), {}, {}
    if mean:
        numbers = [b.CreateNumpyVector(np.float32(values)) for values in (mean, std)]
        options = table(b, _0=numbers[0], _1=numbers[1])
        source["_4"] = one(b, table(b, _0=("Uint8", 1), _1=options))
    if rate:
        audio = table(b, _0=("Uint32", rate), _1=("Uint32", 1))
        source["_3"] = table(b, _0=("Uint8", 4), _1=audio)
    if labels:
        result["_6"] = one(b, table(b, _0=b.CreateString("labels.txt"), _2=("Int8", 2)))
    graph = table(b, _2=one(b, table(b, **source)), _3=one(b, table(b, **result)))
    b.Finish(table(b, _0=b.CreateString("Net\x1b[2J"), _3=one(b, graph)), b"M001")

    model = schema.ModelT.InitFromPackedBuf(content)
    model.buffers.append(schema.BufferT(data=np.frombuffer(stored or b.Output(), np.uint8)))
    model.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=len(model.buffers) - 1)]
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    if labels:
        with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("labels.txt", labels)
    return file.getvalue()


@pytest.fixture
def pixel(tmp_path):
    Image.new("RGB", (1, 1), (51, 102, 255)).save(tmp_path / "pixel.png")
    return tmp_path / "pixel.png"


def test_an_image_is_normalized_as_the_model_asks_unless_flags_say_otherwise(run, pixel):
    model = with_metadata(echo([1, 1, 1, 3]), mean=[0], std=[255])
    assert_allclose(run(model, "-i", pixel)[0].ravel(), [0.2, 0.4, 1])
    assert_allclose(run(model, "-i", pixel, "--mean", 51)[0].ravel(), [0, 51, 204])
    model = with_metadata(echo([1, 1, 1, 3], "int8", (0.5, -9)), mean=[0, 51, 0], std=[51] * 3)
    assert_array_equal(run(model, "-i", pixel)[0].ravel(), [-7, -7, 1])
    model = with_metadata(echo([1, 1, 1, 3], "uint8"), mean=[127.5], std=[127.5])
    assert_array_equal(run(model, "-i", pixel)[0].ravel(), [51, 102, 255])


def test_labels_and_facts_are_shown(triga, save):
    content = with_metadata(echo([1, 3]), mean=[1], std=[2], labels="\ufeffa\r\n b \r\nc\r\n")
    model, scores = save("m.tflite", content), save("x.npy", np.float32([[1, 3, 2]]))
    classes = triga.json("run", model, "-i", scores)["classes"]
    assert [entry["label"] for entry in classes] == ["b", "c", "a"]
    own = triga.json("run", model, "-i", scores, "--labels", save("l.txt", b"x\ny\nz"))
    assert own["classes"][0]["label"] == "y"

    told = triga.json("inspect", model)["metadata"]
    assert told["inputs"] == [{"mean": [1], "std": [2]}]
    assert told["outputs"] == [{"labels": ["a", "b", "c"]}]
    text = triga("inspect", model).stdout
    assert "mean 1, std 2" in text
    assert "\x1b" not in text
    metadata = api.Model(content).metadata
    assert (metadata.inputs[0].std, metadata.outputs[0].labels) == ([2], ["a", "b", "c"])
    assert api.Model(echo([1])).metadata is None


def test_damaged_metadata_does_not_stop_a_run(triga, save, pixel):
    content = with_metadata(echo([1, 1, 1, 3]), stored=b"\xff" * 16)
    assert "damaged" in triga("run", save("m.tflite", content), "-i", pixel).stderr
    with pytest.raises(api.InvalidModelError, match="TFLITE_METADATA"):
        _ = api.Model(content).metadata


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(run, tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"photo.{suffix}"
    exif[0x0112] = orientation
    shades = np.arange(6, dtype=np.uint8).reshape(2, 3).repeat(8, 0).repeat(8, 1) * 40
    Image.fromarray(shades).save(path, exif=exif)
    (seen,) = run(echo([1, -1, -1, 1], "uint8"), "-i", path)
    with Image.open(path) as photo:
        assert_allclose(seen[0, :, :, 0].astype(int), ImageOps.exif_transpose(photo), atol=2)


def wav(samples, rate=16000):
    frames, file = np.int16(samples).reshape(len(samples), -1), io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((frames.shape[1], 2, rate, 0, "NONE", ""))
        sound.writeframes(frames.tobytes())
    return file.getvalue()


def test_sound_fills_a_waveform(run, save):
    mono = save("mono.WAV", wav([16384, -8192, 4096]))
    stereo = save("stereo.wav", wav([[16384, 0], [0, -8192], [0, 0]]))
    assert_array_equal(run(echo([-1, -1]), "-i", mono)[0], [[0.5, -0.25, 0.125]])
    assert_array_equal(run(echo([2]), "-i", mono)[0], [0.5, -0.25])
    assert_array_equal(run(echo([1, 4], "int16"), "-i", mono)[0], [[16384, -8192, 4096, 0]])
    assert_array_equal(run(echo([3]), "-i", stereo)[0], [0.25, -0.125, 0])
    assert_array_equal(run(echo([1, 2, 3]), "-i", stereo)[0], [[[0.5, 0, 0], [0, -0.25, 0]]])


def test_sound_that_does_not_fit_is_refused(refuse, save):
    sound = save("sound.wav", wav([1, 2, 3], rate=44100))
    message = refuse(with_metadata(echo([3]), rate=16000), "-i", sound)
    assert "44100 samples a second, and the model needs 16000" in message
    assert "one waveform" in refuse(echo([1, 49, 40, 1]), "-i", sound)
    assert "cannot decode" in refuse(echo([3]), "-i", save("cut.wav", wav([1, 2, 3])[:20]))


def test_real_models(triga, shared):
    models, inputs = shared / "models", shared / "inputs"
    heard = triga.json("run", models / "yamnet_int8.tflite", "-i", inputs / "yes_1000ms.wav")
    assert heard["classes"][0]["label"] == "Speech"
    assert api.Model(models / "yamnet_int8.tflite").metadata.inputs[0].sample_rate == 16000
    selfie = ["run", models / "mediapipe_selfie_landscape_metadata.tflite"]
    selfie += ["-i", inputs / "grace_hopper.bmp"]
    assert triga.json(*selfie) == triga.json(*selfie, "--mean", 0, "--std", 255)
