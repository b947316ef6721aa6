"""Section 4.1: which partners suit you? Slice the shape of good matches at your own value."""

import numpy as np
from gallery import panels, save, size, uniform

from polyra_logic import fit_swarm


def good_match(you, partner):
    """Alike, or opposite."""
    return (abs(you - partner) < 0.08) | (abs(you + partner - 1) < 0.05)


you, partner = uniform(good_match, size(10_000), np.random.default_rng(0)).T
swarm = fit_swarm({"you": you, "partner": partner}, n_members=5000, n_conditions=3)
rule = swarm.abstract()
print("At you = 0.2:", rule.slice({"you": 0.2}).intervals().round(2).tolist())
ax = swarm.plot(panels(1, width=4.5, height=4)[0])
for low, high in rule.slice({"you": 0.2}).intervals():
    ax.plot([0.2, 0.2], [low, high], "C1", linewidth=4)
save("matching")
