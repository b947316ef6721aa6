"""Variables that a solver cannot be trusted with, however the rows are written."""

from typing import NamedTuple

import numpy as np

from polyra_geom.tolerance import MIP_LEAST_RANGE
from polyra_logic.export.mip.rows import Expression
from polyra_logic.export.mip.scales import Scales

FAR_BOUND = 1e12
"""Times the detail. Gurobi's presolve lost rows from a hundred times this on."""


class Limits(NamedTuple):
    """Where one solver began to give wrong optima on random rules.

    Attributes:
        offset: The greatest distance of a variable from zero, as a multiple of its detail.
        unit: The greatest size of a variable's detail.
        bound: The greatest finite bound of a variable, as a multiple of its detail.
    """

    offset: float = np.inf
    unit: float = np.inf
    bound: float = np.inf


def check_variable(
    name: str, column: int, given: Expression, scales: Scales, limits: Limits, bound: float = 0.0
) -> None:
    """Raise, with advice, if the model's variables behind one of a region's are badly scaled.

    `bound` is the size of the greatest finite bound that those variables give it.
    """
    unit, gain = scales.unit[column], np.abs(given.factors).max(initial=0)
    if not gain:
        return
    if unit and not MIP_LEAST_RANGE <= unit / gain <= limits.unit:
        raise ValueError(
            f"{name!r} varies by about {unit / gain:.0e} in the model, which the solver cannot "
            f"handle; change its units, so that {name!r} is {unit:.0e} times a variable"
        )
    if limits == Limits():
        return
    place, detail = (float(each[column]) for each in scales.cluster)
    if unit and abs(place - given.constant) > limits.offset * detail:
        raise ValueError(
            f"{name!r} lies near {place:.6g} but has detail of about {detail:.0e}, and this "
            f"solver's tolerance is a share of the value; move its origin, so that {name!r} is "
            f"{place:.15g} plus a variable"
        )
    if bound > limits.bound * detail:
        raise ValueError(
            f"the model bounds {name!r} at a distance of {bound:.0e}, and this solver then ignores "
            f"rows near the solution; give the variable a tighter bound, or none, and pass any "
            f"far one as bounds={{{name!r}: (lo, hi)}}"
        )
