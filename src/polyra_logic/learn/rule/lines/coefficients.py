"""Coefficients that are easy to read, and what a line costs its reader."""

import numpy as np

from polyra_geom.core.arrays import Floats

MAX_DIGITS = 6
_RANGE_TERMS = 0.7  # a piece's own range often replaces a shared one
_DIGIT_TERMS = np.array([0.1, 0.35, 1.2, 1.5, 1.8, 2.1])
"""What a coefficient other than 1 adds, by its digits. Only a close relation pays for three."""


def shortened(normals: Floats, digits: int) -> Floats:
    """Each normal with a smallest coefficient of 1, the others rounded, and the first positive."""
    size = np.abs(normals)
    first = np.take_along_axis(normals, (size > 0).argmax(axis=1)[:, None], axis=1)
    smallest = np.min(size, axis=1, where=size > 0, initial=np.inf, keepdims=True)
    return _rounded(normals / np.copysign(smallest, first), digits) + 0.0


def terms_of(normals: Floats) -> Floats:
    """The length of each line, in terms."""
    size = np.abs(normals)
    line, column = np.nonzero((size != 0) & (size != 1))
    factors = size[line, column]
    digits = sum(_rounded(factors, count) != factors for count in range(1, MAX_DIGITS))
    extra = np.bincount(line, _DIGIT_TERMS[digits], len(normals))
    terms = np.count_nonzero(normals, axis=1)
    return np.asarray(np.where(terms == 1, _RANGE_TERMS, terms + extra))


def distinct(normals: Floats) -> Floats:
    """The normals without repeats or zeros, in their order."""
    kept = {normal.tobytes(): k for k, normal in enumerate(normals)}
    normals = normals[list(kept.values())]
    return np.asarray(normals[normals.any(axis=1)])


def _rounded(values: Floats, digits: int) -> Floats:
    """Values that are 0 or at least 1 in size, to so many significant digits."""
    places = digits - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1)))
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return np.asarray(np.rint(values * up / down) * down / up)
