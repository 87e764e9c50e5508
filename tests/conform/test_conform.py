"""Real models give LiteRT's answers, as judged by the conform.py that comes with them."""

import subprocess
import sys

import pytest

SAMPLE = ["mlperf_tiny_resnet8_*", "mediapipe_face_detection_*", "feature_while*", "*kws_int8*"]


def conform(shared, triga, models, flags):
    command = [sys.executable, "-B", shared / "tools" / "conform.py", "--triga", triga, *models]
    done = subprocess.run([*command, "--", *flags.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("share", range(4))
def test_every_model_by_default(shared, triga, share):
    models = sorted([*shared.glob("models/*.tflite"), *shared.glob("cases/*.tflite")])
    # LiteRT answers this one with zeros, so tests/differential checks it against NumPy.
    models.remove(shared / "models" / "feature_int16_batch_matmul.tflite")
    conform(shared, triga, models[share::4], "")


@pytest.mark.parametrize(
    "flags",
    [
        "--tune --budget 0.5",
        "--backends reference",
        "--backends onednn --scheduler priority",
        "--backends opencl --scheduler priority",
        "--backends cpu,onednn,opencl,reference --scheduler shuffle --seed 1 --executor parallel",
    ],
)
def test_a_sample_under_other_plans(shared, triga, flags):
    models = [path for pattern in SAMPLE for path in shared.glob(f"models/{pattern}")]
    conform(shared, triga, [*models, shared / "cases"], flags)


@pytest.mark.parametrize(
    "flags",
    [
        "--backends litert:cpu --scheduler priority",
        "--backends openvino:cpu --scheduler priority",
        "--backends cpu,litert:cpu,openvino:cpu --scheduler shuffle --seed 1 --executor parallel",
    ],
)
def test_a_sample_on_vendors_runtimes(shared, triga, vendors, flags):
    models = [path for pattern in SAMPLE for path in shared.glob(f"models/{pattern}")]
    conform(shared, triga, models, flags)


def test_the_operator_tests_of_the_onnx_standard(shared, triga):
    tool = [sys.executable, "-B", shared / "tools" / "conform_onnx.py", "--triga", triga]
    done = subprocess.run(tool, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
