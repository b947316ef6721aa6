"""Section 4.5: uniform samples from a swarm with two islands, a crescent and a star."""

import numpy as np
from gallery import panels, save, size, uniform
from matplotlib.path import Path

from polyra_logic import fit_swarm

STAR = Path.unit_regular_star(5, 0.382)


def emblem(x, y):
    crescent = (np.hypot(x - 0.35, y - 0.5) < 0.33) & (np.hypot(x - 0.43, y - 0.5) > 0.265)
    return crescent | STAR.contains_points(np.column_stack([y - 0.5, 0.78 - x]) / 0.17)


rows = uniform(emblem, size(27_052), np.random.default_rng(0))
swarm = fit_swarm(rows, n_members=size(20_000), n_conditions=4)
points = swarm.sample(500, 0)
print(f"{emblem(*points.T).mean():.1%} of 500 samples lie in the emblem")
swarm.plot(panels(1, width=5.2, height=4)[0], points)
save("crescent")
