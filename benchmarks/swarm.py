"""Fitting, membership and abstraction, beside polyra 0.1."""

import argparse
import subprocess
import sys

import numpy as np
import shapes
from polyra import Polyra
from timing import header, once, ratio_row, seconds

from polyra_logic import fit_swarm

MEMBERS = 2000


def peer_fit(rows):
    peer = Polyra()
    peer.learn(rows, MEMBERS, False)
    return peer


def compare_fit(label, rows):
    taken, peer = once(lambda: peer_fit(rows))
    ratio_row(f"fit {label}", taken, seconds(lambda: fit_swarm(rows, n_members=MEMBERS)))
    return peer, fit_swarm(rows, n_members=MEMBERS)


def compare_contains(label, peer, swarm, rows):
    theirs = seconds(lambda: peer.predict(rows), repeats=3, warm=False)
    ratio_row(f"`contains`, {label}", theirs, seconds(lambda: swarm.contains(rows), repeats=15))


def import_time(module):
    return seconds(lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the peer's abstraction")
    quick, rng = parser.parse_args().quick, np.random.default_rng(0)
    np.random.seed(0)  # noqa: NPY002 (the peer draws from the global generator)
    header("Work", "polyra 0.1", "polyra-logic", "Ratio")
    diamond = shapes.DIAMOND.draw(10_000, rng)
    peer, swarm = compare_fit("10,000 x 2", diamond)
    compare_fit("100,000 x 2", shapes.DIAMOND.draw(100_000, rng))
    wide = compare_fit("5,000 x 30", rng.normal(size=(5000, 30)))
    compare_contains("100,000 x 2", peer, swarm, rng.uniform(0.25, 0.75, (100_000, 2)))
    compare_contains("5,000 x 30", *wide, rng.normal(size=(5000, 30)))
    compare_contains("one row", peer, swarm, diamond[:1])
    if not quick:
        background = rng.random((10_000, 2))
        taken, _ = once(
            lambda: (
                peer.model.simplify()
                .go_cnf()
                .simplify()
                .sample_abstraction(diamond, background, 0.05)
            )
        )
        ratio_row("abstract the diamond", taken, seconds(swarm.abstract))
    print(f"\nImport takes {import_time('polyra_logic') / import_time('numpy'):.2f}x numpy's time.")


if __name__ == "__main__":
    main()
