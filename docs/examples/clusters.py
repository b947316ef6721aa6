"""Appendix N: clusters as the connected parts of a rule, convex or not."""

import numpy as np
from gallery import panels, save, size, uniform
from sklearn.datasets import make_circles

from polyra_logic.estimators import SwarmClusterer


def rectangles(x, y):
    squares = (abs(abs(x - 0.5) - 0.2) <= 0.1) & (abs(y - 0.3) <= 0.1)
    return squares | ((abs(x - 0.5) <= 0.25) & (abs(y - 0.72) <= 0.08))


tables = [
    (uniform(rectangles, size(10_000), np.random.default_rng(0)), 0),
    (make_circles(size(1500), noise=0.05, factor=0.5, random_state=0)[0], 0.03),
]
for ax, (rows, strays) in zip(panels(2), tables, strict=True):
    model = SwarmClusterer(max_outside=strays).fit(rows)
    print([sum(map(len, rule.polytopes())) for rule in model.rules_], "halfspaces")
    for label, rule in enumerate(model.rules_):
        rule.plot(ax, rows[model.labels_ == label][:400], color=f"C{label}")
save("clusters")
