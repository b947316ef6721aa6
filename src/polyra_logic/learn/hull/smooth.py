"""A union of polytopes as a smooth classifier, whose loss gradient descent can lower.

A piece scores a point by the log-sum-exp of its planes, and the union by the soft least of these.
A model's last axis holds each plane's normal and then its offset.
"""

import math
from collections.abc import Callable

import numpy as np

from polyra_geom.core.arrays import Singles
from polyra_logic.learn.hull.problem import Problem, unit

_BATCH = 256  # rows; more give a steadier gradient, and dearer steps
# A high rate, as runs are short and columns standardised; an epsilon that float32 resolves.
_RATE, _ADAM_EPSILON = 0.3, 1e-6
_LEAST_PROGRESS = float(np.finfo(np.float32).eps)  # the loss is no more exact
_LEAST_EXPONENT = -30  # far below float32's precision, yet clear of its slow subnormal numbers


def soft_max(values: Singles) -> tuple[Singles, Singles]:
    """The log-sum-exp over the first axis, and its gradient. This overwrites `values`."""
    top = values.max(axis=0)
    values -= top
    np.exp(np.maximum(values, _LEAST_EXPONENT, out=values), out=values)
    total = values.sum(axis=0)
    values /= total
    return top + np.log(total), values


def sigmoid(values: Singles) -> Singles:
    """The logistic function, without overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))


def minimise(
    loss: Callable[[Singles], tuple[float, Singles]], start: Singles, steps: int
) -> Singles:
    """At most `steps` iterations of L-BFGS."""
    from scipy.optimize import minimize

    def flat_loss(flat: Singles) -> tuple[float, Singles]:
        value, gradient = loss(flat.reshape(start.shape).astype(np.float32))
        return value, gradient.ravel().astype(float)

    options = {"maxiter": steps, "maxfun": steps + steps // 4, "ftol": _LEAST_PROGRESS}
    found = minimize(flat_loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(start.shape), dtype=np.float32)


class Classifier:
    """The logistic loss of a model of shape (planes, pieces, dimension + 1)."""

    def __init__(self, problem: Problem) -> None:
        self._problem, parts = problem, (problem.positives, problem.negatives)
        self.points = np.pad(np.concatenate(parts), ((0, 0), (0, 1)), constant_values=1)
        self.signs = np.repeat(np.array([1, -1], dtype=np.float32), [*map(len, parts)])

    def start(self, centres: Singles, planes: int) -> Singles:
        """For each centre, planes that face random negatives."""
        rng, negatives = self._problem.rng, self._problem.negatives
        towards = negatives[rng.integers(len(negatives), size=(planes, len(centres)))] - centres
        normals = unit(towards + 0.01 * rng.standard_normal(towards.shape))
        offsets = -(normals * centres).sum(axis=2, keepdims=True) - math.log(planes)
        return np.concatenate([normals, offsets], axis=2).astype(np.float32)

    def piece_scores(self, model: Singles, points: Singles) -> tuple[Singles, Singles]:
        """By piece and point, a score that is negative inside; and each plane's share in it."""
        values = model.reshape(-1, model.shape[2]) @ points.T
        return soft_max(values.reshape(*model.shape[:2], len(points)))

    def loss(self, model: Singles, points: Singles, signs: Singles) -> tuple[float, Singles]:
        """The loss and its gradient."""
        scores, shares = self.piece_scores(model, points)
        score, pull = scores[0], np.ones(1, dtype=np.float32)
        if len(scores) > 1:
            score, pull = soft_max(-scores)
            score = -score
        wrong = signs * score
        shares *= pull * (signs * sigmoid(wrong))
        gradient = shares.reshape(-1, len(points)) @ points
        value = np.maximum(wrong, 0) + np.log1p(
            np.exp(-np.minimum(np.abs(wrong), -_LEAST_EXPONENT))
        )
        return float(value.sum(dtype=float)), gradient.reshape(model.shape)

    def train(self, model: Singles, steps: int) -> Singles:
        """Adam, with one second moment for each plane, and a rate that falls in the second half."""
        model, mean, square = model.copy(), np.zeros_like(model), np.zeros_like(model[..., :1])
        for step, batch in enumerate(
            self._problem.rng.integers(len(self.points), size=(steps, _BATCH)), 1
        ):
            gradient = self.loss(model, self.points[batch], self.signs[batch])[1]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * ((gradient * gradient).sum(axis=2, keepdims=True) - square)
            rate = (
                _RATE * min(1, 2 * (1 - step / steps)) * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            )
            model -= rate * mean / (np.sqrt(square) + _ADAM_EPSILON)
        return model

    def sharpen(self, model: Singles, penalty: float, steps: int) -> Singles:
        """The model fitted to the points near its edge, with a penalty on the normals' lengths."""
        wrong = self.signs * (model[:, 0] @ self.points.T).max(axis=0)
        least = min(-8, np.sort(wrong)[-min(1500, len(wrong))])
        points, signs = self.points[wrong >= least], self.signs[wrong >= least]

        def loss(model: Singles) -> tuple[float, Singles]:
            value, gradient = self.loss(model, points, signs)
            normals = model[..., :-1]
            gradient[..., :-1] += penalty * normals
            return value + penalty / 2 * float((normals * normals).sum()), gradient

        return minimise(loss, model, steps)
