"""The runtimes under comparison, each as a process that times a round when asked."""

import contextlib
import json
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TRIGA_ENGINES = ("untuned", "tuned", "tuned-cpu")
PEER_PACKAGES = {
    "litert": "ai-edge-litert",
    "openvino": "openvino",
    "onert": "onert",
    "onnxruntime": "onnxruntime",
}
# OpenVINO and Triga's onednn backend both obey the second. The others have no such setting.
AVX2_CAP = {"TRIGA_MAX_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
PATIENCE_SECONDS = 120


class EngineError(Exception):
    """An engine cannot run a model."""


@dataclass(frozen=True)
class Job:
    """One model at one thread count."""

    model: Path
    inputs: list[Path]
    threads: int


@dataclass(frozen=True)
class Launcher:
    triga: Path
    cache: Path
    tune_seconds: float
    environment: dict[str, str]

    def start(self, engine: str, job: Job) -> "Worker":
        """Starts a fresh process, and waits for its first answer."""
        if engine in PEER_PACKAGES:
            script = Path(__file__).with_name("peer.py")
            command = [sys.executable, script, engine, job.model, job.threads, *job.inputs]
        else:
            command = [self.triga, "bench", "--interactive", *self._planning(engine, job)]
            command += [word for path in job.inputs for word in ("-i", path)]
        return Worker(self._spawn(command, engine, job))

    def tune(self, engine: str, job: Job) -> None:
        """Fills the cache, so that `start` finds the engine's plan there."""
        command = [self.triga, "run", "--budget", self.tune_seconds, *self._planning(engine, job)]
        command += [word for path in job.inputs for word in ("-i", path)]
        process, errors = self._spawn(command, engine, job)
        with errors:
            process.communicate()
            if process.returncode != 0:
                raise failure(process, errors)

    def _planning(self, engine: str, job: Job) -> list[object]:
        flags = {"untuned": [], "tuned": ["--tune"], "tuned-cpu": ["--tune", "--backends", "cpu"]}
        for peer in ("litert", "openvino"):
            flags[f"on-{peer}"] = ["--backends", f"{peer}:cpu", "--scheduler", "priority"]
        return [job.model, "--threads", job.threads, *flags[engine]]

    def _spawn(self, command: list[Any], engine: str, job: Job) -> "Spawned":
        cores = sorted(os.sched_getaffinity(0))[-job.threads :]
        cache = self.cache / ("empty" if engine == "untuned" else "tuned")
        errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env={**os.environ, **self.environment, "TRIGA_CACHE_DIR": str(cache)},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        return process, errors


Spawned = tuple["subprocess.Popen[str]", Any]


def failure(process: "subprocess.Popen[str]", errors: Any) -> EngineError:
    errors.seek(0)
    last_line = errors.read().strip().rpartition("\n")[2]
    return EngineError(f"exit status {process.wait()}: {last_line[-200:]}")


class Worker:
    """Stopped by a signal between its rounds, so that its spinning threads slow nobody else."""

    def __init__(self, spawned: Spawned) -> None:
        self._process, self._errors = spawned
        self.startup = self._reply()

    def time_round(self, seconds: float) -> float:
        """The median in milliseconds, without the first run, which finds the caches cold."""
        assert self._process.stdin is not None
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(seconds, file=self._process.stdin, flush=True)
        samples: list[float] = self._reply()["samples_ms"]
        return statistics.median(samples[1:] or samples)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._errors.close()

    def _reply(self) -> Any:
        assert self._process.stdout is not None
        answered = select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0]
        line = self._process.stdout.readline() if answered else ""
        if not line:
            if not answered:
                self._process.kill()
            raise failure(self._process, self._errors)
        self._process.send_signal(signal.SIGSTOP)
        return json.loads(line)
