"""The paper's Appendix Q: a swarm around the Mandelbrot set. The defaults are its full size."""

import argparse
import resource
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numba
import numpy as np
from timing import duration, header, once, row

from polyra_logic import fit_swarm, load

ZOOMS = [(-0.75, 0, 1.4), (-0.745, 0.16, 0.12), (-0.745, 0.125, 0.012)]


@numba.njit(parallel=True)
def in_set(xs, ys):
    """By x and y, whether 100 steps stay within a radius of 2."""
    inside = np.zeros((len(xs), len(ys)), np.bool_)
    for step in numba.prange(len(xs)):
        i = step * 7919 % len(xs)  # spreads the slow columns over the threads
        for j in range(len(ys)):
            real = imaginary = 0.0
            for _ in range(100):
                real, imaginary = real**2 - imaginary**2 + xs[i], 2 * real * imaginary + ys[j]
                if real**2 + imaginary**2 > 4:
                    break
            else:
                inside[i, j] = True
    return inside


def training_rows(size):
    xs, ys = np.linspace(-2, 1.5, size), np.linspace(-2, 2, size)
    inside = in_set(xs, ys)
    rows, start = np.empty((np.count_nonzero(inside), 2)), 0
    for x, column in zip(xs, inside, strict=True):
        stop = start + np.count_nonzero(column)
        rows[start:stop, 0], rows[start:stop, 1], start = x, ys[column], stop
    return rows


def grid(xs, ys):
    points = np.empty((len(xs), len(ys), 2))
    points[..., 0], points[..., 1] = xs[:, None], ys
    return points.reshape(-1, 2)


def draw(swarm, path):
    figure, axes = plt.subplots(1, len(ZOOMS), figsize=(12, 4.2), layout="constrained")
    colours = np.array([[1, 1, 1], [0.25, 0.6, 0.95], [0.9, 0.2, 0.2], [0.3, 0.1, 0.45]])
    for k, (ax, (x, y, reach)) in enumerate(zip(axes, ZOOMS, strict=True)):
        xs, ys = (np.linspace(middle - reach, middle + reach, 800) for middle in (x, y))
        kind = swarm.contains(grid(xs, ys)).reshape(800, 800) + 2 * in_set(xs, ys)
        ax.imshow(colours[kind.T], origin="lower", extent=(xs[0], xs[-1], ys[0], ys[-1]))
        if k:
            axes[k - 1].indicate_inset_zoom(ax, edgecolor="black")
    figure.suptitle(
        "Purple: in the set and the swarm. Blue: in the swarm only. Red: in the set only."
    )
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=50_000, help="the side of the training grid")
    parser.add_argument("--members", type=int, default=1_000_000)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    if options.size % 7919 == 0:
        parser.error("the size must not be a multiple of 7919")
    rows = training_rows(options.size)
    settings = {"n_members": options.members, "n_conditions": 6, "min_points": 10, "extend": 0}
    header("Work", "Time", "Result")
    taken, swarm = once(partial(fit_swarm, rows, **settings))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row(
        f"fit {options.members:,} members to {len(rows):,} rows",
        duration(taken),
        f"peak {peak:.1f} GB",
    )
    some = rows[np.sort(np.random.default_rng(0).integers(len(rows), size=10_000_000))]
    del rows
    taken, inside = once(lambda: swarm.contains(some))
    row("`contains`, 10,000,000 training rows", duration(taken), f"{(~inside).sum()} outside")
    side = options.size // 5
    xs, ys = (low + (np.arange(side) + 0.5) / side * span for low, span in ((-2, 3.5), (-2, 4)))
    truth, fresh = in_set(xs, ys).ravel(), grid(xs, ys)
    taken, inside = once(lambda: swarm.contains(fresh))
    overlap = (inside & truth).sum() / (inside | truth).sum()
    row(f"`contains`, a fresh {side:,} x {side:,} grid", duration(taken), f"IoU {overlap:.4f}")
    if options.picture:
        draw(swarm, options.picture)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "swarm.polyra")
        row(
            "`save`",
            duration(once(lambda: swarm.save(path))[0]),
            f"{path.stat().st_size / 1e6:.0f} MB",
        )
        taken, loaded = once(lambda: load(path))
    row("`load`, which also hashes", duration(taken), "")
    row("`repr`", duration(once(lambda: repr(loaded))[0]), "")
    row("`slice`", duration(once(lambda: loaded.slice({"x0": 0}))[0]), "")
    row("`&`", duration(once(lambda: loaded & loaded)[0]), "")
    for label, subject in (("without rows", loaded), ("holding every row", swarm)):
        taken, rule = once(subject.abstract)
        row(f"`abstract`, {label}", duration(taken), f"{len(rule.polytopes())} pieces")


if __name__ == "__main__":
    main()
