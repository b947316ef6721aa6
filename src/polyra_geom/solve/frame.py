"""Affine coordinates in which a polyhedron is full-dimensional, with the origin inside."""

import numpy as np

from polyra_geom.core.arrays import EPSILON, Bools, Floats
from polyra_geom.core.tolerance import NEGLIGIBLE, TOLERANCE

_NEWTON_STEPS = 200  # a cap on time; the method ends as soon as it converges
# Shares of the way to the boundary, from 0.3% to all but 3%, for a line search.
_STRIDES = 1 - 0.5 ** np.concatenate([2.0 ** np.arange(-8, 0), np.arange(1, 6)])


class Frame:
    """A polyhedron as `A @ z <= 1`, where `x = origin + basis @ z`.

    Attributes:
        halfspaces: For each halfspace of `A`, its place in the polyhedron.
    """

    def __init__(self, point: Floats, scale: Floats, A: Floats, slack: Floats, flat: Bools) -> None:
        """From `A @ ((x - point) / scale) <= slack`, of which the `flat` are equalities."""
        along = _null_space(A[flat])
        A = A @ along
        self.halfspaces = np.flatnonzero(~flat & (np.abs(A).max(axis=1, initial=0) > NEGLIGIBLE))
        self.origin, self.basis = point, scale[:, None] * along
        self.A = A[self.halfspaces] / slack[self.halfspaces, None]

    @property
    def dimension(self) -> int:
        """The dimension of the set itself."""
        return int(self.basis.shape[1])

    @property
    def log_unit_volume(self) -> float:
        """The log of the volume, within the set's own dimension, of a unit cube of `z`."""
        size = np.abs(self.basis).max(axis=1, initial=0)
        if self.dimension == len(size):
            return float(np.linalg.slogdet(self.basis / size[:, None])[1] + np.log(size).sum())
        return float(np.log(np.abs(np.diag(np.linalg.qr(self.basis, mode="r")))).sum())

    def lift(self, z: Floats) -> Floats:
        """Points in `z` as points in `x`."""
        return self.origin + z @ self.basis.T

    def move(self, shift: Floats, stretch: Floats) -> None:
        """Change to coordinates `w` with `z = shift + stretch @ w`."""
        self.origin, self.basis = self.origin + self.basis @ shift, self.basis @ stretch
        self.A = (self.A @ stretch) / (1 - self.A @ shift)[:, None]

    def centre(self) -> None:
        """Newton's method on the log barrier, in coordinates where its Hessian is the identity."""
        if not 0 < self.dimension < len(self.A):
            return
        for _ in range(_NEWTON_STEPS):
            _, singular, axes = np.linalg.svd(self.A, full_matrices=False)
            self.move(
                np.zeros(self.dimension), axes.T / np.maximum(singular, TOLERANCE * singular[0])
            )
            step = -self.A.sum(axis=0)
            if step @ step < EPSILON:
                return
            rate = self.A @ step
            strides = np.append(_STRIDES / rate.max(), min(1, 0.9 / rate.max()))
            barrier = np.log1p(-strides[:, None] * rate).sum(axis=1)
            stride = strides[np.argmax(barrier)] if step @ step > 0.01 else 1.0
            self.move(stride * step, np.eye(self.dimension))


def _null_space(A: Floats) -> Floats:
    """Orthonormal columns; a variable that no halfspace mentions keeps its own axis."""
    tied = A.any(axis=0)
    if not tied.any():
        return np.eye(A.shape[1])
    _, singular, axes = np.linalg.svd(A[:, tied])
    free = axes[np.count_nonzero(singular > NEGLIGIBLE * singular[0]) :]
    within = np.zeros((A.shape[1], len(free)))
    within[tied] = free.T
    return np.hstack([np.eye(A.shape[1])[:, ~tied], within])
