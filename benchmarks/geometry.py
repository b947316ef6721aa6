"""The geometry engine beside polytope, z3, polyra 0.1 and hopsy."""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import arviz
import hopsy
import numpy as np
import polytope as peer_polytope
import shapes
import z3
from polyra import Polyra
from timing import header, once, ratio_row, row, seconds

from polyra_logic import Swarm, box, fit_swarm, polytope

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from oracles import to_z3

sys.path.pop()  # or hopsy's workers would take the folder `mip` for the package of that name

Z3_SECONDS = 60


def compare_reduce(count, d, rng):
    A = rng.normal(size=(count, d))
    A, b = A / np.linalg.norm(A, axis=1, keepdims=True), rng.uniform(1, 1.5, count)
    taken, theirs = once(lambda: peer_polytope.reduce(peer_polytope.Polytope(A, b)))
    assert len(polytope(A, b).reduce().children) == len(theirs.b)
    ours = seconds(lambda: polytope(A, b).reduce())
    ratio_row(f"`reduce`, {count:,} rows in {d}-D (polytope)", taken, ours)


def compare_emptiness(label, swarm, window):
    # Without its training rows, which would be ready witnesses.
    swarm, solver = Swarm(swarm.directions, swarm.conditions, swarm.consequents), z3.Solver()
    solver.set(timeout=1000 * Z3_SECONDS)
    solver.add(to_z3(swarm & window))
    taken, answer = once(solver.check)
    assert answer == z3.unknown or (answer == z3.unsat) == bool((swarm & window).is_empty())
    ours = seconds(lambda: (swarm & window).is_empty())
    ratio_row(f"1,000 members in a box, {label} (z3)", taken, ours, at_least=answer == z3.unknown)


def compare_lines(rows):
    peer, swarm = Polyra().learn(rows, 2000, False), fit_swarm(rows, n_members=2000)
    taken, _ = once(lambda: peer.slice(0, 0.5).simplify().rangefinder())
    ours = seconds(lambda: swarm.slice({"x0": 0.5}).intervals())
    ratio_row("`slice(...).intervals()`, 2,000 members (polyra 0.1)", taken, ours)
    peer, swarm = Polyra().learn(rows, 100, False), fit_swarm(rows, n_members=100)
    taken, points = once(lambda: list(peer.hit_and_run(rows[0], steps=20, do_tqdm=False)))
    ours = seconds(lambda: swarm.sample(10_000))
    ratio_row(
        "10,000 samples, 100 members (polyra 0.1, from 20)", taken / len(points) * 10_000, ours
    )


def effective(chains):
    """The least effective sample size over the coordinates."""
    return float(arviz.ess(arviz.convert_to_dataset(chains)).to_array().min())


def compare_sampling(d, n, rng):
    A = rng.normal(size=(4 * d, d))
    A, b = np.vstack([A, np.eye(d), -np.eye(d)]), np.append(np.linalg.norm(A, axis=1), [3] * 2 * d)
    A = A * np.geomspace(1, 30, d)
    problem = hopsy.round(hopsy.Problem(A, b))  # not timed, though our own rounding is
    best = 0
    proposals = hopsy.UniformCoordinateHitAndRunProposal, hopsy.UniformHitAndRunProposal
    for proposal, processes in product(proposals, (1, 2)):
        start = hopsy.compute_chebyshev_center(problem)
        chains = [hopsy.MarkovChain(problem, proposal, start) for _ in range(2)]
        seeds = [hopsy.RandomNumberGenerator(seed) for seed in range(2)]
        taken, (_, points) = once(
            partial(hopsy.sample, chains, seeds, n // 2, d * d // 6, n_procs=processes)
        )
        best = max(best, effective(points) / taken)
    region = polytope(A, b)
    region.sample(10)
    taken, points = once(lambda: region.sample(n, 0))
    # Successive points come from different chains, 128 in all.
    ours = effective(points.reshape(-1, 128, d).transpose(1, 0, 2)) / taken
    row(f"{d}-D, {len(b)} rows", f"{best:,.0f}", f"{ours:,.0f}", f"{ours / best:.1f}x")


def main():
    rng = np.random.default_rng(0)
    np.random.seed(0)  # noqa: NPY002 (polyra draws from the global generator)
    header("Work (peer)", "Peer", "polyra-logic", "Ratio")
    compare_reduce(200, 3, rng)
    compare_reduce(1000, 6, rng)
    ring = shapes.RING.draw(10_000, rng)
    swarm = fit_swarm(ring, n_members=1000)
    compare_emptiness("empty", swarm, box([0.36, 0.36], [0.64, 0.64]))
    compare_emptiness("not empty", swarm, box([0.3, 0.3], [0.7, 0.7]))
    compare_lines(ring)
    header("Effective samples a second", "hopsy", "polyra-logic", "Ratio")
    compare_sampling(10, 128 * 1600, rng)
    compare_sampling(50, 128 * 160, rng)


if __name__ == "__main__":
    main()
