#!/usr/bin/env python3
"""Tunes models within several errors, and prints the speed that each buys.

    precision.py --images FOLDER [--plot FILE.svg] MODEL...

An image input gets random crops of the folder's pictures, in [-1, 1]. Any other gets shuffles of
the example that make_torch_zoo.py saved, or else normal noise. The error is pooled over 16 inputs
that the tuner has not seen, and the gain is over the untuned plan, by turns.
"""

import argparse
import math
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import triga
from chart import text
from triga.tensors import Array

SAMPLES = 16
LIMITS = (0.001, 0.01, 0.05)
ROUNDS = 15
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")


class Point(NamedTuple):
    error: float
    gain: float


def crop(picture: Image.Image, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    channels_first = shape[1] == 3
    height, width = shape[2:] if channels_first else shape[1:3]
    share = random.uniform(0.6, 1)
    left, top = random.uniform(0, 1 - share, 2) * picture.size
    box = (left, top, left + share * picture.width, top + share * picture.height)
    pixels = np.asarray(picture.resize((width, height), box=box), np.float32) / 127.5 - 1
    # Any further channels, such as the mask of the frame before, are empty.
    pixels = np.pad(pixels, [(0, 0), (0, 0), (0, shape[1 if channels_first else 3] - 3)])
    return np.ascontiguousarray(pixels.transpose(2, 0, 1) if channels_first else pixels)[None]


def make_samples(model: Path, pictures: list[Image.Image]) -> list[list[Array]]:
    random = np.random.default_rng(0)
    ports = triga.Session(model).inputs()
    if len(ports[0].shape) == 4:
        shape = tuple(ports[0].shape)
        return [[crop(pictures[i % len(pictures)], shape, random)] for i in range(2 * SAMPLES)]
    saved = model.with_name(model.stem.removesuffix("_f32") + ".npz")
    if not saved.exists():
        shapes = [tuple(port.shape) for port in ports]
        return [[random.standard_normal(s, np.float32) for s in shapes] for _ in range(2 * SAMPLES)]
    example = list(np.load(saved).values())
    orders = [random.permutation(example[0].shape[-1]) for _ in range(2 * SAMPLES)]
    pairs = list(zip(example, ports, strict=True))
    return [[array[..., order].astype(port.dtype) for array, port in pairs] for order in orders]


def pooled_error(found: list[list[Array]], expected: list[list[Array]]) -> float:
    outputs = zip(zip(*found, strict=True), zip(*expected, strict=True), strict=True)
    return max(float(np.linalg.norm(np.subtract(a, b)) / np.linalg.norm(b)) for a, b in outputs)


def seconds_of(session: triga.Session, inputs: list[Array]) -> float:
    start = time.perf_counter()
    session.run(inputs)
    return time.perf_counter() - start


def measure(model: Path, pictures: list[Image.Image], threads: int, budget: float) -> list[Point]:
    samples = make_samples(model, pictures)
    seen, unseen = samples[:SAMPLES], samples[SAMPLES:]
    default, tuned = (triga.Session(model, threads=threads, backends="cpu") for _ in range(2))
    expected = [default.run(sample) for sample in unseen]
    points = []
    for limit in LIMITS:
        seconds = tuned.tune(samples=seen, max_error=limit, budget=budget).seconds
        error = pooled_error([tuned.run(sample) for sample in unseen], expected)
        ratios = [seconds_of(default, seen[0]) / seconds_of(tuned, seen[0]) for _ in range(ROUNDS)]
        points.append(Point(error, statistics.median(ratios)))
        print(f"{model.stem:<36}{limit:>8.1%}{error:>9.3%}{points[-1].gain:>7.2f}{seconds:>9.1f}")
    return points


def plot(curves: dict[str, list[Point]]) -> str:
    decades = range(-4, 0)
    most = math.ceil(10 * max(point.gain for curve in curves.values() for point in curve))

    def place(point: Point) -> tuple[float, float]:
        decade = math.log10(max(point.error, 10.0 ** decades[0]))
        return 60 + 130 * (decade - decades[0]), 270 - 250 * (10 * point.gain - 9) / (most - 9)

    shapes = [text(255, 310, "error on unseen inputs")]
    for decade in decades:
        x = place(Point(10.0**decade, 1))[0]
        shapes += [f'<path d="M{x} 20V270" stroke="#ccc"/>', text(x, 288, f"{100 * 10**decade:g}%")]
    for tenths in range(9, most + 1):
        y = place(Point(1, tenths / 10))[1]
        shapes += [f'<path d="M60 {y:.0f}H450" stroke="#ccc"/>', text(35, y + 4, f"{tenths / 10}x")]
    for row, ((name, curve), colour) in enumerate(zip(curves.items(), COLOURS, strict=False)):
        places = [place(point) for point in curve]
        corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
        dots = "".join(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4"/>' for x, y in places)
        line = f'<polyline points="{corners}" fill="none" stroke="{colour}"/>'
        shapes.append(
            f'<g fill="{colour}">{line}{dots}{text(465, 30 + 20 * row, name, "start")}</g>'
        )
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 320" font-size="13"'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'{head} font-family="sans-serif">', background, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", metavar="MODEL", type=Path, nargs="+")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    kinds = Image.registered_extensions()
    paths = [path for path in sorted(given.images.iterdir()) if path.suffix.lower() in kinds]
    pictures = [Image.open(path).convert("RGB") for path in paths]
    print(f"{'model':<36}{'limit':>8}{'error':>9}{'gain':>7}{'seconds':>9}")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRIGA_CACHE_DIR"] = cache
        curves = {m.stem: measure(m, pictures, given.threads, given.budget) for m in given.models}
    for limit, points in zip(LIMITS, zip(*curves.values(), strict=True), strict=True):
        print(f"within {limit:.1%}: {statistics.geometric_mean(p.gain for p in points):.2f}x")
    if given.plot:
        given.plot.write_text(plot(curves))


if __name__ == "__main__":
    main()
