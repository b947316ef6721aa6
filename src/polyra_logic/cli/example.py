"""A made-up table to try things on."""

import numpy as np


def pump_table(n_rows: int = 2000) -> str:
    """CSV of a pump's operating points: a slow mode in a box, and a fast mode under a curve."""
    rng = np.random.default_rng(0)
    flow, head = rng.uniform([10, 10], [90, 60], (8 * n_rows, 2)).T
    slow = (flow <= 30) & (head <= 25)
    fast = (flow >= 45) & (head >= 25) & (flow + 2 * head <= 155)
    points = zip(flow[slow | fast][:n_rows], head[slow | fast][:n_rows], strict=True)
    return "flow,head\n" + "".join(f"{q:.2f},{h:.2f}\n" for q, h in points)
