"""The table of directions that a swarm's members share."""

from __future__ import annotations

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.learn.swarm.columns import Columns

BLOCK = 32
"""Members come in groups that use only this many directions, which a scan projects on once."""
MEMBERS_PER_BLOCK = 128  # more share the cost of projecting, and are more alike
_MAX_BLOCKS = 256  # later members reuse them, which bounds the table that `contains` projects on


def draw_directions(columns: Columns, n_members: int, rng: np.random.Generator) -> Floats:
    """Blocks of directions in the data's own units.

    Half are uniform on standardised columns, and half after whitening, which follows thin, slanted
    data. None lies along an axis: on rounded values, it would cut out the strips between them.
    """
    count = min(-(-n_members // MEMBERS_PER_BLOCK), _MAX_BLOCKS)
    table = rng.standard_normal((count, BLOCK, len(columns.scale)))
    table[:, : BLOCK // 2] = table[:, : BLOCK // 2] @ columns.whitening
    table[:, BLOCK // 2 :] /= columns.scale
    return table.reshape(count * BLOCK, -1)


def blocks_of(members: slice, table_size: int) -> slice:
    """The directions that a run of members may use. The run must not wrap around the table."""
    first, last = members.start // MEMBERS_PER_BLOCK, (members.stop - 1) // MEMBERS_PER_BLOCK
    return slice(first * BLOCK % table_size, last * BLOCK % table_size + BLOCK)


def draw_indices(n_members: int, count: int, table_size: int, rng: np.random.Generator) -> Ints:
    """For each member, `count` places in its block of the table."""
    starts = np.arange(n_members, dtype=np.int32) // MEMBERS_PER_BLOCK * BLOCK % table_size
    return starts[:, None] + rng.integers(BLOCK, size=(n_members, count), dtype=np.int32)
