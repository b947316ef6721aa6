"""Which rows lie in a region."""

from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints, satisfied
from polyra_geom.core.parallel import blocks, run, thread_count
from polyra_logic.data.cells import CellError
from polyra_logic.data.names import Names, positions
from polyra_logic.data.partitions import is_dask, map_rows
from polyra_logic.data.tables import Selection, Table, check_finite, select
from polyra_logic.query.circuit import Circuit, remembered
from polyra_logic.query.independence import narrowed
from polyra_logic.query.precision import float_widths, limits_at, rounded_cells
from polyra_logic.rewrite.encoding import encode
from polyra_logic.tree.leaf import Leaf
from polyra_logic.tree.nodes import leaves, training_rows_in
from polyra_logic.tree.region import Missing, Region

_CELLS_PER_READ = 1 << 22  # 32 MiB of floats; a larger array is converted in parts
_CELLS_PER_BLOCK = 1 << 18  # 2 MiB of floats


def contains(
    region: Region, X: Table, n_jobs: int | None = None, missing: Missing = "error"
) -> Bools:
    """Which rows of a table lie in the region."""
    if is_dask(X):
        _check_missing(missing)
        each = partial(contains, region, n_jobs=n_jobs or 1, missing=missing)
        lazy: Bools = map_rows(each, X, bool)
        return lazy
    if region._categories:
        encoded, codebook = remembered(region, encode)
        return selection_holds(encoded, codebook.select(region, X), missing, n_jobs)
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.size <= _CELLS_PER_READ:
        return selection_holds(region, select(region, X), missing, n_jobs)
    inside = np.empty(len(X), dtype=bool)

    def evaluate(block: slice) -> None:  # so that a memory-mapped array is never copied whole
        try:
            inside[block] = selection_holds(region, select(region, X[block]), missing, 1)
        except CellError as error:
            raise error.in_row(block.start + error.row) from None

    size = min(max(64, _CELLS_PER_READ // X.shape[1]), -(-len(X) // thread_count(n_jobs)))
    size = min([size, *(leaf.rows_per_task(size) for leaf in leaves(region))])
    run(evaluate, blocks(len(X), size), "Checking rows", n_jobs)
    return inside


def selection_holds(
    region: Region, selection: Selection, missing: Missing, n_jobs: int | None = None
) -> Bools:
    """`contains` for the region's columns of a table."""
    _check_missing(missing)
    rows, allow = selection.rows, missing == "allow"
    advice = 'drop or fill it, or pass missing="allow" or missing="reject"'
    check_finite(rows, region.variables, allow_missing=missing != "error", advice=advice)
    widths = float_widths(selection.columns)
    if missing == "error" or not (incomplete := np.isnan(rows).any(axis=1)).any():
        inside = holds(region, rows, n_jobs, widths)
    else:
        inside = np.empty(len(rows), dtype=bool)
        inside[~incomplete] = holds(region, rows[~incomplete], n_jobs, widths)
        inside[incomplete] = _evaluate(region, rows[incomplete], n_jobs, widths, allow)
    if (
        len(remembered(region, Circuit).halfspaces)
        and (rounded := rounded_cells(selection)) is not None
    ):
        _check_rounding(
            region, rows, rounded, partial(_evaluate, region, rows, n_jobs, widths, allow)
        )
    return inside


def held_training_rows(region: Region, names: Names) -> Floats:
    """The training rows of a tree's leaves that the tree holds, over all its variables, `names`."""
    if (own := vars(region).get("_vouched")) is not None:
        return np.asarray(
            own if names == region.variables else own[:, positions(names, region.variables)]
        )
    rows = training_rows_in(region, names)
    return rows[holds(narrowed(region, names), rows)]


def vouch_for_rows(leaf: Leaf) -> None:
    """Note that a leaf holds all its training rows, which spares testing them."""
    vars(leaf)["_vouched"] = leaf.training_rows()


def holds(
    region: Region, rows: Floats, n_jobs: int | None = None, widths: Ints | None = None
) -> Bools:
    """`contains` for finite rows over exactly the region's variables."""
    return _evaluate(region, rows, n_jobs, widths)


def _evaluate(
    region: Region,
    rows: Floats,
    n_jobs: int | None,
    widths: Ints | None,
    unknown: bool | None = None,
    lean: Floats | None = None,
) -> Bools:
    """Which rows lie inside.

    A circuit has negations only at its leaves. So three-valued logic is to give every leaf that
    needs an empty cell the answer `unknown`. `lean` moves cells in favour of every halfspace.
    """
    circuit = remembered(region, Circuit if unknown is None else _three_valued_circuit)
    in_leaf = {}
    for node, (leaf, negated) in circuit.leaves.items():
        same = leaf.variables == region.variables
        own = rows if same else rows[:, positions(leaf.variables, region.variables)]
        if unknown is None:
            in_leaf[node] = negated ^ leaf.holds(own, n_jobs)
        else:
            in_leaf[node] = negated ^ _incomplete_holds(leaf, own, unknown ^ negated, n_jobs)
    if circuit.root in in_leaf:
        return in_leaf[circuit.root]
    planes, order = circuit.halfspaces, circuit.order
    limits = planes.b if widths is None else limits_at(planes, widths[order])

    def in_planes(block: slice) -> Bools:
        points = rows[block][:, order]
        if unknown is None:
            return satisfied(planes.A, limits, planes.strict, points)
        empty, points = np.isnan(points), np.nan_to_num(points)
        met = satisfied(planes.A, limits, planes.strict, points)
        if lean is not None:
            slack = np.abs(planes.A) @ lean[block][:, order].T
            met = np.where(slack == 0, met, planes.A @ points.T - slack <= limits[:, None])
        return np.where((planes.A != 0).astype(np.float32) @ empty.T > 0, unknown, met)

    def evaluate(block: slice) -> Bools:
        met = in_planes(block)
        count = met.shape[1]
        # Sixty-four rows share a word, so And and Or take one instruction for all of them.
        truth = np.zeros((circuit.size, -(-count // 64) * 64), dtype=bool)
        truth[: len(planes), :count] = met
        for node, inside in in_leaf.items():
            truth[node, :count] = inside[block]
        words = np.packbits(truth, axis=1).view(np.uint64)
        circuit.propagate(words, np.bitwise_and, np.bitwise_or)
        return np.unpackbits(words[circuit.root].view(np.uint8), count=count).view(bool)

    size = max(1024, _CELLS_PER_BLOCK // max(circuit.size, len(order)))
    tasks = blocks(len(rows), size) or [slice(0)]
    return np.concatenate(run(evaluate, tasks, "Checking rows", n_jobs=1))


def _incomplete_holds(leaf: Leaf, rows: Floats, unknown: bool, n_jobs: int | None) -> Bools:
    """Which rows lie inside, with `unknown` as the answer where their NaNs leave it open."""
    empty = np.isnan(rows)
    inside = np.empty(len(rows), dtype=bool)
    _, pattern = np.unique(np.packbits(empty, axis=1), axis=0, return_inverse=True)
    order = np.argsort(pattern.ravel(), kind="stable")
    for alike in np.split(order, np.cumsum(np.bincount(pattern.ravel()))[:-1]):
        filled = np.nan_to_num(rows[alike])
        inside[alike] = leaf.holds_without(empty[alike[0]], filled, unknown, n_jobs)
    return inside


def _three_valued_circuit(region: Region) -> Circuit:
    return Circuit(region, three_valued=True)


def _check_missing(missing: object) -> None:
    if missing not in get_args(Missing):
        raise ValueError(f'missing must be "error", "allow" or "reject", not {missing!r}')


def _check_rounding(
    region: Region, rows: Floats, rounded: Bools, leaning: Callable[[Floats], Bools]
) -> None:
    """Raise if an answer hangs on the digits that whole numbers lost on becoming floats."""
    doubt = np.where(rounded, (rows.shape[1] + 2) * np.spacing(np.abs(rows)), 0)
    unsure = leaning(doubt) != leaning(-doubt)
    if unsure.any():
        row = int(unsure.argmax())
        raise CellError(
            row,
            region.variables[rounded[row].argmax()],
            "holds a whole number beyond 2**53 that lies too near a limit for floats to tell",
            "subtract a start value from the column, or use a coarser unit",
        )
