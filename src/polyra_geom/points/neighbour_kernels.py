"""The nearest points to each target, by trying them all. Points come as columns."""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints, Singles
from polyra_geom.core.jit import kernel
from polyra_geom.core.primitives import TILE, project


@kernel
def find_nearest(
    points: Singles, halves: Singles, targets: Singles, scores: Floats, found: Ints
) -> None:
    """Keep, best first, the points with the least `halves - target @ point` for each target."""
    along, last = np.empty(TILE, np.float32), found.shape[1] - 1
    for start in range(0, len(halves), TILE):
        count, half = min(TILE, len(halves) - start), halves[start:]
        for t in range(len(targets)):
            project(points, start, count, targets[t], along)
            score, best, worst, better = scores[t], found[t], np.float32(scores[t, last]), False
            for i in range(count):
                better |= half[i] - along[i] < worst
            for i in range(count * better):
                here, place = half[i] - along[i], last
                if here < score[last]:
                    while place and here < score[place - 1]:
                        score[place], best[place] = score[place - 1], best[place - 1]
                        place -= 1
                    score[place], best[place] = here, start + i
