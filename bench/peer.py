"""Runs a model on another runtime, and speaks as `triga bench --interactive` does.

    peer.py litert|openvino|onert|onnxruntime MODEL THREADS [INPUT.npy]...

Imports and the reading of inputs are left out of the start-up figures, and the timed runs copy no
input or output.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Runs the model once, and returns the milliseconds that took.
Run = Callable[[], float]
# Opens a model for a number of threads, and gives it its inputs.
Open = Callable[[str, int, list[Any]], Run]


def timed(call: Callable[[], object]) -> Run:
    def run() -> float:
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)

    return run


def import_litert() -> Open:
    from ai_edge_litert.interpreter import Interpreter

    def open_model(path: str, threads: int, inputs: list[Any]) -> Run:
        interpreter = Interpreter(path, num_threads=threads)  # XNNPACK is on by default.
        interpreter.allocate_tensors()
        # The native object, because the Python layer adds checks to every call.
        native = interpreter._interpreter
        for index, value in zip(native.InputIndices(), inputs, strict=True):
            interpreter.set_tensor(index, value)
        return timed(native.Invoke)

    return open_model


def import_openvino() -> Open:
    import openvino

    def open_model(path: str, threads: int, inputs: list[Any]) -> Run:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
        }
        request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
        for position, value in enumerate(inputs):
            request.set_input_tensor(position, openvino.Tensor(value))

        def run() -> float:
            request.infer(share_outputs=True)
            return float(request.latency)  # Its own clock, which leaves out the Python layer.

        return run

    return open_model


def import_onert() -> Open:
    import onert

    def open_model(path: str, threads: int, inputs: list[Any]) -> Run:
        os.environ["NUM_THREADS"] = str(threads)
        session = onert.infer.session(path)
        session.set_prepare_config(
            onert.native.libnnfw_api_pybind.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC
        )
        session.prepare()
        session.set_inputs(len(inputs), inputs)
        return timed(lambda: session.session.run())

    return open_model


def import_onnxruntime() -> Open:
    import onnxruntime

    def open_model(path: str, threads: int, inputs: list[Any]) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for port, value in zip(session.get_inputs(), inputs, strict=True):
            binding.bind_cpu_input(port.name, value)
        for port in session.get_outputs():
            binding.bind_output(port.name)
        return timed(lambda: session.run_with_iobinding(binding))

    return open_model


PEERS = {
    "litert": import_litert,
    "openvino": import_openvino,
    "onert": import_onert,
    "onnxruntime": import_onnxruntime,
}


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    peer, model, threads, *input_files = sys.argv[1:]
    # The runtimes print to standard output, which must carry nothing but replies.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    open_model = PEERS[peer]()
    inputs = [np.load(path) for path in input_files]

    resident, start = resident_bytes(), time.perf_counter()
    run = open_model(model, int(threads), inputs)
    run()
    startup = {
        "first_answer_ms": 1e3 * (time.perf_counter() - start),
        "added_rss_bytes": resident_bytes() - resident,
    }
    print(json.dumps(startup), file=replies)
    for line in sys.stdin:
        end = time.perf_counter() + float(line)
        samples = [run()]
        while time.perf_counter() < end:
            samples.append(run())
        print(json.dumps({"samples_ms": samples}), file=replies)


if __name__ == "__main__":
    main()
