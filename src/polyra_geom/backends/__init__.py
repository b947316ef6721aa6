"""Ways to answer questions about one polyhedron.

Other packages may use only the names below.
"""

from typing import Literal, TypeAlias

from polyra_geom.backends.lp import LPBackend
from polyra_geom.backends.protocol import Backend
from polyra_geom.backends.sample import SampleBackend

__all__ = ["Backend", "BackendLike", "LPBackend", "SampleBackend", "resolve_backend"]

BackendLike: TypeAlias = Backend | Literal["lp", "sample"] | None


def resolve_backend(backend: BackendLike) -> Backend:
    """The backend that a `backend=` argument stands for. The default proves its answers."""
    if backend is None or backend == "lp":
        # Only the last witness of a search is worth moving onto its equalities.
        return LPBackend(exact_witnesses=False)
    if backend == "sample":
        return SampleBackend()
    if isinstance(backend, Backend) and not isinstance(backend, type):
        return backend
    raise ValueError(
        f'backend must be "lp", "sample" or an object with the methods is_empty and needed_rows, '
        f"not {backend!r}"
    )
