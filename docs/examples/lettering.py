"""Appendix Y: a swarm that is precise enough to be read."""

import numpy as np
from gallery import iou, panels, save, size, uniform
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from polyra_logic import fit_swarm

WORD = TextPath((0, 0), "Polyra", size=1, prop=FontProperties(weight="bold"))
OUTLINES = [Path(outline) for outline in WORD.to_polygons()]


def ink(x, y):
    points = np.column_stack([3.7 * x, 1.1 * y - 0.27])
    return np.sum([outline.contains_points(points) for outline in OUTLINES], axis=0) % 2 == 1


rng = np.random.default_rng(0)
swarm = fit_swarm(uniform(ink, size(59_240), rng), n_members=size(100_000), n_conditions=5)
print(f"IoU {iou(swarm, ink, rng):.3f}")
swarm.plot(panels(1, width=9, height=3)[0])
save("lettering")
