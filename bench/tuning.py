#!/usr/bin/env python3
"""Tunes models, and prints how well the plan's time was predicted and what tuning gained.

    tuning.py MODEL...                predicted against measured, and tuned against untuned
    tuning.py --executors MODEL...    the tuned parallel plan against the tuned linear one
    tuning.py --backends A,B MODEL... tuned on all of these against the best of them alone

Every time comes from `triga bench` in a process of its own. The plans that are compared take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROUNDS = 5
ROUND_SECONDS = 0.15


class Runner:
    def __init__(self, triga: Path, threads: int, budget: float) -> None:
        self._triga, self._threads, self._budget = triga, threads, budget

    def _call(self, command: str, model: Path, *options: str) -> Any:
        line = [str(self._triga), command, str(model), f"--threads={self._threads}", "--json"]
        done = subprocess.run([*line, *options], check=True, stdout=subprocess.PIPE)
        return json.loads(done.stdout)

    def tune(self, model: Path, *options: str) -> float:
        """The predicted milliseconds."""
        return float(
            self._call("tune", model, f"--budget={self._budget}", *options)["predicted_ms"]
        )

    def time_in_turns(self, model: Path, *variants: list[str]) -> list[float]:
        """The median milliseconds under each list of options."""
        seconds = f"--seconds={ROUND_SECONDS}"
        rounds = [
            [self._call("bench", model, seconds, *options)["median_ms"] for options in variants]
            for _ in range(ROUNDS)
        ]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]


def report_prediction(runner: Runner, models: list[Path]) -> None:
    print(f"{'model':<40}{'predicted ms':>14}{'measured ms':>14}{'error':>8}{'gain':>8}")
    errors, gains = [], []
    for model in models:
        predicted = runner.tune(model)
        tuned, untuned = runner.time_in_turns(model, ["--tune"], [])
        errors.append(predicted / tuned - 1)
        gains.append(untuned / tuned)
        print(
            f"{model.stem:<40}{predicted:>14.3f}{tuned:>14.3f}{errors[-1]:>+8.0%}{gains[-1]:>8.2f}"
        )
    print(f"median error {statistics.median(map(abs, errors)):.1%}")
    print(f"untuned over tuned, geometric mean {statistics.geometric_mean(gains):.3f}")


def report_executors(runner: Runner, models: list[Path]) -> None:
    print(f"{'model':<40}{'linear ms':>14}{'parallel ms':>14}{'gain':>8}")
    executors = ["--executor=linear", "--executor=parallel"]
    for model in models:
        for executor in executors:
            runner.tune(model, executor)
        linear, parallel = runner.time_in_turns(model, *(["--tune", e] for e in executors))
        print(f"{model.stem:<40}{linear:>14.3f}{parallel:>14.3f}{linear / parallel:>8.2f}")


def report_backends(runner: Runner, models: list[Path], backends: str) -> None:
    print(f"{'model':<40}{'together ms':>14}{'best alone ms':>14}{'ratio':>8}")
    choices = [f"--backends={names}" for names in (backends, *backends.split(","))]
    ratios = []
    for model in models:
        predicted = [runner.tune(model, choice) for choice in choices]
        best = choices[1 + predicted[1:].index(min(predicted[1:]))]
        together, alone = runner.time_in_turns(model, ["--tune", choices[0]], ["--tune", best])
        ratios.append(together / alone)
        print(f"{model.stem:<40}{together:>14.3f}{alone:>14.3f}{ratios[-1]:>8.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", metavar="MODEL", type=Path, nargs="+")
    parser.add_argument("--triga", type=Path, default=Path(__file__).parent.parent / "build/triga")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--budget", type=float, default=10, help="seconds for each tuning")
    parser.add_argument("--executors", action="store_true")
    parser.add_argument("--backends", metavar="A,B")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRIGA_CACHE_DIR"] = cache
        runner = Runner(arguments.triga, arguments.threads, arguments.budget)
        if arguments.backends:
            report_backends(runner, arguments.models, arguments.backends)
        elif arguments.executors:
            report_executors(runner, arguments.models)
        else:
            report_prediction(runner, arguments.models)


if __name__ == "__main__":
    main()
