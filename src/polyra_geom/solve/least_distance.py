"""The shortest step into a polyhedron, in floating point. Its callers check the result."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_geom.core.tolerance import NEGLIGIBLE, TOLERANCE


def least_step(A: Floats, excess: Floats, guess: float) -> tuple[Floats, Bools] | None:
    """The shortest step with `A @ step + excess <= 0`, and the halfspaces that bind; or None.

    Lawson and Hanson turn this into non-negative least squares. That is most accurate for a length
    near 1, so it is solved in units of a guess, and again if the guess was far off.
    """
    from scipy.optimize import nnls

    wanted = np.eye(A.shape[1] + 1)[-1]
    for _ in range(4):
        system = np.vstack([-A.T, np.maximum(excess / guess, -1 / NEGLIGIBLE) - TOLERANCE])
        try:
            weights = nnls(system, wanted, maxiter=30 * max(system.shape))[0]
        except RuntimeError:  # out of steps
            return None
        residual = system @ weights - wanted
        if residual[-1] > -10 * TOLERANCE:
            return None
        length = max(guess * float(np.linalg.norm(residual[:-1] / residual[-1])), excess.max())
        guess, close = length, 0.01 < length / guess < 100
        if close:
            break
    # The least step onto the planes that bind is the same step, to full precision.
    binding = weights > 0
    return -np.linalg.lstsq(A[binding], excess[binding], rcond=TOLERANCE)[0], binding
