"""Empty slabs between groups of rows. In many dimensions, random conditions rarely find them."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats

_MIN_SHARE = 0.04  # of the range; a narrower gap saves too little volume to pay for another piece
_EMPTIED_ROWS = 15  # a gap counts if evenly spread rows would put this many into it
_LONE_GAP = 0.5  # the share that a gap needs to set even a single row apart
_STARTS = 4  # principal axes, and as many random rows; each is a chance to find a slanted gap
_ROUNDS = 6  # of two-means for each metric; where there is a clear gap, it settles quickly


def widest_gap(points: Floats, cell: Floats, rng: np.random.Generator) -> Bools | None:
    """Which points lie on one side of the widest clear gap, if there is one."""
    d, n = points.shape
    if n < 2:
        return None
    centred = points - points.mean(axis=1, keepdims=True)
    normals = np.concatenate([np.eye(d), _between_groups(centred, cell, rng)])
    values = normals @ centred
    ordered, thickness = np.sort(values, axis=1), 2 * np.abs(normals) @ cell[:, None]
    share = (np.diff(ordered) - thickness) / (ordered[:, -1:] - ordered[:, :1] + thickness)
    smaller_side = np.minimum(np.arange(1, n), np.arange(n - 1, 0, -1))
    usual = max(_MIN_SHARE, _EMPTIED_ROWS / n)
    needed = np.where(smaller_side > 4 * d, usual, max(usual, _LONE_GAP))
    normal, place = np.unravel_index(np.argmax(share * (share > needed)), share.shape)
    if share[normal, place] <= needed[place]:
        return None
    return np.asarray(values[normal] <= ordered[normal, place])


def _between_groups(centred: Floats, cell: Floats, rng: np.random.Generator) -> Floats:
    """Normals that part two groups: by two-means, refined by Fisher's discriminant."""
    d, n = centred.shape
    covariance = centred @ centred.T / n + np.diag(cell**2 / 3)
    size = np.sqrt(np.diag(covariance))
    correlation = covariance / size / size[:, None]
    axes = np.linalg.eigh(correlation)[1][:, ::-1][:, :_STARTS].T / size
    # Few rows can be parted anywhere by a free normal, so those lean on the plain one.
    fisher = np.linalg.inv(correlation + np.eye(d) * (d / n)) / size / size[:, None]
    normals = np.concatenate([axes, centred[:, rng.integers(n, size=_STARTS)].T / size**2])
    found, threshold = [normals], np.zeros((len(normals), 1))
    for metric in [np.diag(1 / size**2)] * _ROUNDS + [fisher] * _ROUNDS:
        above = normals @ centred > threshold
        count = np.clip(above.sum(axis=1, keepdims=True), 1, n - 1)
        total = above @ centred.T
        upper, lower = total / count, -total / (n - count)
        normals = (upper - lower) @ metric
        threshold = (normals * (upper + lower)).sum(axis=1, keepdims=True) / 2
    every = np.concatenate([*found, normals])
    return every[every.any(axis=1)]
