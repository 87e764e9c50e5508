"""The arithmetic of the comparison, and one short comparison from end to end."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import report
from models import ModelFile


def results(**rounds):
    return {engine: {"rounds_ms": times} for engine, times in rounds.items()}


def test_ratios_are_paired_within_rounds():
    drifting = results(tuned=[1, 10, 4], litert=[2, 20, 40], openvino=[3, 15, 6])
    assert report.speedup(drifting, "tuned", "litert") == 2
    assert report.speedup(drifting, "tuned", "best") == 1.5
    assert report.speedup(drifting, "tuned", "onert") is None


def test_the_summary_has_the_mean_the_median_and_the_worst_model():
    models = {
        "quick": results(tuned=[1], litert=[16]),
        "level": results(tuned=[3], litert=[3]),
        "slow": results(tuned=[2], litert=[1]),
        "refused": results(tuned=[1]) | {"litert": {"error": "no"}},
    }
    data = {"models": [{"name": name, "threads": {"1": one}} for name, one in models.items()]}
    cells = [cell.strip() for cell in report.summary_table(data).splitlines()[2].split("|")]
    assert cells[1:6] == ["latency", "Triga tuned", "LiteRT", "1", "3"]
    assert cells[6:-1] == ["2.00x", "1.00x", "slow 0.50x"]


def test_multiply_adds_of_the_demo(demo_model):
    def branches(side, channels, width):
        return side**2 * (3 * channels * width + 9 * 4 * width**2)

    expected = 14**2 * 25 * 24 + branches(14, 24, 8) + branches(7, 32, 16) + 9 * 64 * 96 + 96 * 10
    assert ModelFile(demo_model).work() == {"float32": expected, "int8": 0}


def test_end_to_end(root, triga, demo_model, tmp_path):
    saved, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    flags = ["--engines=untuned,tuned-cpu,litert", "--threads=1", "--seconds=0", "--tune-seconds=0"]
    compare = [root / "bench" / "compare.py", demo_model, "--triga", triga, "--json", saved, *flags]
    printed = subprocess.check_output([sys.executable, *compare])
    again = [sys.executable, root / "bench" / "report.py", saved, "--svg", chart]
    assert subprocess.check_output(again) == printed
    (model,) = json.loads(saved.read_text())["models"]
    assert [len(engine["rounds_ms"]) for engine in model["threads"]["1"].values()] == [3, 3, 3]
    assert "fashion" in ElementTree.parse(chart).getroot().itertext()
    assert b"fashion" not in subprocess.check_output([*again, "--without", "fashion"])
    assert b"no model 'x'" in subprocess.run([*again, "--without", "x"], capture_output=True).stderr
