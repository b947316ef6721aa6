"""Which rows lie in a region."""

import numpy as np

from polyra_geom.arrays import Bools, Floats, satisfied
from polyra_geom.parallel import blocks, run
from polyra_logic.query.circuit import Circuit, remembered
from polyra_logic.query.swarms import swarm_holds
from polyra_logic.tree.names import positions
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm
from polyra_logic.tree.tables import Table, rows_for

_CELLS_PER_BLOCK = 1 << 18


def contains(region: Region, X: Table, n_jobs: int | None = None) -> Bools:
    """Which rows of a table lie in the region."""
    return holds(region, rows_for(region, X), n_jobs)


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
