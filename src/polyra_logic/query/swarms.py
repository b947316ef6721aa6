"""Questions about a swarm, answered on its arrays."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import (
    Bools,
    Floats,
    Ints,
    check_no_overflow,
    largest_magnitude,
    rounding_error,
)
from polyra_geom.core.parallel import blocks, run, thread_count
from polyra_geom.core.tolerance import CLEAR, noise
from polyra_geom.polytope.vertices import vertices
from polyra_geom.solve.convex import Convex
from polyra_logic.data.names import summing_order
from polyra_logic.query.circuit import remembered
from polyra_logic.tree.swarm import Slabs, Swarm

_MAX_SPLIT_COLUMNS = 4
_MIN_SPLIT_ROWS = 256
_MAX_CORNER_COLUMNS = 3
_WORK_PER_THREAD = 1 << 21  # rows times members; less does not pay for starting a thread
_WORK_PER_TASK = 1 << 28  # about a tenth of a second
_CELLS_PER_TASK = 1 << 22


def swarm_holds(swarm: Swarm, rows: Floats, n_jobs: int | None) -> Bools:
    """Which rows lie inside."""
    from polyra_logic.query import swarm_kernels as membership

    split = _splits(swarm, len(rows))
    decide = membership.by_splitting if split else membership.by_projecting
    arrays = remembered(swarm, _kernel_arrays)

    def evaluate(block: slice) -> Bools:
        return decide(_columns(swarm, rows[block]), *arrays)

    tasks = _tasks(swarm, rows, n_jobs, rows_per_task(swarm, len(rows)))
    return np.concatenate(run(evaluate, tasks, "Checking rows", n_jobs))


def rows_per_task(swarm: Swarm, n_rows: int) -> int:
    """How many rows `swarm_holds` takes at a time, so that Ctrl-C never waits long."""
    size = _WORK_PER_TASK // max(len(swarm), 1)
    # Splitting starts from all the members, which only many rows repay.
    return max(32 * size, 4 * len(swarm)) if _splits(swarm, n_rows) else max(size, 64)


def _splits(swarm: Swarm, n_rows: int) -> bool:
    return 0 < len(swarm.variables) <= _MAX_SPLIT_COLUMNS and n_rows >= _MIN_SPLIT_ROWS


def worst_members(swarm: Swarm, rows: Floats, skip: Bools | None = None) -> tuple[Floats, Ints]:
    """For each row, its depth in the part that a member excludes, and that member."""
    from polyra_logic.query import swarm_kernels as membership

    skipped = np.zeros(len(swarm), dtype=bool) if skip is None else skip
    arrays = remembered(swarm, _kernel_arrays)

    def evaluate(block: slice) -> tuple[Floats, Ints]:
        return membership.worst_members(_columns(swarm, rows[block]), skipped, *arrays)

    depths, members = zip(*run(evaluate, _tasks(swarm, rows, None), "Checking rows"), strict=True)
    return np.concatenate(depths), np.concatenate(members)


def member_counts(swarm: Swarm, rows: Floats, n_jobs: int | None) -> Ints:
    """For each row, the members whose conditions it meets; below that, the members it breaks."""
    from polyra_logic.query import swarm_kernels as membership

    arrays = remembered(swarm, _kernel_arrays)

    def evaluate(block: slice) -> Ints:
        return membership.count_members(_columns(swarm, rows[block]), *arrays)

    return np.hstack(run(evaluate, _tasks(swarm, rows, n_jobs), "Scoring rows", n_jobs))


def intervals_of_last(swarm: Swarm, given: Floats, n_jobs: int | None) -> tuple[Ints, Floats]:
    """The last variable's intervals at each row of the others: each one's row, and its ends."""
    from polyra_logic.query.line_kernels import gaps_along

    # Lines that lie close together meet the same conditions, so a tile of them skips the others.
    order = np.argsort(given[:, :1].sum(axis=1))

    def evaluate(block: slice) -> Floats:
        columns = np.array(given[order[block]].T, order="C")
        check_no_overflow(largest_magnitude(swarm.directions[:, :-1]), columns.T)
        gaps = gaps_along(columns, swarm.directions, *swarm.conditions, *swarm.consequents)
        flat = np.fromiter(chain.from_iterable(gaps), float, 3 * len(gaps))
        return np.asarray(_between(flat.reshape(-1, 3)) + np.array([block.start, 0, 0]))

    found = np.concatenate(run(evaluate, _tasks(swarm, given, n_jobs), "Finding ranges", n_jobs))
    owner = order[found[:, 0].astype(np.intp)]
    by_row = np.argsort(owner, kind="stable")
    return owner[by_row], found[by_row, 1:]


def _between(gaps: Floats) -> Floats:
    """The closed intervals that open gaps leave. Both come as rows of line, low and high."""
    line, begin, end = gaps[np.lexsort((gaps[:, 1], gaps[:, 0]))].T
    # Complex numbers order by their real part first, so the running maximum restarts on each line.
    reach = np.maximum.accumulate(np.column_stack([line, end]).view(complex)[:, 0]).imag
    found = np.column_stack([line[1:], reach[:-1], begin[1:]])
    return np.asarray(
        found[(reach[:-1] <= begin[1:]) & (reach[:-1] < np.inf) & (begin[1:] > -np.inf)]
    )


def unconditional_members(swarm: Swarm) -> Ints:
    """The members whose consequents hold everywhere in the swarm."""
    _, lower, upper = swarm.conditions
    return np.flatnonzero((np.isinf(lower) & np.isinf(upper)).all(axis=1))


def possible_cuts(swarm: Swarm, directions: Floats, polyhedron: Polyhedron) -> Bools:
    """By member, consequent and side (low, high): false if surely no point is excluded there.

    `directions` is the swarm's table over the polyhedron's variables.
    """
    convex = Convex.of(polyhedron)
    if convex is None:
        return np.zeros((*swarm.consequents.lower.shape, 2), dtype=bool)
    if polyhedron.dimension <= _MAX_CORNER_COLUMNS and convex.is_bounded:
        corners = vertices([polyhedron])
        values, magnitude = directions @ corners.T, np.abs(corners).max(axis=0)
        # Corners that are close for the size of the set may have been merged.
        blur = CLEAR * np.abs(directions) @ np.ptp(corners, axis=0)
        least, most = values.min(axis=1) - blur, values.max(axis=1) + blur
    else:
        low, high = convex.bounds()
        ends = np.where(directions != 0, [[low], [high]], 0) * directions
        least, most = ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1)
        magnitude = np.nan_to_num(np.maximum(-low, high), posinf=0)
    error = 8 * rounding_error(directions, magnitude)
    return _cuts_between(swarm, least - error, most + error)


def members_in_doubt(swarm: Swarm, point: Floats) -> Bools:
    """The members that a point would break if it moved by the tolerance."""
    values = swarm.directions @ point
    error = 4 * noise(swarm.directions, values, point)
    return np.asarray(_cuts_between(swarm, values - error, values + error).any(axis=(1, 2)))


def _cuts_between(swarm: Swarm, least: Floats, most: Floats) -> Bools:
    """`possible_cuts` for points whose value along each direction lies between two ends."""
    (asked, if_low, if_high), (told, then_low, then_high) = swarm.conditions, swarm.consequents
    may_meet = np.all((most[asked] >= if_low) & (least[asked] <= if_high), axis=1)
    may_break = np.stack([least[told] < then_low, most[told] > then_high], axis=2)
    return np.asarray(may_meet[:, None, None] & may_break)


def with_members(swarm: Swarm, members: Ints | slice, rows: Floats | None = None) -> Swarm:
    """The swarm of some of the members."""
    conditions, consequents = (
        Slabs(slabs.direction[members], slabs.lower[members], slabs.upper[members])
        for slabs in (swarm.conditions, swarm.consequents)
    )
    return Swarm(swarm.directions, conditions, consequents, names=swarm.variables, rows=rows)


def members_missing_from(swarm: Swarm, other: Swarm) -> Ints:
    """The members that another swarm over the same variables does not have as well."""
    known = set(_member_keys(other))
    return np.flatnonzero([key not in known for key in _member_keys(swarm)])


def _member_keys(swarm: Swarm) -> Iterator[tuple[frozenset[object], ...]]:
    table = [direction.tobytes() for direction in swarm.directions]

    def keys(slabs: Slabs) -> Iterator[frozenset[object]]:
        for member in zip(*(array.tolist() for array in slabs), strict=True):
            bounding = (slab for slab in zip(*member, strict=True) if slab[1:] != (-np.inf, np.inf))
            yield frozenset((table[index], low, high) for index, low, high in bounding)

    return zip(keys(swarm.conditions), keys(swarm.consequents), strict=True)


def _kernel_arrays(swarm: Swarm) -> tuple[Floats, Ints, Floats, Floats, Ints, Floats, Floats]:
    directions = np.ascontiguousarray(swarm.directions[:, summing_order(swarm.variables)])
    return directions, *swarm.conditions, *swarm.consequents


def _columns(swarm: Swarm, rows: Floats) -> Floats:
    columns = np.ascontiguousarray(rows.T[summing_order(swarm.variables)])
    check_no_overflow(remembered(swarm, _largest_coefficients), columns.T)
    return columns


def _largest_coefficients(swarm: Swarm) -> Floats:
    return largest_magnitude(swarm.directions)[summing_order(swarm.variables)]


def _tasks(swarm: Swarm, rows: Floats, n_jobs: int | None, longest: int = 0) -> list[slice]:
    members = max(len(swarm), 1)
    share = max(-(-len(rows) // thread_count(n_jobs)), _WORK_PER_THREAD // members)
    size = min(
        share, longest or _WORK_PER_TASK // members, _CELLS_PER_TASK // max(rows.shape[1], 1)
    )
    return blocks(len(rows), max(size, 64)) or [slice(0)]
