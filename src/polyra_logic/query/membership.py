"""Which rows lie in a region."""

from functools import partial

import numpy as np

from polyra_geom.arrays import Bools, Floats, satisfied
from polyra_geom.parallel import blocks, run, thread_count
from polyra_logic.query.circuit import Circuit, remembered
from polyra_logic.query.independence import narrowed
from polyra_logic.query.swarms import rows_per_task, swarm_holds
from polyra_logic.tree.names import Names, positions
from polyra_logic.tree.partitions import is_dask, map_rows
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm, swarms_in, training_rows_in
from polyra_logic.tree.tables import Table, rows_for

_CELLS_PER_READ = 1 << 22
_CELLS_PER_BLOCK = 1 << 18


def contains(region: Region, X: Table, n_jobs: int | None = None) -> Bools:
    """Which rows of a table lie in the region."""
    if is_dask(X):
        lazy: Bools = map_rows(partial(contains, region, n_jobs=n_jobs or 1), X, bool)
        return lazy
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.size <= _CELLS_PER_READ:
        return holds(region, rows_for(region, X), n_jobs)
    inside = np.empty(len(X), dtype=bool)

    def evaluate(block: slice) -> None:  # so that a memory-mapped array is never copied whole
        inside[block] = holds(region, rows_for(region, X[block], block.start), 1)

    size = min(max(64, _CELLS_PER_READ // X.shape[1]), -(-len(X) // thread_count(n_jobs)))
    size = min([size, *(rows_per_task(swarm, size) for swarm in swarms_in(region))])
    run(evaluate, blocks(len(X), size), "Checking rows", n_jobs)
    return inside


def held_training_rows(region: Region, names: Names) -> Floats:
    """The training rows of a tree's swarms that the tree holds, over all its variables, `names`."""
    if isinstance(region, Swarm) and region.rows is not None and vars(region).get("_vouched"):
        return (
            region.rows
            if names == region.variables
            else region.rows[:, positions(names, region.variables)]
        )
    rows = training_rows_in(region, names)
    return rows[holds(narrowed(region, names), rows)]


def vouch_for_rows(swarm: Swarm) -> None:
    """Note that a swarm holds all its training rows, which spares testing them."""
    vars(swarm)["_vouched"] = True


def holds(region: Region, rows: Floats, n_jobs: int | None = None) -> Bools:
    """`contains` for finite rows over exactly the region's variables."""
    if isinstance(region, Swarm):
        return swarm_holds(region, rows, n_jobs)
    circuit = remembered(region, Circuit)
    in_leaf = {
        node: negated
        ^ swarm_holds(swarm, rows[:, positions(swarm.variables, region.variables)], n_jobs)
        for node, (swarm, negated) in circuit.swarms.items()
    }
    for node, (hull, negated) in circuit.hulls.items():
        in_leaf[node] = negated ^ (
            hull.depths(rows[:, positions(hull.variables, region.variables)]) <= 0
        )
    planes, order = circuit.halfspaces, circuit.order

    def evaluate(block: slice) -> Bools:
        points = rows[block][:, order]
        # Sixty-four rows share a word, so And and Or take one instruction for all of them.
        truth = np.zeros((circuit.size, -(-len(points) // 64) * 64), dtype=bool)
        truth[: len(planes), : len(points)] = satisfied(planes.A, planes.b, planes.strict, points)
        for node, inside in in_leaf.items():
            truth[node, : len(points)] = inside[block]
        words = np.packbits(truth, axis=1).view(np.uint64)
        circuit.propagate(words, np.bitwise_and, np.bitwise_or)
        return np.unpackbits(words[circuit.root].view(np.uint8), count=len(points)).view(bool)

    size = max(1024, _CELLS_PER_BLOCK // max(circuit.size, len(order)))
    tasks = blocks(len(rows), size) or [slice(0)]
    return np.concatenate(run(evaluate, tasks, "Checking rows", n_jobs=1))
