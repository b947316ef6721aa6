"""From a table to a swarm."""

from __future__ import annotations

import numpy as np

from polyra_geom.arrays import Floats, Seed, generator
from polyra_geom.parallel import one_blas_thread
from polyra_logic.learn.swarm.calibration import default_coverage, widening
from polyra_logic.learn.swarm.directions import Columns
from polyra_logic.learn.swarm.settings import Settings
from polyra_logic.tree.names import summing_order
from polyra_logic.tree.swarm import Slabs, Swarm
from polyra_logic.tree.tables import Table, training_rows


def fit_swarm(
    X: Table,
    *,
    n_members: int = 2000,
    n_conditions: int = 2,
    n_consequents: int = 2,
    min_points: int | None = None,
    coverage: float | None = None,
    extend: float | None = None,
    quantile: float = 0.0,
    subsample: float = 0.0,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Swarm:
    """Learn the shape of the rows. It holds them all, unless `quantile` or `subsample` is set.

    Args:
        X: An array, a data frame, or a mapping from names to columns.
        n_members: The number of "if, then" rules. More give a closer shape.
        n_conditions: The halfspaces in each "if". More find smaller holes; 0 gives a convex shape.
        n_consequents: The two-sided slabs in each "then".
        min_points: The fewest rows in an "if". The default is the square root of the row count.
        coverage: The share of fresh rows that should fall inside. The default is
            `max(0.9, 1 - 1 / sqrt(rows))`. Slabs are never narrowed, so a low value is exceeded.
        extend: Widen each slab by this share of its width, instead of calibrating for `coverage`.
        quantile: The share of its rows that each slab leaves out at each end, before widening.
        subsample: The share of the rows that each member does not see.
        random_state: The seed. It gives the same swarm on any number of threads.
        n_jobs: The number of threads. The default is one for each core.

    >>> rows = np.random.default_rng(0).uniform(size=(1000, 2))
    >>> fit_swarm(rows).contains([[0.5, 0.5], [0.5, 1.5]])
    array([ True, False])
    """
    rows, names = training_rows(X)
    settings = Settings(
        n_members, n_conditions, n_consequents, min_points, coverage, extend, quantile, subsample,
        n_jobs,
    )  # fmt: skip
    settings.check(len(rows))
    with one_blas_thread:
        directions, conditions, consequents = _fit(
            Columns(rows, names), settings, generator(random_state)
        )
    directions = directions[:, np.argsort(summing_order(names))]
    return Swarm(directions, conditions, consequents, names=names, rows=rows)


def _fit(
    columns: Columns, settings: Settings, rng: np.random.Generator
) -> tuple[Floats, Slabs, Slabs]:
    from polyra_logic.learn.swarm.members import Members  # imports numba

    members = Members(columns, settings, rng)
    width = members.reach.sum(axis=-1)
    if settings.extend is None:
        share = widening(members.need, settings.coverage or default_coverage(len(members.need)))
        margin = share * np.maximum(width, members.floors)
    else:
        margin = settings.extend / 2 * width
    margin += members.error[members.probes]

    directions, cuts, probes = members.directions, members.cuts, members.probes
    offset = directions @ columns.middle
    edge = cuts.sign * cuts.bound + offset[cuts.direction]
    lower, upper = np.where(cuts.sign < 0, edge, -np.inf), np.where(cuts.sign > 0, edge, np.inf)
    consequents = Slabs(
        probes,
        offset[probes] - (members.reach[..., 0] + margin),
        offset[probes] + (members.reach[..., 1] + margin),
    )
    return directions, Slabs(cuts.direction, lower, upper), consequents
