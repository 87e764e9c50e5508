#!/usr/bin/env python3
"""What regions cost, and what choosing their borders gains.

    regions.py MODEL...              each model as one region, against its runtime used directly
    regions.py --npu NAME MODEL...   the search's borders on a plug-in, against two rules of thumb

The first needs TRIGA_LITERT_LIBRARY and TRIGA_OPENVINO_LIBRARY. Whatever is compared takes turns.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from engines import Job, Launcher
from tuning import Runner

ROUNDS = 9
ROUND_SECONDS = 0.15


def save_inputs(model: Path, folder: Path) -> list[Path]:
    paths = []
    for port in Interpreter(str(model)).get_input_details():
        paths.append(folder / f"{port['index']}.npy")
        np.save(paths[-1], np.random.default_rng(0).random(port["shape"]).astype(port["dtype"]))
    return paths


def report_overhead(triga: Path, models: list[Path], threads: int, folder: Path) -> None:
    launcher = Launcher(triga, folder, 0, {})
    print(f"{'time over that of the runtime itself':<44}{'litert':>10}{'openvino':>10}")
    for model in models:
        job = Job(model, save_inputs(model, folder), threads)
        ratios = []
        for peer in ("litert", "openvino"):
            ours, direct = launcher.start(f"on-{peer}", job), launcher.start(peer, job)
            rounds = [
                ours.time_round(ROUND_SECONDS) / direct.time_round(ROUND_SECONDS)
                for _ in range(ROUNDS)
            ]
            ratios.append(statistics.median(rounds))
            ours.close()
            direct.close()
        print(f"{model.stem:<44}{ratios[0]:>10.2f}{ratios[1]:>10.2f}", flush=True)


def pin_largest_region(triga: Path, model: Path, flags: list[str], rules: Path) -> None:
    """Writes rules that give the plug-in the longest region of its plan under `flags`."""
    explanation = json.loads(subprocess.check_output([triga, "explain", model, "--json", *flags]))
    steps = [s for s in explanation["steps"] if s["algorithm"].startswith("region")]
    largest = max(steps, key=lambda step: len(step["operators"]))
    graph = schema.ModelT.InitFromPackedBuf(model.read_bytes()).subgraphs[0]
    outputs = [graph.tensors[graph.operators[index].outputs[0]] for index in largest["operators"]]
    lines = ["[partition]", f"backends=cpu,{largest['backend']}", "default=cpu", "comply=opname"]
    lines += ["[OPNAME]", *(f"{output.name.decode()}={largest['backend']}" for output in outputs)]
    rules.write_text("\n".join(lines))


def report_borders(triga: Path, models: list[Path], threads: int, npu: str, folder: Path) -> None:
    runner = Runner(triga, threads, 0)
    print(f"{'milliseconds':<40}{'cpu':>9}{'all':>9}{'largest':>9}{'search':>9}")
    for model in models:
        search = [f"--backends={npu},cpu"]
        supported = [*search, "--scheduler=priority"]
        pin_largest_region(triga, model, supported, folder / "largest.part")
        largest = [
            f"--backends=cpu,{npu}",
            "--scheduler=priority",
            f"--rules={folder}/largest.part",
        ]
        times = runner.time_in_turns(model, [], supported, largest, search)
        print(f"{model.stem:<40}" + "".join(f"{time:>9.2f}" for time in times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", metavar="MODEL", type=Path, nargs="+")
    parser.add_argument("--triga", type=Path, default=Path(__file__).parent.parent / "build/triga")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--npu", metavar="NAME", help="a plug-in that takes regions")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.npu:
            report_borders(given.triga, given.models, given.threads, given.npu, Path(folder))
        else:
            report_overhead(given.triga, given.models, given.threads, Path(folder))


if __name__ == "__main__":
    main()
