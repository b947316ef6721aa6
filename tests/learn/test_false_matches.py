"""Tables that only look as if they held copies, or as if they were long-lived logs."""

import numpy as np
import pytest
from dependent_rows import log

from polyra_logic import fit_swarm
from polyra_logic.learn.relatives import find_relatives


def catalogue(rng, n=1000):
    """Columns of few values beside long-tailed ones, with many empty cells."""
    mass = np.where(rng.random(n) < 0.5, np.nan, rng.lognormal(0, 2, n))
    return np.column_stack(
        [rng.integers(3, size=n), rng.integers(8, size=n), rng.lognormal(0, 3, n), mass]
    )


def price_list(rng, n=10_000):
    """Sorted by price. Sizes follow it, and neighbours are alike for a few rows besides."""
    price = np.sort(rng.lognormal(size=n))
    return np.column_stack([price, np.log(price)[:, None] + 0.2 * log(rng, n, 2, 0.7)])


@pytest.mark.parametrize("seed", range(10))
def test_long_tails_and_shared_levels_make_no_copies(seed):
    assert find_relatives(catalogue(np.random.default_rng(seed))).n_distinct == 1000


def test_copies_with_noise_in_the_measured_columns_are_found(rng):
    rows = catalogue(rng)
    copies = rows + [0, 0, 1e-5, 1e-5] * rng.normal(size=rows.shape)
    relatives = find_relatives(np.vstack([rows, copies]))
    assert np.mean(relatives.original[1000:] == relatives.original[:1000]) > 0.95
    assert relatives.n_distinct > 900


def test_a_trend_in_the_sort_key_is_no_memory(rng):
    assert find_relatives(price_list(rng)).n_blocks > 200


def test_a_sorted_table_is_about_as_tight_as_a_shuffled_one(rng):
    rows = price_list(rng, 4000)
    probes = rows + [0, 0.5, 0.5] * rng.normal(size=rows.shape)
    in_order, shuffled = (
        fit_swarm(table, n_members=200).contains(probes).mean()
        for table in (rows, rng.permutation(rows))
    )
    assert in_order < shuffled + 0.1


def test_a_clock_does_not_hide_the_memory_of_a_log(rng):
    assert find_relatives(np.column_stack([np.arange(5000), log(rng, 5000)])).n_blocks < 20
