#!/usr/bin/env python3
"""Turns the JSON of compare.py into Markdown tables, and optionally an SVG chart."""

import argparse
import json
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import chart
from engines import PEER_PACKAGES, TRIGA_ENGINES

TITLES = {
    "untuned": "Triga untuned",
    "tuned": "Triga tuned",
    "tuned-cpu": "Triga tuned, `cpu` alone",
    "litert": "LiteRT",
    "openvino": "OpenVINO",
    "onert": "onert",
    "onnxruntime": "ONNX Runtime",
    "best": "the faster of LiteRT and OpenVINO",
}

# What each engine gave for one model at one thread count.
Results = dict[str, dict[str, Any]]
# How many times better the first engine is than the second; None unless both ran.
Ratio = Callable[[Results, str, str], float | None]


def latency(results: Results, engine: str) -> float | None:
    rounds = results.get(engine, {}).get("rounds_ms")
    return float(statistics.median(rounds)) if rounds else None


def speedup(results: Results, ours: str, theirs: str) -> float | None:
    """The median of the ratios within each round."""
    if theirs == "best":
        ratios = (speedup(results, ours, peer) for peer in ("litert", "openvino"))
        return min(filter(None, ratios), default=None)
    if not (latency(results, ours) and latency(results, theirs)):
        return None
    pairs = zip(results[theirs]["rounds_ms"], results[ours]["rounds_ms"], strict=True)
    return float(statistics.median(a / b for a, b in pairs))


def ratio_of(key: str) -> Ratio:
    def ratio(results: Results, ours: str, theirs: str) -> float | None:
        mine, other = (results.get(engine, {}).get(key, 0) for engine in (ours, theirs))
        return other / mine if mine > 0 and other > 0 else None

    return ratio


MEASURES: dict[str, Ratio] = {
    "latency": speedup,
    "open to first answer": ratio_of("first_answer_ms"),
    "added memory": ratio_of("added_rss_bytes"),
}
COMPARISONS = [
    ("latency", "tuned", "litert"),
    ("latency", "tuned", "openvino"),
    ("latency", "tuned", "best"),
    ("latency", "tuned", "onert"),
    ("latency", "untuned", "litert"),
    ("latency", "untuned", "openvino"),
    ("latency", "untuned", "best"),
    ("latency", "untuned", "onnxruntime"),
    ("latency", "tuned-cpu", "tuned"),
    ("open to first answer", "untuned", "litert"),
    ("open to first answer", "tuned", "litert"),
    ("open to first answer", "untuned", "onnxruntime"),
    ("added memory", "untuned", "litert"),
    ("added memory", "untuned", "onnxruntime"),
]


def number(value: float | None, suffix: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:.{3 if value < 1 else 2 if value < 10 else 1}f}{suffix}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def table(header: list[str], rows: Iterable[list[str]], text_columns: int = 1) -> str:
    """Padded, so that it reads as well in a terminal as when rendered."""
    cells = [header, *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    widths = [max(4, *map(len, column)) for column in zip(*cells, strict=True)]
    rule = ["-" * w if i < text_columns else "-" * (w - 1) + ":" for i, w in enumerate(widths)]

    def line(row: list[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [cells[0], rule, *cells[1:]]))


def thread_counts(data: Any) -> list[str]:
    return list(data["models"][0]["threads"]) if data["models"] else []


def threads_title(threads: str) -> str:
    return "1 thread" if threads == "1" else f"{threads} threads"


def leading_engine(engines: Iterable[str]) -> str:
    return next((engine for engine in ("tuned", "tuned-cpu") if engine in engines), "untuned")


def summary_table(data: Any) -> str:
    rows = []
    for measure, ours, theirs in COMPARISONS:
        for threads in thread_counts(data):
            ratios = {
                model["name"]: ratio
                for model in data["models"]
                if (ratio := MEASURES[measure](model["threads"][threads], ours, theirs))
            }
            if ratios:
                worst = min(ratios, key=ratios.__getitem__)
                mean = statistics.geometric_mean(ratios.values())
                what = [measure, TITLES[ours], TITLES[theirs], threads, str(len(ratios))]
                figures = [times(mean), times(statistics.median(ratios.values()))]
                rows.append([*what, *figures, f"{worst} {times(ratios[worst])}"])
    header = ["measure", "of", "against", "threads", "models", "geometric mean", "median", "worst"]
    return table(header, rows, text_columns=3)


def share_of_peak(data: Any, model: Any, threads: str, engine: str) -> str:
    peaks = data["machine"].get("peak_multiply_adds_per_second")
    taken_ms = latency(model["threads"][threads], engine)
    if not peaks or not taken_ms or not any(model["multiply_adds"].values()):
        return "-"
    least_ms = 1e3 * sum(count / peaks[kind] for kind, count in model["multiply_adds"].items())
    return f"{least_ms / int(threads) / taken_ms:.0%}"


def latency_table(data: Any, threads: str) -> str:
    engines, ours = data["engines"], leading_engine(data["engines"])
    peers = [engine for engine in engines if engine in PEER_PACKAGES]
    rows = []
    for model in data["models"]:
        results = model["threads"][threads]
        rows.append(
            [model["name"]]
            + [number(latency(results, engine)) for engine in engines]
            + [times(speedup(results, ours, peer)) for peer in peers]
            + [share_of_peak(data, model, threads, ours)]
        )
    header = ["model", *(TITLES[e] for e in engines), *(f"over {TITLES[p]}" for p in peers)]
    return table([*header, "of peak"], rows)


def startup_table(data: Any, threads: str) -> str:
    engines = [e for e in data["engines"] if e not in ("tuned-cpu", "onert")]
    columns = [(e, "first_answer_ms", 1.0, "ms") for e in engines]
    columns += [(e, "added_rss_bytes", 1e6, "MB") for e in engines]
    rows = []
    for model in data["models"]:
        results = model["threads"][threads]
        cells = [
            number(results[engine][key] / scale if key in results[engine] else None)
            for engine, key, scale, _ in columns
        ]
        rows.append([model["name"], *cells])
    return table(["model", *(f"{TITLES[engine]}, {unit}" for engine, _, _, unit in columns)], rows)


def triga_failures(data: Any) -> list[str]:
    return [
        f"{TITLES[engine]} failed on {model['name']} at {threads_title(threads)}: {result['error']}"
        for model in data["models"]
        for threads, results in model["threads"].items()
        for engine, result in results.items()
        if engine in TRIGA_ENGINES and "error" in result
    ]


def conditions(data: Any) -> str:
    machine = data["machine"]
    facts = [machine["processor"]]
    if peaks := machine.get("peak_multiply_adds_per_second"):
        rates = " and ".join(f"{rate / 1e9:.0f} GMAC/s {kind}" for kind, rate in peaks.items())
        facts.append(f"a core peaks at {rates} with {machine['isa']}")
    facts += [f"{TITLES[p]} {v}" for p, v in data["peers"].items() if p in data["engines"]]
    if data["settings"]["avx2"]:
        facts.append("Triga and OpenVINO are capped to AVX2, and the others cannot be")
    return "; ".join(facts) + ". A ratio above 1 favours Triga, and `-` marks what did not run."


def markdown(data: Any) -> str:
    parts = []
    for threads in thread_counts(data):
        parts += [f"### Milliseconds per run, {threads_title(threads)}"]
        parts += [latency_table(data, threads)]
    for threads in thread_counts(data)[:1]:
        parts += [f"### Open to first answer, and added resident memory, {threads_title(threads)}"]
        parts += [startup_table(data, threads)]
    parts += ["### Summary", summary_table(data), conditions(data), *triga_failures(data)]
    return "\n\n".join(parts)


def progress_lines(model: Any) -> str:
    lines = []
    for threads, results in model["threads"].items():
        ours = leading_engine(results)
        figures = [f"{engine} {number(latency(results, engine))}" for engine in results]
        ratios = [f"{times(speedup(results, ours, p))} {p}" for p in results if p in PEER_PACKAGES]
        lines.append(f"{model['name']}, {threads_title(threads)}: {'  '.join(figures + ratios)}")
    return "\n".join(lines)


def speedup_chart(data: Any) -> str:
    ours = leading_engine(data["engines"])
    peers = [peer for peer in ("litert", "openvino") if peer in data["engines"]]
    panels = {
        threads_title(threads): {
            f"over {TITLES[peer]}": [
                speedup(model["threads"][threads], ours, peer) for model in data["models"]
            ]
            for peer in peers
        }
        for threads in thread_counts(data)
    }
    names = [model["name"] for model in data["models"]]
    return chart.ratio_chart(f"{TITLES[ours]}: times faster", names, panels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--svg", type=Path, help="write the chart here")
    parser.add_argument("--without", nargs="+", default=[], metavar="MODEL", help="leave these out")
    args = parser.parse_args()
    data = json.loads(args.results.read_text())
    for name in set(args.without) - {model["name"] for model in data["models"]}:
        parser.error(f"no model '{name}' in {args.results}")
    data["models"] = [model for model in data["models"] if model["name"] not in args.without]
    print(markdown(data))
    if args.svg:
        args.svg.write_text(speedup_chart(data))


if __name__ == "__main__":
    main()
