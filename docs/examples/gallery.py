"""What the examples share. With GALLERY_SMALL set, they run on little data, as in the tests."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

FOLDER = Path(os.environ.get("GALLERY_FOLDER", Path(__file__).parents[1] / "images"))


def size(count):
    return count // 8 if os.environ.get("GALLERY_SMALL") else count


def uniform(inside, n, rng):
    """Points of the unit square that pass a test."""
    points = np.empty((0, 2))
    while len(points) < n:
        batch = rng.random((4 * n, 2))
        points = np.vstack([points, batch[inside(*batch.T)]])
    return points[:n]


def iou(region, inside, rng):
    points = rng.random((size(400_000), 2))
    found, true = region.contains(points), inside(*points.T)
    return (found & true).sum() / (found | true).sum()


def panels(columns, rows=1, width=3.6, height=3.4):
    shape = (width * columns, height * rows)
    return plt.subplots(rows, columns, figsize=shape, layout="constrained", squeeze=False)[
        1
    ].ravel()


def save(name):
    plt.savefig(FOLDER / f"{name}.png", dpi=80)
    plt.close()
