"""A swarm for grading rows rather than deciding them: how far does a row lie beyond its slabs?

Its members are the leaves of random trees, so each row meets the condition of one member in each
tree. Trees come in groups that share directions and a sample, of which each leaves out a quarter:
of the rows, or of the stretches of a log.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Floats, Ints, Singles
from polyra_geom.core.parallel import blocks, one_blas_thread, run, thread_count
from polyra_geom.points.standardising import Standardiser
from polyra_logic.learn.relatives import Relatives
from polyra_logic.learn.relatives.copies import fingerprints
from polyra_logic.learn.scores.forest_kernels import WIDTH, grow, measure, project_rows
from polyra_logic.learn.swarm.columns import column_order

FOLDS = 4  # each row is left out by one tree of a group, and each tree sees three quarters
_MAX_SAMPLE = 8192  # rows for a tree, which bounds its memory and depth on a table of any size
_SHRINKAGE = 0.02  # added to each variance, so whitening stretches no direction more than sevenfold
_LEAST_SPREAD = 0.1  # in standard deviations, so a flat direction counts at most tenfold
_JITTER = 1e-3  # gives the difference of two equal rows a direction
_MAX_WHITENED = 2048  # columns; whitening takes time that grows with their cube
_ROWS_PER_TASK = 8192  # enough to reuse a tree while it is in the cache, and still a prompt Ctrl-C


class Recipe(NamedTuple):
    """A group's kinds of directions, how many of them may split, and the fewest rows in a leaf."""

    kinds: tuple[str, ...]
    splitting: int
    leaf: int
    sample: int = _MAX_SAMPLE


_SPARSE = Recipe(("sparse",), WIDTH, 2)  # for anomalies in a few of many columns
# For those in one column, and for columns of few values.
_UPRIGHT = Recipe(("axis", "axis", "plain", "white"), WIDTH // 2, 1)
# For those that break a relation between columns.
_ALONG_DATA = Recipe(("difference", "plain", "white", "white"), WIDTH // 4, 1)
# Few rows, and so large leaves, in every kind of direction.
_COARSE = Recipe(("axis", "sparse", "plain", "white"), WIDTH, 1, 24)
FOR_ANOMALIES = (_SPARSE, _UPRIGHT, _SPARSE, _ALONG_DATA, _SPARSE, _UPRIGHT, _UPRIGHT, _ALONG_DATA)
FOR_HIDDEN_ANOMALIES = (_COARSE, _COARSE._replace(sample=12))
"""A small sample rarely holds an anomaly, so those in the training rows cannot hide each other."""
# Differences of rows point from one class to another.
_BETWEEN = Recipe(("difference", "plain", "white", "white"), WIDTH // 2, 1)
# Fine trees follow a boundary, and coarse ones smooth it.
FOR_CLASSES = (_BETWEEN, _BETWEEN._replace(sample=16))


class Projections:
    """Standardisation and directions. Scores that share them are comparable."""

    def __init__(
        self,
        rows: Floats,
        recipes: tuple[Recipe, ...],
        groups: int,
        rng: np.random.Generator,
        expected: Floats | None = None,
    ) -> None:
        """With each row's `expected` value, such as its class's mean, what is left is whitened."""
        self.recipes = [recipes[group % len(recipes)] for group in range(groups)]
        self.order = column_order(rows)
        self._standardiser = Standardiser(rows)
        chosen = rng.permutation(len(rows))[:_MAX_SAMPLE]
        sample = self.standardise(rows[chosen])
        noise = sample if expected is None else sample - self.standardise(expected[chosen])
        with one_blas_thread:
            whitening = _whitening(noise)
            table = np.array(
                [_directions(recipe, sample, whitening, rng) for recipe in self.recipes]
            )
            table /= np.linalg.norm(table, axis=2, keepdims=True)
            spreads = np.array([(group @ noise[:, :2048]).std(axis=1) for group in table])
        self.directions = table / np.maximum(spreads, _LEAST_SPREAD)[..., None]

    def standardise(self, rows: Floats) -> Floats:
        """Rows as columns, in standard deviations from the mean."""
        return self._standardiser(rows).T.take(self.order, axis=0)


def _whitening(sample: Floats) -> Floats | None:
    d, n = sample.shape
    if d > _MAX_WHITENED:
        return None
    variance, axes = np.linalg.eigh(sample @ sample.T / n)
    return np.asarray(axes / np.sqrt(variance + _SHRINKAGE + d / n) @ axes.T)


def _directions(
    recipe: Recipe, sample: Floats, whitening: Floats | None, rng: np.random.Generator
) -> Floats:
    (d, n), count, parts = sample.shape, WIDTH // len(recipe.kinds), []
    axes = np.resize(rng.permutation(d), WIDTH)
    for place, kind in enumerate(recipe.kinds):
        part = rng.standard_normal((count, d))
        if kind == "axis":
            part = 1.0 * (axes[place * count : (place + 1) * count, None] == np.arange(d))
        elif kind == "sparse":
            chosen = rng.integers(d, size=(count, 3))
            chosen = np.where(
                np.arange(3) <= rng.integers(3, size=(count, 1)), chosen, chosen[:, :1]
            )
            part *= (chosen[..., None] == np.arange(d)).any(axis=1)
        elif kind == "difference":
            first, second = rng.integers(n, size=(2, count))
            part = _JITTER * part + (sample[:, first] - sample[:, second]).T
        elif kind == "white" and whitening is not None:
            part = part @ whitening
        parts.append(part)
    return np.concatenate(parts)


class _Group(NamedTuple):
    directions: Floats
    units: Ints
    """The rows, or stretches of a log, that the sample is from; sorted."""
    folds: Ints
    """For each of these, the tree that leaves it out."""
    values: Singles
    trees: list[tuple[Ints, Singles]]


class GradedSwarm:
    """Grades rows against training rows. A training row is graded as if it had been left out."""

    def __init__(
        self,
        rows: Floats,
        relatives: Relatives,
        projections: Projections,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self.projections, self._n_jobs = projections, n_jobs
        units = relatives.groups()
        # A row that recurs by chance stays covered when it is left out, so it needs no entry.
        own = np.ones(len(rows), dtype=bool)
        if relatives.original is not None:
            own = relatives.original == np.arange(len(rows))
        self._keys, first, kind = np.unique(
            fingerprints(rows), return_index=True, return_inverse=True
        )
        self._known = np.where(np.bincount(kind, own) > 1, -1, units[first])
        grow_group = partial(self._grow, relatives.once(rows), units[own])
        tasks = list(
            zip(
                projections.directions,
                projections.recipes,
                rng.spawn(len(projections.recipes)),
                strict=True,
            )
        )
        self._groups = run(lambda task: grow_group(*task), tasks, "Growing trees", n_jobs)

    def grade(self, rows: Floats) -> Floats:
        """The mean log distance beyond the slabs. Higher is stranger."""
        size = min(_ROWS_PER_TASK, max(256, -(-len(rows) // thread_count(self._n_jobs))))
        tasks = [rows[block] for block in blocks(len(rows), size)]
        return np.concatenate([[], *run(self._grade, tasks, "Scoring rows", self._n_jobs)])

    def _grow(
        self,
        rows: Floats,
        units: Ints,
        directions: Floats,
        recipe: Recipe,
        rng: np.random.Generator,
    ) -> _Group:
        chosen = np.sort(rng.choice(len(rows), min(len(rows), recipe.sample), replace=False))
        sampled, unit = np.unique(units[chosen], return_inverse=True)
        folds = rng.permutation(len(sampled)) % FOLDS
        values, trees = project_rows(self.projections.standardise(rows[chosen]), directions), []
        for fold in range(FOLDS):
            bag = np.flatnonzero((folds[unit] != fold) | (len(sampled) == 1))
            trees.append(
                grow(values, bag, recipe.splitting, recipe.leaf, int(rng.integers(1, 2**31 - 1)))
            )
        return _Group(directions, sampled, folds, values, trees)

    def _grade(self, rows: Floats) -> Floats:
        points, scores, keys = (
            self.projections.standardise(rows),
            np.zeros(len(rows)),
            fingerprints(rows),
        )
        place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        known = np.where(self._keys[place] == keys, self._known[place], -1)
        seen = np.flatnonzero(known >= 0)
        distances = np.empty((FOLDS, len(rows)), dtype=np.float32)
        for group in self._groups:
            place = np.minimum(np.searchsorted(group.units, known[seen]), len(group.units) - 1)
            sampled = group.units[place] == known[seen]
            targets = project_rows(points, group.directions)
            for tree, out in zip(group.trees, distances, strict=True):
                measure(targets, group.values, *tree, out)
            logs = np.log(distances)
            grades = logs.sum(axis=0) / FOLDS
            grades[seen[sampled]] = logs[group.folds[place[sampled]], seen[sampled]]
            scores += grades
        return scores / len(self._groups)
