"""Appendix F: trimming and widening together smooth the tails of a Gaussian."""

import numpy as np
from gallery import panels, save, size

from polyra_logic import fit_swarm

rows, fresh = np.random.default_rng(0).normal(size=(2, size(10_000), 2))
paper = {"n_members": 1000, "min_points": 1}
swarms = {
    "the paper's defaults": fit_swarm(rows, extend=0, **paper),
    "quantile=0.025, extend=0.2": fit_swarm(rows, quantile=0.025, extend=0.2, **paper),
    "quantile=0.025, coverage=0.98": fit_swarm(rows, quantile=0.025, coverage=0.98),
}
for ax, (title, swarm) in zip(panels(3), swarms.items(), strict=True):
    caption = f"{title}\n{swarm.contains(fresh).mean():.1%} of fresh rows inside"
    swarm.plot(ax).set_title(caption, fontsize=10)
    print(caption.replace("\n", ": "))
save("linearisation")
