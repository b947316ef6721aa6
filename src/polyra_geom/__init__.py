"""Geometry on plain arrays: one convex set at a time, by linear programming or by sampling."""

from importlib import import_module
from typing import TYPE_CHECKING

from polyra_geom.core.errors import BudgetError, EmptyError, SolverError, UnboundedError
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.results import Ball, Estimate, Optimum, Verdict

if TYPE_CHECKING:
    from polyra_geom.backends import Backend, LPBackend, SampleBackend

__all__ = [
    "Backend",
    "Ball",
    "BudgetError",
    "EmptyError",
    "Estimate",
    "LPBackend",
    "Optimum",
    "Polyhedron",
    "SampleBackend",
    "SolverError",
    "UnboundedError",
    "Verdict",
]

if not TYPE_CHECKING:  # the backends bring in the solvers, so they are imported on first use

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("polyra_geom.backends"), name)
