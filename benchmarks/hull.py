"""`fit_hull` beside the PCH authors' code, on an 80/20 split with 15 planes."""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import duration, header, row

from polyra_logic import fit_hull, polytope

PLANES = 15


def ph15(d, rng, n=40_000):
    """Uniform points; each of 15 random planes in turn cuts off 4% of those still inside."""
    X, inside = rng.uniform(-1, 1, (n, d)), np.ones(n, dtype=bool)
    for normal in rng.uniform(-1, 1, (PLANES, d)):
        inside &= X @ normal >= np.quantile(X[inside] @ normal, 0.04)
    return X, inside


def authors(X, y):
    from pch import PCH

    np.random.seed(1)  # noqa: NPY002 (it draws from the global generator)
    settings = {"shift_th": 0.03, "beta": 4.0, "learning_rate": 0.1, "weight_lr": 1e-4}
    model = PCH({"k_max": PLANES, "max_gd_ite": 100, "max_ite": 15, "silent": True, **settings})
    model.fit(X, np.where(y, 1.0, -1.0)[:, None])
    return polytope(-model.w, -model.b + 1e-12)


def compare(label, X, y, methods, rng):
    train = rng.permutation(len(y)) < 0.8 * len(y)
    baseline = None
    for name, fit in methods.items():
        start = time.process_time()
        region = fit(X[train], y[train])
        taken = time.process_time() - start
        inside = region.contains(X)
        baseline = taken if fit is authors else baseline
        shares = (inside == y)[train], (inside == y)[~train], inside[~train & y]
        ratio = f"{baseline / taken:.1f}x" if baseline else ""
        row(label, name, *(f"{share.mean():.2%}" for share in shares), duration(taken), ratio)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--authors", type=Path, help="a folder that holds their `pch` package")
    parser.add_argument("--spambase", type=Path, help="ADBench's 35_SpamBase.npz")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    methods = {"default": fit_hull, "pch": partial(fit_hull, method="pch")}
    rng = np.random.default_rng(options.seed)
    for fit in methods.values():
        fit(*ph15(2, rng, 200))
    if options.authors:
        sys.path.append(str(options.authors))
        methods = {"authors": authors, **methods}
    threadpool_limits(1)  # spinning threads would count against the authors' CPU time
    header("Data", "Method", "Training", "Test", "Unseen positives inside", "CPU", "Speed")
    for d in (2, 8, 100):
        compare(f"PH-15, d = {d}", *ph15(d, rng), methods, rng)
    if options.spambase:
        data = np.load(options.spambase)
        X, y = data["X"], data["y"] == 1
        for label, columns in (("raw", X), ("standardised", (X - X.mean(axis=0)) / X.std(axis=0))):
            compare(f"Spambase, {label}", columns, y, methods, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
