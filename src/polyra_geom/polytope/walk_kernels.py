"""Coordinate hit-and-run in `A @ z <= 1`. Chains move side by side, one to a vector lane."""

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.jit import kernel, larger
from polyra_geom.core.primitives import aligned, project


@kernel
def walk(A: Floats, chains: Floats, sweeps: int, shares: Floats, out: Floats) -> None:
    """Move the chains, one to a column, and record them in `out[k]` after each `sweeps` sweeps.

    Each step goes to a share of the chord along one axis; `shares` holds one for each step.
    """
    (count, d), lanes = A.shape, chains.shape[1]
    slack, work = aligned(count, lanes), aligned(3, lanes)
    back, ahead, move = work[0], work[1], work[2]
    for record in range(len(out)):
        for k in range(count):  # afresh, so that rounding cannot build up
            project(chains, 0, lanes, A[k], slack[k])
            for i in range(lanes):
                slack[k, i] = 1 - slack[k, i]
        for step in range(sweeps * d):
            axis = step % d
            for i in range(lanes):
                back[i] = ahead[i] = -np.inf
            for k in range(count):
                if A[k, axis] != 0:
                    side, factor = ahead if A[k, axis] > 0 else back, -1 / abs(A[k, axis])
                    for i in range(lanes):
                        side[i] = larger(side[i], factor * slack[k, i])
            for i in range(lanes):
                move[i] = back[i] - (back[i] + ahead[i]) * shares[record, step, i]
                chains[axis, i] += move[i]
            for k in range(count):
                factor = A[k, axis]
                for i in range(lanes):
                    slack[k, i] -= factor * move[i]
        for axis in range(d):
            for i in range(lanes):
                out[record, i, axis] = chains[axis, i]
