"""What the logic layer asks of geometry."""

from typing import Protocol, runtime_checkable

from polyra_geom.core.arrays import Bools
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.results import Verdict


@runtime_checkable
class Backend(Protocol):
    """Two questions about one convex set. Every decision about a tree is built from them."""

    def is_empty(self, polyhedron: Polyhedron) -> Verdict:
        """Whether no point meets every halfspace. A no comes with a witness."""
        ...

    def needed_rows(self, polyhedron: Polyhedron) -> Bools:
        """A mask of halfspaces that give the same non-empty set, none of them redundant."""
        ...
