"""ONNX models through the front ends, with ONNX Runtime's answers as the right ones."""

import json

import numpy as np
import onnx
import onnxruntime as theirs
import pytest
from numpy.testing import assert_allclose
from onnx import numpy_helper, parser
from onnxruntime import quantization

import triga as api
from triga import onnxruntime as ours

NETWORK = """
<ir_version: 9, opset_import: ["": 17], producer_name: "tests", metadata_props: ["rate": "16k"]>
net (float[batch, 8, 10, 12] image, bool flip) => (float[batch, 6] scores, float[batch, 16] mean) {
  wide = Conv <pads = [1, 0, 1, 2]> (image, filter)
  active = Relu (wide)
  pooled = GlobalAveragePool (active)
  shape = Constant <value = int64[2] {-1, 16}> ()
  mean = Reshape (pooled, shape)
  two = Constant <value = float {2}> ()
  chosen = If (flip) <
    then_branch = yes () => (float[batch, 16] a) { a = Mul (mean, two) },
    else_branch = no () => (float[batch, 16] b) { b = Neg (mean) }>
  logits = MatMul (chosen, weights)
  scores = Softmax (logits)
}
"""


def feed(batch=2, flip=True):
    image = np.random.default_rng(batch).uniform(-1, 1, (batch, 8, 10, 12)).astype(np.float32)
    return {"image": image, "flip": np.array(flip)}


@pytest.fixture
def network(tmp_path):
    """With its weights in a file of their own."""
    model, rng = parser.parse_model(NETWORK), np.random.default_rng(0)
    for name, shape in {"filter": (16, 8, 3, 3), "weights": (16, 6)}.items():
        values = rng.uniform(-0.5, 0.5, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    path = tmp_path / "net.onnx"
    onnx.save(model, path, save_as_external_data=True, location="net.data", size_threshold=64)
    return path


def assert_same(got, wanted, tolerance=1e-5):
    for mine, other in zip(got, wanted, strict=True):
        assert_allclose(mine, other, atol=tolerance, strict=True)


def test_sizes_pass_through_nodes_at_every_length():
    model = parser.parse_model("""
    <ir_version: 9, opset_import: ["": 17]>
    net (float[n, 6] x) => (float[2, n, 3] y, int64[3] dims, int64[1] last) {
      zero = Constant <value = int64 {0}> ()
      axes = Constant <value = int64[1] {0}> ()
      end = Constant <value = int64[1] {-1}> ()
      two = Constant <value = int64[1] {2}> ()
      shape = Shape (x)
      length = Gather (shape, zero)
      listed = Unsqueeze (length, axes)
      dims = Concat <axis = -1> (two, listed, end)
      last = Gather (shape, end)
      y = Reshape (x, dims)
    }""").SerializeToString()
    sessions = [runtime.InferenceSession(model) for runtime in (ours, theirs)]
    for length in [*range(1, 40), 7, 1]:
        x = np.arange(6 * length, dtype=np.float32).reshape(length, 6)
        assert_same(*(session.run(None, {"x": x}) for session in sessions))


def test_a_program_changes_its_import(network):
    def program(runtime):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        assert "CPUExecutionProvider" in runtime.get_available_providers()
        session = runtime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
        ports = [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]
        told = session.get_modelmeta()
        results = session.run(None, feed(3)) + session.run(["mean"], feed(1, flip=False))
        return (ports, told.producer_name, told.custom_metadata_map), results

    (facts, results), (wanted_facts, wanted) = program(ours), program(theirs)
    assert facts == wanted_facts
    assert_same(results, wanted)


@pytest.mark.parametrize("cut", ["stages", "rules"])
def test_parts_run_on_both_runtimes_as_the_whole(network, tmp_path, cut):
    rules = tmp_path / "rules.part"
    rules.write_text(
        "[partition]\nbackends=a,b\ndefault=a\ncomply=opcode\n[OPCODE]\nRelu=b\nIf=b\n"
    )
    options = {"stages": 2, "measure": 0} if cut == "stages" else {"rules": rules}
    done = api.partition(network, tmp_path / "parts", **options)
    assert len(done.parts) >= 2
    wanted = theirs.InferenceSession(network).run(None, feed())
    assert_same(api.Session(done.connection).run(feed()), wanted)

    values = feed()
    for part in done.parts:
        session = theirs.InferenceSession(tmp_path / "parts" / part.file)
        results = session.run(part.outputs, {name: values[name] for name in part.inputs})
        values.update(zip(part.outputs, results, strict=True))
    assert_same([values["scores"], values["mean"]], wanted)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([feed(1), feed(2)])

    def get_next(self):
        return next(self.left, None)


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_what_the_quantizer_writes(network, tmp_path, form):
    path = tmp_path / "quantized.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(network, path, op_types_to_quantize=["MatMul"])
    else:
        layout = quantization.QuantFormat[form]
        quantization.quantize_static(network, path, Samples(), layout, reduce_range=True)
    assert_same(
        api.Session(path).run(feed()), theirs.InferenceSession(path).run(None, feed()), 0.03
    )


def test_the_commands_speak_in_the_files_terms(triga, network):
    told = triga.json("inspect", network)
    assert (told["format"], told["inputs"][0]["declared_shape"]) == ("onnx", [-1, 8, 10, 12])
    assert told["operators"]["Conv"] == 1
    triga("verify", network)
    triga("tune", network, "--backends", "cpu", "--budget", 0.1)
    steps = json.loads(api.Session(network).explain("json"))["steps"]
    assert any({0, 1} <= set(step["operators"]) for step in steps)


def test_all_that_cannot_run_is_named_and_data_stays_in_its_folder(triga, network, save):
    text = """<ir_version: 9, opset_import: ["": 17, "maker": 1]>
        g (float[2, 2] x) => (float z) { y = maker.Magic (x)  z = Det (y) }"""
    unknown = save("unknown.onnx", parser.parse_model(text).SerializeToString())
    assert "maker.Magic" in triga.refusal("run", unknown)
    assert not triga.json("inspect", unknown)["runnable"]

    outside = save("outside.onnx", network.read_bytes().replace(b"net.data", b"../.data"))
    assert "must lie in the model's folder" in triga.refusal("run", outside)
    assert "cut short" in triga.refusal("run", save("cut.onnx", network.read_bytes()[:200]))


def test_a_model_without_metadata_has_inputs_and_outputs(root):
    session = ours.InferenceSession(root / "demo" / "fashion.tflite")
    assert [port.shape for port in session.get_inputs()] == [[1, 28, 28, 1]]
    assert [port.shape for port in session.get_outputs()] == [[1, 10]]
