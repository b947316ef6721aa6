"""Geometry on plain arrays: one convex set at a time, by linear programming or by sampling."""

from polyra_geom.backends import Backend, LPBackend, SampleBackend
from polyra_geom.core.errors import BudgetError, EmptyError, SolverError, UnboundedError
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.results import Ball, Estimate, Optimum, Verdict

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
