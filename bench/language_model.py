"""Times a language model from export_language_model.py on Triga and on LiteRT's CompiledModel.

    PYTHONPATH=build/python python bench/language_model.py FOLDER/smollm2_dyn8.tflite --threads 2

Each engine has a process of its own, so that its peak memory is its own, and they take turns. Both
make the same calls, with one buffer for each cache tensor as input and output. Rates are in tokens
per second, and a ratio is the median of the rounds' ratios. With `--exact FLOAT_MODEL`, divergence
is the mean Kullback-Leibler divergence from that model on LiteRT, along the text that it writes.
"""

import argparse
import json
import multiprocessing
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

ENGINES = {"litert": "ai_edge_litert", "triga": "triga.litert"}
# A user's turn, "How do tides work?", and the start of the answer, in SmolLM2's tokens.
PROMPT = [1, 4093, 198, 2020, 536, 27485, 746, 47, 2, 198, 1, 520, 9531, 198]
COMPARED_TOKENS = 64
DECODES_PER_ROUND = 5
# Longer than either engine's idle workers spin.
PAUSE_SECONDS = 0.05

Floats = NDArray[np.float64]


class Engine:
    """One model on one engine."""

    def __init__(self, package: str, path: Path, threads: int) -> None:
        api = import_module(f"{package}.compiled_model")
        options = api.Options(cpu_options=api.CpuOptions(num_threads=threads))
        self.model = model = api.CompiledModel.from_file(str(path), options=options)
        signatures = model.get_signature_list()
        self.prefill = next(key for key in signatures if key.startswith("prefill"))
        self.details = {key: model.get_input_tensor_details(key) for key in signatures}
        decode = self.details["decode"]
        cache = {
            name: model.create_input_buffer_by_name("decode", name)
            for name in signatures["decode"]["outputs"]
            if name in decode
        }
        for name, buffer in cache.items():
            buffer.write(np.zeros(decode[name]["shape"], decode[name]["dtype"]))

        def buffers(key: str, side: str, create: Callable[[str, str], Any]) -> dict[str, Any]:
            return {name: cache.get(name) or create(key, name) for name in signatures[key][side]}

        keys = (self.prefill, "decode")
        self.inputs = {k: buffers(k, "inputs", model.create_input_buffer_by_name) for k in keys}
        self.outputs = {k: buffers(k, "outputs", model.create_output_buffer_by_name) for k in keys}
        self.span: int = self.details[self.prefill]["tokens"]["shape"][1]
        self.length: int = (
            decode["mask"]["shape"][-1] if "mask" in decode else decode[min(cache)]["shape"][1]
        )
        self.vocabulary: int = model.get_output_tensor_details("decode")["logits"]["shape"][-1]

    def seconds_to_run(self, key: str, tokens: Sequence[int], start: int) -> float:
        inputs = self.inputs[key]
        positions = np.arange(start, start + len(tokens), dtype=np.int32)
        inputs["tokens"].write(np.array(tokens, np.int32))
        inputs["input_pos"].write(positions)
        if mask := self.details[key].get("mask"):
            visible = np.arange(self.length) <= positions[:, None]
            added = np.where(visible, 0, -1e30).astype(mask["dtype"])
            inputs["mask"].write(visible if mask["dtype"] == "bool" else added)
        began = time.perf_counter()
        self.model.run_by_name(key, inputs, self.outputs[key])
        return time.perf_counter() - began

    def fill(self, start: int) -> float:
        return self.seconds_to_run(self.prefill, (PROMPT * self.span)[: self.span], start)

    def follow(self, text: list[int]) -> tuple[list[int], Floats]:
        """`text`, continued greedily as need be, and the log-probabilities after each token."""
        self.fill(0)
        rows = []
        for position in range(len(PROMPT) - 1, len(PROMPT) - 1 + COMPARED_TOKENS):
            self.seconds_to_run("decode", [text[position]], position)
            logits = self.outputs["decode"]["logits"].read(self.vocabulary, np.float32)
            rows.append(logits - np.logaddexp.reduce(logits.astype(np.float64)))
            if position + 1 == len(text):
                text.append(int(logits.argmax()))
        return text, np.array(rows)

    def warm_up(self) -> None:
        """Fills the cache up to where the late tokens are decoded."""
        for start in range(0, self.length - self.span, self.span):
            self.fill(start)
        self.seconds_to_run("decode", PROMPT[:1], self.span)

    def rates(self) -> dict[str, float]:
        def decoding(position: int) -> float:
            times = [
                self.seconds_to_run("decode", PROMPT[3:4], position)
                for _ in range(DECODES_PER_ROUND)
            ]
            return 1 / median(times)

        time.sleep(PAUSE_SECONDS)
        return {
            "prefill": self.span / self.fill(0),
            "decode_early": decoding(self.span),
            "decode_late": decoding(self.length - self.span),
        }

    def peak_megabytes(self) -> float:
        # Not ru_maxrss, which a process inherits from the one that started it.
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


_engine: Engine  # In a worker process.


def _open(package: str, path: Path, threads: int) -> None:
    global _engine
    _engine = Engine(package, path, threads)


def _call(method: str, *arguments: object) -> Any:
    return getattr(_engine, method)(*arguments)


class Worker(ProcessPoolExecutor):
    """An Engine in a process of its own."""

    def __init__(self, package: str, path: Path, threads: int) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.submit(_open, package, path, threads).result()

    def call(self, method: str, *arguments: object) -> Any:
        return self.submit(_call, method, *arguments).result()


def measure(
    path: Path, exact: Path | None, threads: int, rounds: int
) -> dict[str, dict[str, float]]:
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(Worker(package, path, threads))
            for name, package in ENGINES.items()
        }
        for worker in workers.values():
            worker.call("warm_up")
        turns = [{name: w.call("rates") for name, w in workers.items()} for _ in range(rounds)]
        kinds = list(turns[0]["triga"])
        figures = {
            name: {kind: median(turn[name][kind] for turn in turns) for kind in kinds}
            for name in workers
        }
        figures["ratio"] = {
            kind: median(turn["triga"][kind] / turn["litert"][kind] for turn in turns)
            for kind in kinds
        }
        # Before the log-probabilities, which are the benchmark's memory and not the engine's.
        for name, worker in workers.items():
            figures[name]["peak_mb"] = worker.call("peak_megabytes")
        if exact is not None:
            with Worker(ENGINES["litert"], exact, threads) as judge:
                text, truth = judge.call("follow", PROMPT)
            for name, worker in workers.items():
                _, own = worker.call("follow", text)
                figures[name]["divergence"] = float((np.exp(truth) * (truth - own)).sum(1).mean())
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--exact", type=Path, metavar="FLOAT_MODEL")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    figures = measure(arguments.model, arguments.exact, arguments.threads, arguments.rounds)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
