"""Times models on two cores, one of them slowed to a third, against the fast core alone.

    sudo PYTHONPATH=build/python python bench/unequal_cores.py MODEL...

A `little` core is imitated by a real-time process that takes two thirds of every short period,
which needs root. A `shared` core has two ordinary busy processes, so the system takes it away for
milliseconds at a time. The slowed core's own speed is printed beside each ratio.
"""

import argparse
import contextlib
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import triga

#: Short beside most kernels, and long beside a switch between processes.
PERIOD_SECONDS = 200e-6
TURN_SECONDS = 0.6


def take_most_of_each_period(cpu: int, share: float) -> None:
    os.sched_setaffinity(0, {cpu})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    while True:
        end = time.perf_counter() + share * PERIOD_SECONDS
        while time.perf_counter() < end:
            pass
        time.sleep((1 - share) * PERIOD_SECONDS)


def spin(cpu: int) -> None:
    os.sched_setaffinity(0, {cpu})
    while True:
        pass


@contextlib.contextmanager
def slowed(cpu: int, how: str, share: float) -> Iterator[None]:
    if how == "little":
        rivals = [multiprocessing.Process(target=take_most_of_each_period, args=(cpu, share))]
    else:
        rivals = [multiprocessing.Process(target=spin, args=(cpu,)) for _ in range(2)]
    for rival in rivals:
        rival.start()
    try:
        yield
    finally:
        for rival in rivals:
            rival.kill()


def runner(model: triga.Model, cpus: list[int]) -> Callable[[], object]:
    session = triga.Session(model, cpus=cpus)
    inputs = [np.ones(info.shape, info.dtype) for info in session.inputs()]
    session.run(inputs)
    return lambda: session.run(inputs)


def mean_seconds(run: Callable[[], object]) -> float:
    start, runs = time.perf_counter(), 0
    while runs == 0 or time.perf_counter() - start < TURN_SECONDS:
        run()
        runs += 1
    return (time.perf_counter() - start) / runs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--core", choices=("little", "shared"), default="little")
    parser.add_argument("--share", type=float, default=0.6, help="that a little core loses (0.6)")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    fast, slow = sorted(os.sched_getaffinity(0))[:2]
    with slowed(slow, args.core, args.share):
        for path in args.models:
            model = triga.Model(path)
            # In this order the caller starts on the slowed core, which is the harder case.
            runs = [runner(model, cpus) for cpus in ([fast], [slow], [fast, slow])]
            seconds = np.array([[mean_seconds(run) for run in runs] for _ in range(args.rounds)])
            _, alone, both = np.median(seconds[:, :1] / seconds, axis=0)
            print(f"{path.stem}: both cores {both:.2f}x, the slowed one {alone:.2f}x", flush=True)


if __name__ == "__main__":
    main()
