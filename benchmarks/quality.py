"""How short and how close abstracted rules are, and how well coverage is met, over five seeds."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import shapes
from sklearn.datasets import load_wine
from timing import duration, header, once, row

from polyra_geom import LPBackend
from polyra_logic import fit_swarm

SEEDS = range(5)
SHAPES = {
    "diamond": lambda seed: shapes.DIAMOND,
    "three rectangles": lambda seed: shapes.THREE_RECTANGLES,
    "L shape": lambda seed: shapes.L_SHAPE,
    "ring": lambda seed: shapes.RING,
    "two rotated boxes, 4-D": lambda seed: shapes.two_boxes(4, seed),
    "two rotated boxes, 8-D": lambda seed: shapes.two_boxes(8, seed),
}


def span(values, style=""):
    low, high = format(min(values), style), format(max(values), style)
    return low if low == high else f"{low} to {high}"


def report(label, draw, shape_of=None, **options):
    sizes, times, scores = [], [], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        rows = draw(seed, rng)
        taken, rule = once(partial(fit_swarm(rows, random_state=seed).abstract, **options))
        assert rule.contains(rows).all()
        sizes.append(
            [len(piece.take(LPBackend().needed_rows(piece))) for piece in rule.polytopes()]
        )
        times.append(taken)
        scores += [shapes.iou(rule, shape_of(seed), rng)] if shape_of else []
    overlap = span(scores, ".3f") if scores else ""
    row(label, span([*map(sum, sizes)]), span([*map(len, sizes)]), overlap, duration(max(times)))


def coverage(n, d, asked):
    rng = np.random.default_rng(0)
    swarms = (fit_swarm(rng.normal(size=(n, d)), coverage=asked, random_state=s) for s in SEEDS)
    return np.mean([swarm.contains(rng.normal(size=(50_000, d))).mean() for swarm in swarms])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--geyser", type=Path, help="Old Faithful as CSV: duration, waiting")
    geyser = parser.parse_args().geyser
    fit_swarm(shapes.L_SHAPE.draw(2000, np.random.default_rng(0))).abstract()
    header("Data", "Halfspaces", "Pieces", "IoU", "Slowest")
    for label, shape in SHAPES.items():

        def draw(seed, rng, shape=shape):
            return shape(seed).draw(10_000, rng)

        report(label, draw, shape)
        if label.startswith(("ring", "two")):
            report(f"{label}, `max_growth=0`", draw, shape, max_growth=0)
    report("wine, 178 x 13", lambda *_: load_wine().data)
    if geyser:
        report(
            "Old Faithful", lambda *_: np.loadtxt(geyser, delimiter=",", skiprows=1, usecols=(0, 1))
        )
    header("Rows x columns", "Asked 0.9", "Asked 0.99")
    for n, d in [(150, 2), (150, 30), (5000, 2), (5000, 30), (100_000, 2), (100_000, 30)]:
        row(f"{n:,} x {d}", *(f"{coverage(n, d, asked):.3f}" for asked in (0.9, 0.99)))


if __name__ == "__main__":
    main()
