"""Appendix P: solve Kepler's equation by slicing the shape of its residual at zero."""

import numpy as np
from gallery import panels, save, size

from polyra_logic import fit_swarm

M, E = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, size(100_000)))
# With its sign, the residual is a smooth surface that passes through zero.
swarm = fit_swarm(
    {"M": M, "E": E, "L": M - (E - np.sin(E))}, n_members=size(20_000), n_conditions=4
)
solutions = swarm.slice({"L": 0})
exact = np.linspace(0.1, 2 * np.pi - 0.1, 200)
curve = {"M": exact - np.sin(exact), "E": exact}
print(f"{solutions.contains(curve).mean():.1%} of the true solutions lie inside")
print("E at M = 2 (2.554):", solutions.slice({"M": 2}).intervals().round(3).tolist())
solutions.plot(panels(1, width=4.5, height=4)[0], {k: v[::10] for k, v in curve.items()})
save("kepler")
