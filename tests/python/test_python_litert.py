"""The same scripts on LiteRT's Interpreter and on ours give the same results."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter as Theirs
from ai_edge_litert.schema_py_generated import TensorMapT
from small_models import Graph, Model, accumulator, arithmetic, count_down, count_up, echo

from triga.litert import Interpreter as Ours

X = np.float32([[1, 2, 3], [4, 5, 6]])


def assert_same(ours, theirs, tolerance=1e-5):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()), tolerance)
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(ours, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), atol=tolerance)
    else:
        assert ours == theirs


def compare(script, *arguments):
    assert_same(list(script(Ours, *arguments)), list(script(Theirs, *arguments)))


def ready(kind, content):
    interpreter = kind(model_content=content)
    interpreter.allocate_tensors()
    return interpreter


def classify(kind, path):
    interpreter = kind(model_path=path, num_threads=2)
    yield interpreter.get_input_details()
    interpreter.allocate_tensors()
    (source,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    yield source, scores, interpreter.get_signature_list()
    for seed in range(2):
        image = np.random.default_rng(seed).uniform(-1, 1, source["shape"]).astype(np.float32)
        interpreter.set_tensor(source["index"], image)
        image.fill(0)
        interpreter.invoke()
        yield interpreter.get_tensor(scores["index"])


def test_a_classifier(demo_model):
    compare(classify, demo_model)


def resize(kind):
    interpreter = ready(kind, arithmetic())
    for rows in (2, 1, 2):
        for index in (0, 1):
            interpreter.resize_tensor_input(index, [rows, 3], strict=True)
        interpreter.allocate_tensors()
        yield interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(0, X[:rows])
        interpreter.set_tensor(np.int64(1), X[:rows, ::-1])
        interpreter.invoke()
        yield [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
    yield interpreter.get_tensor_details()


def signatures(kind):
    interpreter = kind(model_content=arithmetic())
    yield interpreter.get_signature_list()
    subtract, negate = map(interpreter.get_signature_runner, ["subtract", "negate"])
    yield subtract.get_input_details(), negate.get_output_details()
    yield subtract(B=X, A=2 * X), negate(X=X[:1]), negate(X=X)
    yield subtract.get_input_details(), negate.get_output_details()


def state(kind):
    interpreter = ready(kind, accumulator())
    for reset in (False, False, True):
        if reset:
            interpreter.reset_all_variables()
        interpreter.set_tensor(0, np.float32([[1, 2]]))
        interpreter.invoke()
        yield interpreter.get_tensor(2)


def in_place(kind):
    interpreter = ready(kind, echo([2, 3], "int8", (0.25, -3)))
    yield interpreter.get_input_details()
    source, result = interpreter.tensor(0), interpreter.tensor(1)
    for value in (7, -9):
        source().fill(value)
        interpreter.invoke()
        yield result().copy(), interpreter.get_tensor(0)


def shape_from_data(kind):
    interpreter = ready(kind, count_up())
    for limit in (4, 2):
        interpreter.set_tensor(0, np.int32(limit))
        interpreter.invoke()
        yield interpreter.get_tensor(1), interpreter.get_output_details()


def set_state(kind):
    interpreter = ready(kind, accumulator())
    interpreter.set_tensor(1, np.float32([[10, 20]]))
    for reallocate in (False, False, True):
        if reallocate:
            interpreter.resize_tensor_input(2, [5])  # An output.
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.float32([[1, 2]]))
        interpreter.invoke()
        yield interpreter.get_tensor(1), interpreter.get_tensor(2)


def two_names(kind):
    graph = Graph(Model())
    x, y = (graph.tensor(name, [2, 3]) for name in "xy")
    graph.op("NEG", [x], [y])
    model = graph.finish([x], [y], "negate")
    model.tree.signatureDefs[0].outputs.append(TensorMapT(name="also", tensorIndex=y))
    interpreter = kind(model_content=model.content())
    yield interpreter.get_signature_list(), interpreter.get_signature_runner()(X=X)


def subgraphs(kind):
    interpreter = ready(kind, count_down())
    yield interpreter.num_subgraphs(), interpreter.get_tensor_details(2)


def all_tensors(kind):
    graph = Graph(Model())
    x, y, z = (graph.tensor(name, [2, 3]) for name in "xyz")
    graph.op("ADD", [x, graph.constant([1, 2, 3], "float32")], [y])
    graph.op("NEG", [y], [z])
    content = graph.finish([x], [z]).content()
    interpreter = kind(model_content=content, experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(x, X)
    interpreter.invoke()
    yield interpreter.get_output_details(), [interpreter.get_tensor(index) for index in range(4)]


SCRIPTS = [resize, signatures, state, in_place, shape_from_data]
SCRIPTS += [set_state, two_names, subgraphs, all_tensors]


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts(script):
    compare(script)


def lengths(kind, path):
    interpreter = kind(str(path))
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    for length in (3, 5, 3, 3):
        shape = np.where(source["shape_signature"] < 0, length, source["shape"])
        interpreter.resize_tensor_input(source["index"], shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(source["index"], np.ones(shape, np.float32))
        interpreter.invoke()
        yield interpreter.get_tensor(result["index"])


def test_a_resize_zeroes_the_state(shared):
    compare(lengths, shared / "cases" / "lstm_of_free_length.tflite")


def invoke_after_resize(kind):
    interpreter = ready(kind, arithmetic())
    interpreter.resize_tensor_input(0, [4, 3])
    interpreter.invoke()


MISTAKES = {
    "no model": lambda kind: kind(),
    "two models": lambda kind: kind("model.tflite", arithmetic()),
    "no such file": lambda kind: kind("absent.tflite"),
    "not a model": lambda kind: kind(model_content=b"not a model at all"),
    "no threads": lambda kind: kind(model_content=arithmetic(), num_threads=0),
    "invoke unallocated": lambda kind: kind(model_content=arithmetic()).invoke(),
    "set unallocated": lambda kind: kind(model_content=arithmetic()).set_tensor(0, X[:1]),
    "invoke after resize": invoke_after_resize,
    "wrong type": lambda kind: ready(kind, echo([2, 3])).set_tensor(0, X.astype(np.float64)),
    "wrong shape": lambda kind: ready(kind, echo([2, 3])).set_tensor(0, X.T),
    "wrong index": lambda kind: ready(kind, echo([2, 3])).get_tensor(99),
    "strict resize": lambda kind: ready(kind, arithmetic()).resize_tensor_input(0, [1, 4], True),
    "which signature": lambda kind: ready(kind, arithmetic()).get_signature_runner(),
    "no such signature": lambda kind: ready(kind, arithmetic()).get_signature_runner("other"),
    "wrong name": lambda kind: ready(kind, arithmetic()).get_signature_runner("negate")(Y=X),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_raise_the_same_classes(mistake):
    with pytest.raises((ValueError, RuntimeError)) as theirs:
        MISTAKES[mistake](Theirs)
    with pytest.raises(theirs.type):
        MISTAKES[mistake](Ours)


def describe(kind, path):
    interpreter = kind(str(path))
    interpreter.allocate_tensors()
    yield interpreter.get_input_details(), interpreter.get_output_details()
    yield interpreter.get_signature_list()


@pytest.mark.parametrize(
    "name", ["mobilenet_v2_100_224_uint8", "mediapipe_face_landmark", "feature_multi_signatures"]
)
def test_details_of_real_models(shared, name):
    compare(describe, shared / "models" / f"{name}.tflite")
