"""Shapes with a known inside, to learn from and to compare with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Shape:
    """`inside` tests rows; `draw` gives uniform rows; `volume` is exact."""

    inside: Callable
    draw: Callable
    volume: float


def in_unit_cube(inside, volume, dimension=2):
    def draw(n, rng):
        rows = np.empty((0, dimension))
        while len(rows) < n:
            batch = rng.random((4 * n, dimension))
            rows = np.concatenate([rows, batch[inside(batch)]])
        return rows[:n]

    return Shape(inside, draw, volume)


def rectangles(*corners):
    """Disjoint rectangles, each as x from, x to, y from, y to."""

    def inside(rows):
        x, y = rows.T
        return np.any([(a <= x) & (x <= b) & (c <= y) & (y <= d) for a, b, c, d in corners], axis=0)

    return in_unit_cube(inside, sum((b - a) * (d - c) for a, b, c, d in corners))


def ring(inner, outer):
    def inside(rows):
        radius = np.linalg.norm(rows - 0.5, axis=1)
        return (inner <= radius) & (radius <= outer)

    return in_unit_cube(inside, np.pi * (outer**2 - inner**2))


def two_boxes(dimension, seed=0):
    """Two boxes of different sizes, each turned its own way, that do not touch."""
    rng = np.random.default_rng(seed)
    turns = [np.linalg.qr(rng.normal(size=(dimension, dimension)))[0] for _ in range(2)]
    halves = [np.full(dimension, 0.5), rng.uniform(0.35, 0.65, dimension)]
    away = rng.normal(size=dimension)
    away /= np.linalg.norm(away)
    reach = sum(np.abs(turn @ away) @ half for turn, half in zip(turns, halves, strict=True))
    centres = [0 * away, 1.1 * reach * away]
    boxes = list(zip(centres, turns, halves, strict=True))
    volumes = np.array([np.prod(2 * half) for half in halves])

    def inside(rows):
        return np.any([(np.abs((rows - c) @ t.T) <= h).all(axis=1) for c, t, h in boxes], axis=0)

    def draw(n, rng):
        counts = rng.multinomial(n, volumes / volumes.sum())
        parts = [
            rng.uniform(-half, half, (count, dimension)) @ turn + centre
            for count, (centre, turn, half) in zip(counts, boxes, strict=True)
        ]
        return rng.permutation(np.concatenate(parts))

    return Shape(inside, draw, volumes.sum())


DIAMOND = in_unit_cube(lambda rows: np.abs(rows - 0.5).sum(axis=1) <= 0.25, 0.125)
THREE_RECTANGLES = rectangles((0.2, 0.4, 0.2, 0.4), (0.25, 0.75, 0.64, 0.8), (0.6, 0.8, 0.2, 0.4))
L_SHAPE = rectangles((0.2, 0.4, 0.2, 0.8), (0.4, 0.8, 0.2, 0.4))
RING = ring(0.25, 0.4)


def iou(region, shape, rng, n=200_000):
    """Intersection over union, from points drawn in the shape and in a box around both."""
    truth = shape.draw(n, rng)
    shared = shape.volume * region.contains(truth).mean()
    low, high = truth.min(axis=0), truth.max(axis=0)
    low, high = low - 0.15 * (high - low), high + 0.15 * (high - low)
    around = rng.uniform(low, high, (5 * n, len(low)))
    extra = np.prod(high - low) * (region.contains(around) & ~shape.inside(around)).mean()
    return shared / (shape.volume + extra)
