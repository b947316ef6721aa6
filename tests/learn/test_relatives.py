"""Which rows are left out together."""

import numpy as np
import pytest
from dependent_rows import log, repeated

from polyra_logic.learn.relatives import related_groups


def by_first_column(rows):
    return rows[np.argsort(rows[:, 0], kind="stable")]


def by_category(rng, count):
    category = np.sort(rng.integers(count, size=1000))
    rows = 3 * rng.normal(size=(count, 3))[category] + rng.normal(size=(1000, 3))
    return np.column_stack([rng.permutation(count)[category], rows])


def curve(rng, noise):
    x = 30 * np.sort(rng.random(1000))
    return np.column_stack([x, np.sin(x) + noise * rng.normal(size=1000)])


INDEPENDENT = {
    "normal": lambda rng: rng.normal(size=(1000, 3)),
    "one column": lambda rng: rng.normal(size=(1000, 1)),
    "wide": lambda rng: rng.normal(size=(100, 500)),
    "one row": lambda rng: np.ones((1, 2)),
    "all equal": lambda rng: np.ones((50, 2)),
    "sorted": lambda rng: by_first_column(rng.normal(size=(1000, 3))),
    "sorted and correlated": lambda rng: by_first_column(
        rng.normal(size=(1000, 1)) + 0.01 * rng.normal(size=(1000, 3))
    ),
    "a noisy curve": lambda rng: curve(rng, 0.05),
    "a curve": lambda rng: curve(rng, 0),
    "few categories": lambda rng: by_category(rng, 3),
    "many categories": lambda rng: by_category(rng, 100),
    "categories with no column": lambda rng: by_category(rng, 4)[:, 1:],
    "few levels": lambda rng: rng.integers(10, size=(1000, 3)),
    "few levels, sorted": lambda rng: sorted(rng.integers(10, size=(1000, 3)).tolist()),
    "a grid": lambda rng: np.indices((30, 30)).reshape(2, -1).T,
    "mostly zeros": lambda rng: rng.normal(size=(1000, 3)) * (rng.random((1000, 1)) < 0.4),
    "tight clusters": lambda rng: (
        rng.normal(size=(4, 3))[rng.integers(4, size=1000)] + 1e-3 * rng.normal(size=(1000, 3))
    ),
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_independent_rows_get_a_label_each(kind, rng):
    rows = np.array(INDEPENDENT[kind](rng), dtype=float)
    assert np.array_equal(related_groups(rows), np.arange(len(rows)))


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize(("times", "noise"), [(2, 0), (2, 1e-9), (2, 1e-3), (5, 1e-3)])
def test_copies_share_a_label_in_any_order_and_units(times, noise, width, rng):
    rows = repeated(rng, rng.normal(size=(300, width)), times, noise)
    assert np.array_equal(related_groups(rows), np.tile(np.arange(300), times))
    order = rng.permutation(len(rows))
    labels = related_groups(rows[order, ::-1] * np.geomspace(1e-3, 1e9, width) + 7)
    assert len(set(zip(labels, order % 300, strict=True))) == 300 == labels.max() + 1


def test_a_table_of_few_levels_twice_over_counts_once(rng):
    rows = repeated(rng, rng.integers(10, size=(1000, 3)).astype(float))
    labels = related_groups(rows)
    assert np.array_equal(labels[:1000], labels[1000:])
    assert labels.max() == 999


LOGS = {
    "plain": log,
    "noisy": lambda rng: log(rng) + 0.3 * rng.normal(size=(1000, 3)),
    "rounded": lambda rng: log(rng).round(2),
    "with a clock": lambda rng: np.column_stack([np.arange(1000), log(rng)]),
    "with gaps": lambda rng: np.where(rng.random((1000, 3)) < 0.1, np.nan, log(rng)),
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_falls_into_stretches(kind, rng):
    rows = LOGS[kind](rng)
    assert np.array_equal(related_groups(rows), np.arange(1000) // 200)
    assert np.array_equal(related_groups(np.vstack([rows, rows])), np.arange(2000) % 1000 // 200)


def test_a_log_that_forgets_sooner_has_shorter_stretches(rng):
    counts = [related_groups(log(rng, 5000, 3, memory)).max() for memory in (0.99, 0.9, 0.6)]
    assert counts[0] < counts[1] < counts[2] < 1000
