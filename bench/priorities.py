"""Times an urgent model at a steady rate, alone and with another running without pause behind it.

    PYTHONPATH=build/python python bench/priorities.py URGENT.tflite BACKGROUND.tflite

Both use all cores. The scenes take turns, so a machine that drifts slows all of them alike. LiteRT
has no priorities, and is timed in the same scenes.
"""

import argparse
import contextlib
import os
import threading
import time
from collections.abc import Callable

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import triga

Run = Callable[..., object]
SCENE_SECONDS = 1.5
DEADLINES = 40


def on_triga(path: str, priority: int) -> Run:
    session = triga.Session(path, priority=priority)
    inputs = [np.ones(info.shape, info.dtype) for info in session.inputs()]
    return lambda timeout=None: session.run(inputs, timeout=timeout)


def on_litert(path: str, _priority: int) -> Run:
    interpreter = Interpreter(model_path=path, num_threads=len(os.sched_getaffinity(0)))
    interpreter.allocate_tensors()
    for info in interpreter.get_input_details():
        interpreter.set_tensor(info["index"], np.ones(info["shape"], info["dtype"]))
    run: Run = interpreter.invoke
    return run


def timed(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def at_rate(run: Run, rate: float) -> list[float]:
    """Each run's seconds, from when it was due."""
    start, latencies = time.perf_counter(), []
    for frame in range(round(SCENE_SECONDS * rate)):
        due = start + frame / rate
        time.sleep(max(0, due - time.perf_counter()))
        run()
        latencies.append(time.perf_counter() - due)
    return latencies


def together(urgent: Run, background: Run, rate: float) -> tuple[list[float], list[float]]:
    """The urgent latencies, and the seconds of the background runs that they spanned."""
    is_over, seconds = threading.Event(), []

    def keep_running() -> None:
        while not is_over.is_set():
            seconds.append(timed(background))

    thread = threading.Thread(target=keep_running)
    thread.start()
    latencies = at_rate(urgent, rate)
    is_over.set()
    thread.join()
    return latencies, seconds[:-1] or seconds


def compare(urgent: Run, background: Run, rate: float, rounds: int) -> str:
    alone, beside, shares = [], [], []
    urgent(), background()
    for _ in range(rounds):
        undisturbed = np.median([timed(background) for _ in range(3)])
        alone += at_rate(urgent, rate)
        latencies, seconds = together(urgent, background, rate)
        beside += latencies
        shares.append(undisturbed / np.mean(seconds) / (1 - np.mean(alone) * rate))
    p95_alone, p95_beside = (1e3 * np.percentile(times, 95) for times in (alone, beside))
    return (
        f"p95 {p95_alone:.1f} ms alone and {p95_beside:.1f} ms beside the background, "
        f"{p95_beside / p95_alone:.2f}x; which gets {np.median(shares):.0%} of the time left"
    )


def lateness_ms(run: Run) -> float:
    """How long after its deadline a run ends, at the 90th percentile."""
    late = []
    for timeout in np.linspace(0.05, 0.7, DEADLINES) * min(timed(run), timed(run)):
        start = time.perf_counter()
        with contextlib.suppress(triga.DeadlineError):
            run(timeout)
        late.append(time.perf_counter() - start - timeout)
    return 1e3 * float(np.percentile(late, 90))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("urgent")
    parser.add_argument("background")
    parser.add_argument("--rate", type=float, default=30, help="runs a second (30)")
    parser.add_argument("--rounds", type=int, default=6)
    args = parser.parse_args()
    for name, engine in (("Triga", on_triga), ("LiteRT", on_litert)):
        urgent, background = engine(args.urgent, 1), engine(args.background, 0)
        print(f"{name}: {compare(urgent, background, args.rate, args.rounds)}")
        if engine is on_triga:
            print(f"{name}: a deadline ends a run {lateness_ms(background):.2f} ms late at p90")


if __name__ == "__main__":
    main()
