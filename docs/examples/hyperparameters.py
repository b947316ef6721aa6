"""Appendix E: one hyperparameter at a time, on a smiley."""

import numpy as np
from gallery import iou, panels, save, size, uniform

from polyra_logic import fit_swarm


def smiley(x, y):
    radius, eye = np.hypot(x - 0.5, y - 0.5), np.hypot(abs(x - 0.5) - 0.16, y - 0.64)
    return (radius < 0.45) & (eye > 0.08) & ~((radius > 0.2) & (radius < 0.33) & (y < 0.42))


rng = np.random.default_rng(0)
rows = uniform(smiley, size(10_000), rng)
paper = {"n_members": 1000, "min_points": 1, "extend": 0}
changes = [
    {},
    {"n_conditions": 1},
    {"n_conditions": 5},
    {"n_consequents": 16},
    {"extend": 0.1},
    {"min_points": size(3000)},
    {"quantile": 0.002},
    {"subsample": 0.5},
    {"n_members": size(20_000)},
]
swarms = {
    ", ".join(f"{k}={v}" for k, v in change.items()) or "the paper's defaults": fit_swarm(
        rows, **paper | change
    )
    for change in changes
}
swarms["1,000 rows"] = fit_swarm(rows[:1000], **paper)
swarms["our defaults"] = fit_swarm(rows)
swarms["ours, 20,000 members of 4 conditions"] = fit_swarm(
    rows, n_members=size(20_000), n_conditions=4
)
for ax, (title, swarm) in zip(panels(4, 3), swarms.items(), strict=True):
    swarm.plot(ax).set_title(caption := f"{title}\nIoU {iou(swarm, smiley, rng):.3f}", fontsize=10)
    print(caption.replace("\n", ": "))
save("hyperparameters")
