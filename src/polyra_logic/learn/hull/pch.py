"""Projection Convex Hull (Jia et al., ICLR 2026): rounds of steps, then pruning and adding planes.

Here, as in the paper, normals point inward. Between refreshes each plane sees only its working set.
"""

import math

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Singles
from polyra_geom.core.parallel import progress
from polyra_logic.learn.hull.pch_kernels import BELT_PADDING, refine_plane
from polyra_logic.learn.hull.problem import Problem, unit

_ROUNDS = 15  # the published default, of 100 steps each
_REFRESHES = 10  # of the working sets in a round; fewer are faster, and stray from the full method
_STEPS_PER_REFRESH = 10  # which makes the published 100 steps
_STALLED_PULL = float(np.finfo(np.float32).eps)  # less cannot turn a unit normal
_REPEAT = 2  # a plane gives way if this many times its own negatives are still inside
_SCALE = 1 / math.sqrt(3)  # the paper's constants suit columns that are uniform on [-1, 1]


def projection_convex_hull(problem: Problem, budget: int) -> Singles:
    """The outward normals of the round that missed the fewest negatives."""
    state = _State(problem, budget)
    state.seed()
    best = state.outward()
    with progress("Fitting planes", _ROUNDS) as advance:
        for _ in range(_ROUNDS):
            for _ in range(_REFRESHES):
                state.step()
                if state.idle.all():
                    break
            best = min(best, state.outward(), key=problem.misses)
            state.prune()
            state.seed()
            advance()
    return best


class _State:
    def __init__(self, problem: Problem, budget: int) -> None:
        self._problem, self._count = problem, len(problem.positives)
        self._points = _SCALE * np.concatenate([problem.positives, problem.negatives], dtype=float)
        self._labels = np.where(np.arange(len(self._points)) < self._count, 1.0, -1.0)
        self._normals = unit(problem.rng.uniform(-1, 1, (budget, problem.dimension)))
        self._weights = np.zeros((budget, len(self._points)))
        self._in_belt = np.ones(len(self._points), dtype=bool)
        self.idle, self.stalled = np.ones(budget, dtype=bool), np.zeros(budget, dtype=bool)

    def outward(self) -> Singles:
        return -self._normals[~self.idle].astype(np.float32)

    def step(self) -> None:
        d, heights = self._problem.dimension, self._heights(self._normals)
        depth = min(d, self._count)
        reach = BELT_PADDING + np.partition(heights[:, : self._count], depth - 1)[:, depth - 1]
        excluders = (heights < 0).sum(axis=0, dtype=np.int16)
        self._in_belt[:] = False
        for plane, z in enumerate(heights):
            rows = np.flatnonzero(np.abs(z) <= reach[plane] + BELT_PADDING)
            rows = rows[excluders[rows] == (z[rows] < 0)]
            self._in_belt[rows[np.abs(z[rows]) <= reach[plane]]] = True
            weights = self._weights[plane, rows]
            self.idle[plane], pull, size = refine_plane(
                self._points[rows], self._labels[rows], self._normals[plane], weights, depth,
                _STEPS_PER_REFRESH,
            )  # fmt: skip
            self._weights[plane] = 0
            self._weights[plane, rows] = weights
            self.stalled[plane] = pull < _STALLED_PULL and size < 2 * math.sqrt(d)

    def prune(self) -> None:
        """Idle the stalled planes and, beyond the paper, one that mostly repeats another."""
        self.idle |= self.stalled
        outside = self._heights(self._normals)[:, self._count :] < 0
        excluders = outside.sum(axis=0)
        alone = (outside & (excluders == 1)).sum(axis=1)
        if not self.idle.any() and _REPEAT * alone.min() < np.count_nonzero(excluders == 0):
            self.idle[alone.argmin()] = True

    def seed(self) -> None:
        """Aim each idle plane at a negative that is still inside, and lies in a belt."""
        problem, heights = self._problem, self._heights(self._normals)
        for plane in problem.rng.permutation(np.flatnonzero(self.idle)):
            inside: Bools = (heights >= 0).all(axis=0) & self._in_belt
            candidates = np.flatnonzero(inside[self._count :])
            if not len(candidates):
                return
            normal = problem.plane_towards(problem.negatives[problem.rng.choice(candidates)])
            if normal is not None:
                self._normals[plane], self._weights[plane], self.idle[plane] = -normal, 0, False
                heights[plane] = self._heights(self._normals[[plane]])

    def _heights(self, normals: Floats) -> Floats:
        heights = normals @ self._points.T
        heights -= heights[:, : self._count].min(axis=1, keepdims=True)
        return np.asarray(heights)
