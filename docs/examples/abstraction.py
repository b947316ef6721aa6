"""Section 5: the diamond and Old Faithful, as swarms and as rules."""

import numpy as np
from gallery import iou, panels, save, size, uniform
from plotnine.data import faithful

from polyra_logic import fit_swarm


def diamond(x, y):
    return abs(x - 0.5) + abs(y - 0.5) <= 0.25


rng = np.random.default_rng(0)
axes = panels(4)
swarm = fit_swarm(uniform(diamond, size(10_000), rng), extend=0, min_points=1)
for ax, region in zip(axes[:2], (swarm, swarm.abstract()), strict=True):
    region.plot(ax).set_title(caption := f"IoU {iou(region, diamond, rng):.3f}")
    print(region, caption)
swarm = fit_swarm(faithful)
for ax, region in zip(axes[2:], (swarm, swarm.abstract()), strict=True):
    region.plot(ax, faithful)
    print(region)
save("abstraction")
