"""The one place that calls Qhull."""

from typing import Any

from polyra_geom.core.arrays import Floats
from polyra_geom.core.errors import SolverError


def qhull(points: Floats) -> Any:
    """scipy's `ConvexHull`. Its default options raise rather than let facets grow imprecise."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        return ConvexHull(points)
    except QhullError as error:
        raise SolverError(f"Qhull failed: {str(error).splitlines()[0]}") from None
