"""Coefficients that are easy to read, and what a line costs its reader."""

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.decimals import significant

MAX_DIGITS = 6  # the search works in single precision, which has seven
_RANGE_TERMS = 0.7  # a piece's own range often replaces a shared one
_DIGIT_TERMS = np.array([0.1, 0.35, 1.2, 1.5, 1.8, 2.1])
"""What a coefficient other than 1 adds, by its digits. Only a close relation pays for three."""


def terms_of(normals: Floats) -> Floats:
    """The length of each line, in terms."""
    size = np.abs(normals)
    line, column = np.nonzero((size != 0) & (size != 1))
    factors = size[line, column]
    digits = sum(significant(factors, count) != factors for count in range(1, MAX_DIGITS))
    extra = np.bincount(line, _DIGIT_TERMS[digits], len(normals))
    terms = np.count_nonzero(normals, axis=1)
    return np.asarray(np.where(terms == 1, _RANGE_TERMS, terms + extra))


def distinct(normals: Floats) -> Floats:
    """The normals without repeats or zeros, in their order."""
    # Sorting one mix of the coefficients is far quicker than sorting whole normals.
    keys = (normals * np.log(np.arange(normals.shape[1]) + np.pi)).sum(axis=1)
    first = np.sort(np.unique(keys, return_index=True)[1])
    return np.asarray(normals[first[keys[first] != 0]])
