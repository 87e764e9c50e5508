"""The public models' answers on real inputs, and the models for which LiteRT has no answer."""

import wave

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image


@pytest.fixture(params=[["--backends", "reference"], []], ids=["reference", "default"])
def run(request, triga, shared, tmp_path):
    """Returns the outputs of a public model for some inputs."""

    def run_model(name, *inputs):
        arguments = []
        for position, value in enumerate(inputs):
            np.save(tmp_path / f"{position}.npy", value)
            arguments += ["-i", tmp_path / f"{position}.npy"]
        model, out = shared / "models" / f"{name}.tflite", tmp_path / "out"
        triga("run", model, "-o", out, *arguments, *request.param)
        return [np.load(path) for path in sorted(out.glob("*.npy"))]

    return run_model


def photo(path, size):
    return np.asarray(Image.open(path).convert("RGB").resize((size, size), Image.BILINEAR))[None]


def pixel_bytes(path):
    return np.asarray(Image.open(path)).view(np.int8)[None, :, :, None]


def samples(path):
    with wave.open(str(path)) as sound:
        return np.frombuffer(sound.readframes(15600), np.int16) / np.float32(32768)


PREPARE = {
    "mobilenet_v2_100_224_uint8": lambda path: photo(path, 224),
    "mobilenet_v2_100_224_int8": lambda path: photo(path, 224),
    "mobilenet_v1_025_224_f32": lambda path: photo(path, 224) / np.float32(127.5) - 1,
    "tflm_person_detect_int8": pixel_bytes,
    "mlperf_tiny_vww_f32": lambda path: (pixel_bytes(path).repeat(3, 3) + np.float32(128)) / 255,
    "yamnet_int8": samples,
    "coral_mnist_lstm_int8": lambda path: np.asarray(Image.open(path).convert("L"))[None],
    "tflm_mnist_lstm_f32": lambda path: (
        np.asarray(Image.open(path).convert("L"))[None] / np.float32(255)
    ),
}


def known_answers(shared, model):
    """Each input of the model, with what TensorFlow Lite says of it."""
    rows = [line.split("\t") for line in (shared / "inputs/ANSWERS.tsv").read_text().splitlines()]
    answers = [(shared / "inputs" / row[0], row[3]) for row in rows if row[1] == f"{model}.tflite"]
    assert answers
    return answers


@pytest.mark.parametrize("model", PREPARE)
def test_classifier_gives_the_known_answer(model, run, shared):
    for path, answer in known_answers(shared, model):
        scores = run(model, PREPARE[model](path))[0].ravel()
        words = answer.replace(",", " ").split()
        assert scores.argmax() == int(words[2])
        # The answers are from LiteRT's optimised kernels, whose rounding compounds differently.
        margin = 12 if scores.dtype.kind in "iu" else 0.001 if model.endswith("f32") else 0.05
        assert float(scores.max()) == pytest.approx(float(words[-1]), abs=margin)


def test_ssd_finds_the_known_objects(run, shared):
    model = "ssd_mobilenet_v1_coco_uint8"
    [(path, answer)] = known_answers(shared, model)
    lines = (shared / "inputs/coco_labels.txt").read_text().splitlines()
    _, classes, scores, count = run(model, photo(path, 300))
    assert count[0] >= 2
    for place, found in enumerate(answer.split(", ")):
        label, score = found.split()
        assert lines[int(classes[0, place])].split()[-1] == label
        assert scores[0, place] == pytest.approx(float(score), abs=0.03)


class Weights:
    """Reads the tensors of one operator of a model."""

    def __init__(self, path, position=0):
        self.model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        self.tensors = self.model.subgraphs[0].tensors
        self.operator = self.model.subgraphs[0].operators[position]
        self.inputs = [self.tensors[index] for index in self.operator.inputs]
        self.output = self.tensors[self.operator.outputs[0]]

    def values(self, tensor, dtype):
        return self.model.buffers[tensor.buffer].data.view(dtype)


def test_blockwise_weights_match_numpy(run, shared):
    model = Weights(shared / "models/feature_int4_blockwise_fc.tflite")
    source, weights = model.inputs
    packed = model.values(weights, np.int8)
    stored = np.stack([packed << 4 >> 4, packed >> 4], -1).reshape(-1)
    details = weights.quantization.details
    scales = model.values(model.tensors[details.scales], np.float16).astype(np.float32)
    real = (stored.reshape(-1, details.blockSize) * scales[:, None]).reshape(weights.shape)
    x = np.random.default_rng(0).uniform(-1, 1, source.shape).astype(np.float32)
    [got] = run("feature_int4_blockwise_fc", x)
    want = x @ real.T
    # The input may be rounded to 8 bits, which moves each value by at most half a step.
    bound = np.abs(x).max() / 254 * np.abs(real).sum(1) + 1e-5 * np.abs(want).max()
    assert (np.abs(got.reshape(want.shape) - want) <= bound).all()


def test_int16_by_int8_product_matches_numpy(run, shared):
    """LiteRT answers this one with zeros."""
    model = Weights(shared / "models/feature_int16_batch_matmul.tflite", 1)
    left, right = model.inputs
    x = np.random.default_rng(0).integers(-32768, 32768, model.tensors[0].shape, np.int16)
    [got] = run("feature_int16_batch_matmul", x)
    sums = x.reshape(left.shape).astype(np.int64) @ model.values(right, np.int8).reshape(
        right.shape
    )
    scale = left.quantization.scale * right.quantization.scale / model.output.quantization.scale
    want = np.clip(sums * scale, -32768, 32767).reshape(got.shape)
    # Half a step of rounding, and up to one from a multiplier of 15 bits.
    np.testing.assert_allclose(got, want, atol=1.5)
