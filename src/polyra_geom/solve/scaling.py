"""Scales that free a system of inequalities from the units of its halfspaces and variables."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_geom.core.tolerance import CLEAR

_PASSES = 6  # scales are rounded to powers of two, so they need not converge fully
# Such a spread costs three of sixteen digits, which is not worth a search for scales.
_WELL_SCALED = 1e3
_ROUNDOFF_BITS = 24  # a coefficient this far below its halfspace's largest may be a rounded zero
_MISFIT_BITS = 12  # beyond this, a number counts as not fitting, however far off it is


def balance(A: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Powers of two, `factors` and `columns`, that bring `factors[:, None] * A * columns` near 1.

    Powers of two change no digit, so the scaled system is exactly the same set.
    """
    size = np.abs(A)
    used = size > 0
    columns = np.ones(A.shape[1])
    if size.max(initial=0) > _WELL_SCALED * size.min(where=used, initial=np.inf):
        kept = used.any(axis=1)
        with np.errstate(divide="ignore"):
            columns = np.exp2(
                np.round(_column_shifts(np.log2(size[kept]), np.log2(np.abs(b[kept]))))
            )
    return halfspace_scales(size * columns), columns


def halfspace_scales(A: Floats) -> Floats:
    """Powers of two that bring the largest coefficient of each halfspace near 1."""
    return 1 / power_of_two(np.abs(A).max(axis=1, initial=0))


def _column_shifts(logs: Floats, bounds: Floats) -> Floats:
    """A tiny coefficient is a tiny unit, or roundoff such as `cos(pi / 2)`: whichever fits best."""
    used, known = np.isfinite(logs), np.isfinite(bounds)

    def shortfalls(shift: Floats) -> Floats:
        return np.asarray((logs + shift).max(axis=1, keepdims=True) - logs - shift)

    def misfit(shift: Floats) -> float:
        distances = (bounds - (logs + shift).max(axis=1))[known]
        uneven = np.abs(distances - np.median(distances)) if len(distances) else distances
        return float(np.minimum(np.append(shortfalls(shift)[used], uneven), _MISFIT_BITS).sum())

    plain = _fitted_shifts(logs, used)
    starts = [plain, np.zeros_like(plain)]
    if known.any():  # where each variable's own axis first meets a plane
        starts.append(np.nan_to_num((bounds[known, None] - logs[known]).min(axis=0), posinf=0))
    clean = [used & (shortfalls(start) < _ROUNDOFF_BITS) for start in starts]
    others = [
        _fitted_shifts(logs, kept, s)
        for kept, s in zip(clean, starts, strict=True)
        if (kept != used).any()
    ]
    return min([plain, *others], key=misfit) if others else plain


def _fitted_shifts(logs: Floats, used: Bools, start: Floats | float = 0.0) -> Floats:
    """Least squares, by alternating between halfspaces and variables."""
    terms, uses = np.maximum(used.sum(axis=1), 1), np.maximum(used.sum(axis=0), 1)
    logs, shift = np.where(used, logs, 0), np.zeros(logs.shape[1]) + start
    for _ in range(_PASSES):
        offset = -((logs + shift) * used).sum(axis=1) / terms
        shift = -((logs + offset[:, None]) * used).sum(axis=0) / uses
    return shift


def power_of_two(size: Floats | float) -> Floats:
    """The power of two at or just below each size; 1/2 for a size of zero."""
    return np.asarray(np.ldexp(0.5, np.frexp(size)[1]))


def without_far_halfspaces(slack: Floats) -> Floats:
    """Slacks in units of the task at hand, with no limit where one is far beyond that.

    A solver would otherwise wander off to a far corner. Its answer is tested against all
    halfspaces.
    """
    return np.where(slack * CLEAR > 1, np.inf, slack)
