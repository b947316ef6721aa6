"""Whether rows fill their pieces up to the edges, as in a drawn shape, or thin out towards them."""

from collections.abc import Sequence

import numpy as np

from polyra_logic.learn.rule.outline.standardised import Piece, StandardisedRows

# Of a piece's volume; a thinner rim holds too few rows, and a thicker one misses the thinning.
_RIM = 0.25


def evenness(data: StandardisedRows, pieces: Sequence[Piece]) -> float:
    """The rows in the pieces' rims, as a share of those that an even spread would put there.

    It is about 0.9 for a polygon, 0.7 for a ring, and under 0.2 for a normal data. No facet counts
    for more than its share, or the crowded corner of a skewed data would excuse the empty rest.
    """
    found = expected = 0.0
    for piece in pieces:
        A, b, cast = piece.shape.A, piece.shape.b, piece.shape.cast
        origin = cast.rays.origin
        height = b + np.abs(A) @ data.cell - A @ origin
        gauges = (A / height[:, None]) @ (data.points - origin[:, None])
        gauge = gauges.max(axis=0)
        in_rim = (gauge <= 1) & (gauge > (1 - _RIM) ** (1 / data.dimension))
        counts = np.bincount(gauges[:, in_rim].argmax(axis=0), minlength=len(b))
        shares = np.bincount(cast.facet, cast.weights, len(b)) / cast.weights.sum()
        even = _RIM * np.count_nonzero(gauge <= 1) * shares
        found += np.clip(counts - np.count_nonzero(A, axis=1), 0, even).sum()  # some rows pin it
        expected += even.sum()
    return found / expected if expected else 0.0
