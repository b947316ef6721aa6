"""From a table to a short rule."""

from __future__ import annotations

import warnings
from typing import Literal

from polyra_geom import LPBackend
from polyra_geom.core.arrays import Floats, Seed, generator
from polyra_geom.core.parallel import one_blas_thread, progress
from polyra_logic.data.columns import described, numeric_columns
from polyra_logic.data.names import Names, default_names
from polyra_logic.data.tables import Table
from polyra_logic.learn.rule.layout import factored, in_reading_order
from polyra_logic.learn.rule.prune import Pruner
from polyra_logic.learn.rule.settings import RuleSettings, too_few
from polyra_logic.tree.build import union_of
from polyra_logic.tree.nodes import And
from polyra_logic.tree.region import Region


def fit_rule(
    X: Table,
    *,
    coverage: float | None = None,
    max_growth: float = 0.05,
    max_halfspaces: int | None = None,
    max_outside: float | Literal["auto"] = "auto",
    random_state: Seed = 0,
) -> Region:
    """Learn a short rule that the rows of a table obey, and that fresh rows will obey too.

    A row with an empty cell counts for the lines whose columns it has. Columns of dates, text or
    categories, and row counters, are left out and named in a warning.

    Args:
        X: An array, a data frame, or a mapping from names to columns.
        coverage: The share of fresh rows that the rule should hold at least. The default is
            `max(0.9, 1 - 1 / sqrt(rows))`.
        max_growth: How coarse the rule may be. 0 gives the closest rule that the rows support.
        max_halfspaces: The most halfspaces, summed over the rule's convex pieces.
        max_outside: The largest share of the rows to set aside, where they would deform the rule.
            "auto" is half of what `coverage` leaves out, and 2% at most. 0 keeps every row.
        random_state: The seed.

    Returns:
        The rule. `rule.summary(X)` lists the rows that were set aside.

    Raises:
        ValueError: If a word stands among numbers, or the rows are too few for `coverage`.
        BudgetError: If no bounded rule has so few halfspaces.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> adults, children = rng.integers(1, 5, 500), rng.integers(0, 4, 500)
    >>> print(fit_rule({"adults": adults, "children": children, "seats": adults + children}))
    1 <= adults <= 4
    and 0 <= children <= 3
    and 1 <= seats <= 7
    and adults + children - seats = 0
    """
    settings = RuleSettings(coverage, max_growth, max_halfspaces, max_outside)
    rows, names, left_out = numeric_columns(X)
    rule = rule_for(rows, names, settings, random_state)[0]
    if not left_out:
        return rule
    warnings.warn(f"Left out of the rule: {described(left_out)}", stacklevel=2)
    every = default_names(len(names) + len(left_out))
    # A plain array keeps its width, so that the rule can be asked about the same array.
    return And._of([rule], names, every) if set(every) == {*names, *left_out} else rule


def rule_for(
    rows: Floats, names: Names, settings: RuleSettings, seed: Seed, *, measure: bool = False
) -> tuple[Region, float | None]:
    """The rule for checked rows, and with `measure` the share of held-out rows that it holds."""
    from polyra_logic.learn.rule.engine import RuleLearner  # imports numba

    with one_blas_thread, progress("Learning a rule") as advance:
        learner = RuleLearner(rows, settings, generator(seed), advance)
        learned = learner.learn(settings.max_halfspaces, measure=measure)
        if learned is None:
            raise too_few(settings.max_halfspaces, learner.fewest_halfspaces)
    return factored(learned.pieces, names, Pruner(LPBackend()).within), learned.held_out


def outline_of(rows: Floats, names: Names, settings: RuleSettings, seed: Seed) -> Region:
    """The closest polytopes around checked rows, however they read, and not calibrated."""
    from polyra_logic.learn.rule.engine import RuleLearner  # imports numba

    with one_blas_thread, progress("Carving") as advance:
        pieces = RuleLearner(rows, settings, generator(seed), advance).outline()
    return union_of(map(in_reading_order, pieces), names)
