"""Random rules and bounds, solved as models and compared with exact arithmetic.

`python tests/model_trials.py FIRST LAST` runs a range of seeds, and prints what came of them.
"""

import math
import random
import sys
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import models
import numpy as np
from generator import FAR, Case, Oracle, all_of, dot, draw, fold_plain, limit
from scipy.optimize import milp

from polyra_logic import SolverError, add_region_constr, box

FORMULATIONS = ("auto", "hull", "big-m")
ADVICE = ("bounds=", "units", "origin")
"""A refusal counts as one only if it tells what to change."""
OUTSIDE = 1e-4
"""How far a solution may lie beyond a row, in the units of a rule that spans about ten."""
OFF = 2e-3
"""How far an optimum may be off, likewise. Strict rows move in, and sharp corners magnify that."""


@dataclass(frozen=True)
class Trial:
    """Minimise `cost` over a rule, within bounds that often cut off whole branches."""

    case: Case
    low: tuple[Fraction | float, ...]
    high: tuple[Fraction | float, ...]
    cost: tuple[Fraction, ...]

    @cached_property
    def bounds(self):
        return np.array(self.low, dtype=float), np.array(self.high, dtype=float)

    @cached_property
    def limited(self):
        sides = [(k, -1, end) for k, end in enumerate(self.low)]
        sides += [(k, 1, end) for k, end in enumerate(self.high)]
        rows = [limit(len(self.cost), *side) for side in sides if math.isfinite(side[2])]
        return self.case.having(all_of(self.case.tree, *rows))

    @cached_property
    def exact(self):
        return Oracle(self.limited).least(self.cost)[0]

    def searched(self):
        """The optimum that the library finds with no model."""
        region = self.case.region & box(*self.bounds, self.case.names)
        return -region.maximize(
            dict(zip(self.case.names, -np.array(self.cost, float), strict=True))
        ).value

    def is_optimal(self, value):
        if value == self.exact:
            return True
        size = sum(abs(c * u) for c, u in zip(self.cost, self.case.unit, strict=True))
        near = dot(self.cost, self.case.origin)
        return math.isfinite(self.exact) and abs(value - self.exact) <= (
            OFF * size + abs(self.exact - near) / 10**6
        )

    def is_inside(self, point):
        point, case = [Fraction(value) for value in point], self.case
        sizes = [
            u + abs(x - o) / 100 for x, o, u in zip(point, case.origin, case.unit, strict=True)
        ]

        def meets(row):
            return dot(row.a, point) - row.b <= OUTSIDE * dot(map(abs, row.a), sizes)

        return fold_plain(self.limited.tree, meets, all, any)

    def judge(self, point):
        """What a solver's answer is worth. None stands for infeasible or unbounded."""
        if point is None:
            return "right" if math.isinf(self.exact) else "no solution"
        if not self.is_inside(point):
            return "outside"
        return "right" if self.is_optimal(dot(self.cost, map(Fraction, point))) else "not optimal"


def draw_trial(seed):
    rng = random.Random(f"model {seed}")
    case = draw(seed, depth=rng.choice([0, 1, 1, 1, 2, 2, 3]), bounded=rng.random() < 0.3)
    cost, loose = case.draw_cost(rng), rng.random() < 0.3

    def end(column, sign):
        kind = rng.random()
        if loose and kind < 0.3 and sign * cost[column] >= 0:
            return sign * rng.choice([math.inf, rng.choice(FAR[2:])])
        steps = rng.randint(-30, 50) if kind > 0.8 else rng.randint(60, 200)
        return case.origin[column] + sign * case.unit[column] * Fraction(steps, 10)

    ends = [sorted([end(column, -1), end(column, 1)]) for column in range(len(cost))]
    return Trial(case, *zip(*ends, strict=True), cost)


def solver_costs(cost):
    """Solvers take a cost below 1e-7 for zero, so the objective is scaled as a modeller would."""
    cost = np.array(cost, dtype=float)
    return cost / min(np.abs(cost[cost != 0]).min(), 1)


def by_matrices(trial, formulation):
    program = trial.case.region.to_milp(bounds=trial.bounds, formulation=formulation)
    found = milp(
        program.cost(solver_costs(trial.cost)),
        constraints=program.constraints,
        integrality=program.integrality,
        bounds=program.bounds,
        options=dict(models.NO_GAP),
    )
    assert found.status != 4 or "unbounded" in found.message.lower(), found.message
    return found.x[: len(trial.cost)] if found.status == 0 else None


def by_library(trial, formulation, library, rescaled):
    """With `rescaled`, the model's variables count units from the origin, as refusals advise."""
    case, (low, high), cost = trial.case, trial.bounds, np.array(trial.cost, dtype=float)
    origin, unit = np.array(case.origin, dtype=float), np.array(case.unit, dtype=float)
    if rescaled:
        low, high = (
            [float((end - o) / u) for end, o, u in zip(ends, case.origin, case.unit, strict=True)]
            for ends in (trial.low, trial.high)
        )
        cost = cost * unit
    model, xs, solve = library(low, high)
    if rescaled:
        parts = zip(models.singles(xs, len(cost)), origin.tolist(), unit.tolist(), strict=True)
        xs = [u * x + o for x, o, u in parts]
    handle = add_region_constr(model, case.region, xs, formulation=formulation)
    result = solve(solver_costs(cost))
    try:
        found = handle.check(result)
    except SolverError:
        return None
    assert found, f"check() finds a violation of {found.violation}"
    return found.point


def outcome(trial, formulation, library=None, rescaled=False):
    """Either "right", or "refused", or what is wrong."""
    try:
        if library is None:
            return trial.judge(by_matrices(trial, formulation))
        return trial.judge(by_library(trial, formulation, library, rescaled))
    except Exception as error:  # a long run goes on, and reports it
        return refusal(error)


def refusal(error):
    advised = isinstance(error, ValueError) and any(advice in str(error) for advice in ADVICE)
    return "refused" if advised else repr(error)


def run(seeds):
    """For each seed, the name of each way to solve it, and the outcome.

    Every seed is searched, and solved from matrices in a formulation, and in the next library.
    """
    for seed in seeds:
        trial, count = draw_trial(seed), len(models.LIBRARIES)
        yield seed, "maximize", "right" if trial.is_optimal(trial.searched()) else "not optimal"
        yield seed, FORMULATIONS[seed % 3], outcome(trial, FORMULATIONS[seed % 3])
        library, rescaled = models.LIBRARIES[seed % count], bool(seed // count % 2)
        found = outcome(trial, FORMULATIONS[(seed + 1) % 3], library, rescaled)
        yield seed, library.__name__, found


def report(run):
    """Run the seeds that the command line names, and print what came of them."""
    counts = Counter()
    for seed, way, found in run(range(int(sys.argv[1]), int(sys.argv[2]))):
        counts[way, found] += 1
        if found not in ("right", "refused"):
            print(f"seed {seed}, {way}: {found}", flush=True)
    for (way, found), count in sorted(counts.items()):
        print(f"{way:10} {found:12} {count:6}")


if __name__ == "__main__":
    report(run)
