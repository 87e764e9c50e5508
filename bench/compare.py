#!/usr/bin/env python3
"""Times Triga beside LiteRT, OpenVINO, onert and ONNX Runtime, and prints paired ratios.

    compare.py MODEL_OR_FOLDER...                 every engine and measure
    compare.py --quick MODEL_OR_FOLDER...         untuned against LiteRT, about 2 s a model

Each engine runs in a process of its own, on the same cores and inputs. They take short turns, and a
ratio is the median over those rounds, so a machine that drifts slows all of them alike.
"""

import argparse
import contextlib
import hashlib
import importlib.metadata
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import report
from engines import AVX2_CAP, PEER_PACKAGES, TRIGA_ENGINES, EngineError, Job, Launcher, Worker
from models import ModelFile, OnnxFile

ROOT = Path(__file__).resolve().parent.parent
ENGINES = (*TRIGA_ENGINES, *PEER_PACKAGES)
ROUND_SECONDS = 0.04
LEAST_ROUNDS = 3
# An engine that is slow to start is started fewer times.
STARTUP_SECONDS = 0.8

Results = dict[str, dict[str, Any]]


def installed_peers() -> dict[str, str]:
    versions = {}
    for peer, package in PEER_PACKAGES.items():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[peer] = importlib.metadata.version(package)
    return versions


def start_repeatedly(launcher: Launcher, engine: str, job: Job, most: int) -> tuple[Worker, Any]:
    """The last of several fresh processes, and the medians of their start-up figures."""
    figures, deadline = [], time.monotonic() + STARTUP_SECONDS
    while True:
        worker = launcher.start(engine, job)
        figures.append(worker.startup)
        if len(figures) == most or time.monotonic() > deadline:
            keys = ("first_answer_ms", "added_rss_bytes")
            return worker, {key: statistics.median(f[key] for f in figures) for key in keys}
        worker.close()


def take_turns(workers: dict[str, Worker], seconds: float, results: Results) -> None:
    """Reverses the order every round, so that no engine always follows the same other."""
    order, rounds = list(workers), 0
    deadline = time.monotonic() + seconds
    while order and (rounds < LEAST_ROUNDS or time.monotonic() < deadline):
        for engine in order.copy():
            try:
                median = workers[engine].time_round(ROUND_SECONDS)
                results[engine].setdefault("rounds_ms", []).append(median)
            except EngineError as error:
                results[engine] = {"error": str(error)}
                order.remove(engine)
        order.reverse()
        rounds += 1


def measure(launcher: Launcher, job: Job, args: argparse.Namespace) -> Results:
    results: Results = {}
    workers = {}
    with contextlib.ExitStack() as stack:
        for engine in args.engines:
            try:
                if engine.startswith("tuned"):
                    launcher.tune(engine, job)
                workers[engine], results[engine] = start_repeatedly(
                    launcher, engine, job, args.starts
                )
                stack.callback(workers[engine].close)
                workers[engine].time_round(ROUND_SECONDS)
            except EngineError as error:
                workers.pop(engine, None)
                results[engine] = {"error": str(error)}
        take_turns(workers, args.seconds, results)
    return results


def slow_enough(launcher: Launcher, job: Job, least_ms: float) -> bool:
    peer = "onnxruntime" if job.model.suffix == ".onnx" else "litert"
    try:
        with contextlib.closing(launcher.start(peer, job)) as worker:
            return worker.time_round(ROUND_SECONDS) > least_ms
    except EngineError:
        return False


def measure_model(launcher: Launcher, path: Path, least_ms: float, args: argparse.Namespace) -> Any:
    """None for a model that is too quick to count."""
    model = OnnxFile(path) if path.suffix == ".onnx" else ModelFile(path)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = model.write_inputs(Path(scratch))
        if least_ms > 0 and not slow_enough(launcher, Job(path, inputs, 1), least_ms):
            return None
        by_threads = {str(n): measure(launcher, Job(path, inputs, n), args) for n in args.threads}
    return {"name": path.stem, "multiply_adds": model.work(), "threads": by_threads}


def describe_machine(launcher: Launcher) -> dict[str, Any]:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine: dict[str, Any] = {"processor": name[1] if name else platform.machine()}
    program = launcher.triga.with_name("peak_bench")
    if program.exists():
        environment = {**os.environ, **launcher.environment}
        machine |= json.loads(subprocess.check_output([program], env=environment))
    return machine


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL_OR_FOLDER")
    add("--triga", type=Path, default=ROOT / "build" / "triga")
    add("--engines", type=lambda s: s.split(","), help=f"of {','.join(ENGINES)}; default: all")
    add("--threads", type=lambda s: [int(n) for n in s.split(",")], default=[1, 2], help="1,2")
    add("--seconds", type=float, default=1.5, help="of rounds per model and thread count (1.5)")
    add("--starts", type=int, default=3, help="fresh processes for start-up and memory (3)")
    add("--tune-seconds", type=float, default=2, help="budget of each tuning (2)")
    add("--least-ms", type=float, default=0.1, help="skip a folder's models that take LiteRT less")
    add("--avx2", action="store_true", help="cap Triga and OpenVINO to AVX2; LiteRT has no cap")
    add("--quick", action="store_true", help="other defaults: untuned,litert; 1 start; 0.5 s")
    add("--json", type=Path, help="save the results, for report.py")
    if parser.parse_args().quick:
        parser.set_defaults(engines=["untuned", "litert"], starts=1, seconds=0.5)
    args = parser.parse_args()

    available = [*TRIGA_ENGINES, *installed_peers()]
    args.engines = args.engines or available
    for engine in set(args.engines) - set(available):
        parser.error(f"no engine '{engine}' among those installed: {', '.join(available)}")
    for path in (args.triga, *args.models):
        if not path.exists():
            parser.error(f"no such file: {path}")
    if not 1 <= min(args.threads) <= max(args.threads) <= len(os.sched_getaffinity(0)):
        parser.error(f"--threads must lie between 1 and {len(os.sched_getaffinity(0))}")
    return args


def main() -> int:
    args = parse_arguments()
    # Plans last as long as the binary and the budget that made them.
    build = hashlib.sha256(args.triga.read_bytes()).hexdigest()[:12]
    cache = ROOT / "build" / "bench-cache" / f"{build}-{args.tune_seconds:g}s"
    launcher = Launcher(
        args.triga.resolve(), cache, args.tune_seconds, AVX2_CAP if args.avx2 else {}
    )
    results: dict[str, Any] = {
        "version": 1,
        "machine": describe_machine(launcher),
        "peers": installed_peers(),
        "settings": {key: vars(args)[key] for key in ("seconds", "starts", "tune_seconds", "avx2")},
        "engines": [engine for engine in ENGINES if engine in args.engines],
        "models": [],
    }
    for place in args.models:
        files = [*place.glob("*.tflite"), *place.glob("*.onnx")] if place.is_dir() else [place]
        for path in sorted(files):
            model = measure_model(launcher, path, args.least_ms if place.is_dir() else 0, args)
            if model is None:
                continue
            results["models"].append(model)
            print(report.progress_lines(model), file=sys.stderr, flush=True)
            if args.json:
                args.json.write_text(json.dumps(results, separators=(",", ":")) + "\n")
    print(report.markdown(results))
    return 1 if report.triga_failures(results) or not results["models"] else 0


if __name__ == "__main__":
    sys.exit(main())
