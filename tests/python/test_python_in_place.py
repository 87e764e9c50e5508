"""Bound and carried outputs, in our API and in the stand-in for LiteRT's CompiledModel."""

import pickle
from importlib import import_module

import numpy as np
import pytest
from small_models import Graph, Model, arithmetic, count_up, echo
from test_python_litert import assert_same

import triga

X = np.float32([[1, 2, 3], [4, 5, 6]])


def cached_sum():
    """`two` and `one` write that many VALUES into CACHE from AT on, and give it with its SUM."""
    model = Model()
    for key, count in (("two", 2), ("one", 1)):
        graph = Graph(model)
        values, at = graph.tensor("values", [count]), graph.tensor("at", [1], "int32")
        cache, new, total = (graph.tensor(*t) for t in [("cache", [4]), ("new", [4]), ("sum", [])])
        graph.op("DYNAMIC_UPDATE_SLICE", [cache, values, at], [new])
        graph.op("SUM", [new, graph.constant([0], "int32")], [total], "ReducerOptions")
        graph.finish([values, cache, at], [new, total], key)
    return model.content()


def test_a_bound_output_is_filled_and_may_be_an_input():
    session = triga.Session(arithmetic())
    a, total = 3 * X, np.empty_like(X)
    results = session.run([a, X], outputs={"DIFF": a, "sum": total})
    assert results[0] is a and results[1] is total
    assert_same([a, total], [2 * X, 4 * X])
    assert_same(session.run([a, X], outputs=[None, a]), [X, 3 * X])
    numbers = np.zeros(3, np.int32)
    triga.Session(count_up()).run([3], outputs=[numbers])
    assert numbers.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ({"other": X.copy()}, "no output 'other'"),
        ([X.copy()], "a list like"),
        (X.copy(), "a list like"),
        ({"SUM": X.astype(float)}, "array of float32"),
        ({"SUM": np.asfortranarray(X)}, "row-major"),
        ({"SUM": np.broadcast_to(X, X.shape)}, "writable"),
        ({"SUM": X.reshape(3, 2).copy()}, r"shape \[2, 3\]"),
        ([X.copy()] * 2, "overlaps"),
    ],
)
def test_an_unfit_output_is_refused(outputs, words):
    with pytest.raises(triga.InvalidArgumentError, match=words):
        triga.Session(arithmetic()).run([X, X], outputs=outputs)


def test_a_carried_output_stays_in_the_session():
    session = triga.Session(cached_sum())
    session.carry({"NEW": "CACHE"})
    assert session.run([[1, 2], [0]], signature="two") == [3]
    assert session.run({"VALUES": [4], "AT": [2]}, signature="one") == [7]
    copy = np.empty(4, np.float32)
    session.run([[8], [3]], signature="one", outputs={"NEW": copy})
    assert copy.tolist() == [1, 2, 4, 8]
    assert session.run([[0], [0]], signature="one") == [14]
    assert pickle.loads(pickle.dumps(session)).run([[1, 1], [0]]) == [2]
    assert session.run({"VALUES": [0], "AT": [0], "CACHE": [9, 9, 9, 9]}, signature="one") == [27]
    session.reset_state()
    assert session.run([[5], [1]], signature="one") == [5]


class Package:
    """The modules of ai_edge_litert, or ours."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, module):
        return import_module(f"{self.name}.{module}")

    def open(self, content):
        options = self.options.Options(
            self.hardware_accelerator.HardwareAccelerator.CPU, self.cpu_options.CpuOptions(2)
        )
        return self.compiled_model.CompiledModel.from_buffer(content, options=options)


OURS, THEIRS = Package("triga.litert"), Package("ai_edge_litert")


def descriptions(package):
    for content in (cached_sum(), arithmetic(), echo([2, 3], "int8", (0.5, 1))):
        model = package.open(content)
        yield model.get_signature_list(), model.get_num_signatures(), model.get_signature_index("?")
        for index, key in enumerate(model.get_signature_list()):
            yield model.get_signature_by_index(index), model.get_signature_index(key)
            yield model.get_input_tensor_details(key), model.get_output_tensor_details(key)
            yield model.get_input_buffer_requirements(0, index)
            yield model.get_output_buffer_requirements(0, index)
            yield [buffer.get_tensor_details() for buffer in model.create_input_buffers(index)]


def one_cache_for_two_signatures(package):
    model = package.open(cached_sum())
    cache = model.create_input_buffer_by_name("two", "CACHE")
    cache.write(np.zeros(4, np.float32))
    for key, values, at in (("two", [1, 2], 0), ("one", [4], 2), ("one", [8], 1)):
        inputs = {name: model.create_input_buffer_by_name(key, name) for name in ("VALUES", "AT")}
        inputs["VALUES"].write(np.float32(values))
        inputs["AT"].write(np.int32([at]))
        total = model.create_output_buffer_by_name(key, "SUM")
        model.run_by_name(key, {**inputs, "CACHE": cache}, {"NEW": cache, "SUM": total})
        yield cache.read(4, np.float32), total.read(1, np.float32)


def resizing(package):
    model = package.open(arithmetic())
    small = model.create_input_buffers(1), model.create_output_buffers(1)
    model.resize_input_tensor_by_name("negate", "X", [2, 3])
    large = model.create_input_buffers(1), model.create_output_buffers(1)
    for (inputs, outputs), rows in ((large, 2), (small, 1)):
        inputs[0].write(X[:rows, ::-1])
        model.run_by_index(1, inputs, outputs)
        yield outputs[0].read(3 * rows, np.float32), model.get_input_tensor_details("negate")


def host_memory(package):
    model = package.open(echo([6]))
    room = np.zeros(64, np.float32)
    array = room[-room.ctypes.data % 64 // 4 :][:6]
    source = package.tensor_buffer.TensorBuffer.create_from_host_memory(array)
    outputs = model.create_output_buffers(0)
    array[:] = X.ravel()
    source.write(np.float32([9]))
    model.run_by_index(0, [source], outputs)
    yield source.get_tensor_details(), outputs[0].read(6, np.float32), array.copy()
    yield source.read(2, np.int8)


@pytest.mark.parametrize(
    "script", [descriptions, one_cache_for_two_signatures, resizing, host_memory]
)
def test_compiled_model_answers_as_litert_does(script):
    assert_same(list(script(OURS)), list(script(THEIRS)))


MISTAKES = {
    "no such file": lambda model, buffer: type(model).from_file("absent.tflite"),
    "not a model": lambda model, buffer: type(model).from_buffer(b"not a model at all"),
    "no such signature": lambda model, buffer: model.get_input_tensor_details("other"),
    "no such index": lambda model, buffer: model.create_input_buffers(2),
    "no such input": lambda model, buffer: model.create_input_buffer_by_name("negate", "Y"),
    "no such name to resize": lambda model, buffer: model.resize_input_tensor_by_name(
        "negate", "Y", []
    ),
    "strict resize": lambda model, buffer: model.resize_input_tensor(0, [1, 4]),
    "too few buffers": lambda model, buffer: model.run_by_index(0, [buffer], [buffer]),
    "no output": lambda model, buffer: model.run_by_name("negate", {"X": buffer}, {}),
    "write too much": lambda model, buffer: buffer.write(X),
    "write a list": lambda model, buffer: buffer.write([1.0]),
    "write float64": lambda model, buffer: buffer.write(np.ones(1)),
    "read too much": lambda model, buffer: buffer.read(4, np.float32),
    "destroyed": lambda model, buffer: buffer.destroy() or buffer.read(1, np.float32),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_compiled_model_raises_the_same_classes(mistake):
    def make(package):
        model = package.open(arithmetic())
        MISTAKES[mistake](model, model.create_input_buffers(1)[0])

    with pytest.raises((ValueError, RuntimeError)) as theirs:
        make(THEIRS)
    with pytest.raises(theirs.type):
        make(OURS)
