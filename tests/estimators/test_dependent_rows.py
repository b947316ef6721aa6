"""Estimators on repeated rows, logs, constant columns and frames with numbers for labels."""

import numpy as np
import pandas as pd
import pytest
from dependent_rows import log, repeated

from polyra_logic.estimators import (
    HullClassifier,
    SwarmClassifier,
    SwarmOutlierDetector,
    SwarmRegressor,
)

SCORINGS = ["graded", "fraction"]


def detector(**options):
    return SwarmOutlierDetector(n_trees=48, n_members=200, **options)


def alarms(model, rows):
    return np.mean(model.predict(rows) == -1)


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_copies_leave_the_detector_as_for_the_rows_once(noise, scoring, rng):
    rows, fresh = rng.normal(size=(2, 1000, 3))
    once, twice = (detector(scoring=scoring).fit(X) for X in (rows, repeated(rng, rows, 2, noise)))
    assert np.array_equal(once.predict(fresh), twice.predict(fresh))
    assert alarms(twice, fresh) == pytest.approx(0.05, abs=0.03)


def test_an_outlier_is_not_hidden_by_its_copy(rng):
    rows = repeated(rng, np.vstack([[4, -4, 4], rng.normal(size=(999, 3))]), 2, 1e-3)
    flagged = detector().fit_predict(rows) == -1
    assert flagged[[0, 1000]].all()
    assert flagged.mean() == pytest.approx(0.05, abs=0.01)


def test_rows_that_recur_by_chance_raise_no_alarms(rng):
    rows, fresh = rng.poisson(2, (2, 2000, 3))
    model = detector().fit(rows)
    assert alarms(model, fresh) < 0.07
    assert model.predict([[2, 2, 14]]) == -1


@pytest.mark.parametrize("scoring", SCORINGS)
def test_a_detector_from_a_log_raises_few_alarms(scoring, rng):
    models = [detector(scoring=scoring).fit(log(rng)) for _ in range(10)]
    assert 0.01 < np.mean([alarms(model, rng.normal(size=(500, 3))) for model in models]) < 0.15


def test_copies_leave_the_classifier_and_the_regressor_as_for_the_rows_once(rng):
    rows, fresh = rng.normal(size=(2, 600, 3))
    both = rows, repeated(rng, rows, 3)
    once, again = (SwarmClassifier(n_trees=16, n_members=200).fit(X, X[:, 0] > 0) for X in both)
    assert once.regions_ == again.regions_
    assert np.array_equal(once.predict(fresh), again.predict(fresh))
    once, again = (SwarmRegressor(n_members=200).fit(X[:, :2], X.sum(axis=1)) for X in both)
    assert once.region_ == again.region_
    assert np.array_equal(once.predict(fresh[:, :2]), again.predict(fresh[:, :2]))


def test_ranges_from_a_log_hold_fresh_outputs(rng):
    held = []
    for _ in range(6):
        rows, fresh = log(rng), rng.normal(size=(300, 3))
        model = SwarmRegressor(n_members=200).fit(rows[:, :2], rows[:, 2])
        low, high = model.predict_interval(fresh[:, :2]).T
        held.append((low <= fresh[:, 2]) & (fresh[:, 2] <= high))
    assert np.mean(held) > 0.88


@pytest.mark.parametrize(("scoring", "least"), [("graded", 49), ("conditional", 196)])
def test_a_rate_that_the_rows_cannot_vouch_for_is_refused(scoring, least, rng):
    rows, model = rng.normal(size=(least, 3)), detector(scoring=scoring, false_alarm_rate=0.02)
    assert np.isfinite(model.fit(rows).offset_)
    with pytest.raises(ValueError, match=f"false_alarm_rate=0.02 needs at least {least} rows"):
        model.fit(repeated(rng, rows[1:]))
    assert np.isfinite(detector(scoring=scoring).fit(rows[:8]).offset_)


@pytest.mark.parametrize("scoring", [*SCORINGS, "conditional"])
def test_a_change_in_a_constant_column_is_an_outlier(scoring, rng):
    rows = np.column_stack([rng.normal(size=(500, 3)), np.tile([2024, 0, 0.3], (500, 1))])
    model = detector(scoring=scoring).fit(rows)
    changed = [[0, 0, 0, 2025, 0, 0.3], [0, 0, 0, 2024, 0.001, 0.3]]
    assert model.predict([*changed, [0, 0, 0, 2024, 0, 0.1 + 0.2]]).tolist() == [-1, -1, 1]
    assert model.contributions(changed).argmax(axis=1).tolist() == [3, 4]


def test_changes_that_are_common_in_a_sparse_table_are_no_alarms(rng):
    rows, fresh = rng.random((2, 300, 400)) < 1 / 400
    rows, fresh = (np.column_stack([X, rng.normal(size=300)]) for X in (rows, fresh))
    assert fresh[:, ~rows.any(axis=0)].any(axis=1).mean() > 0.25
    assert alarms(detector().fit(rows), fresh) < 0.12


MODELS = [
    detector(),
    SwarmClassifier(n_trees=16, n_members=200),
    SwarmRegressor(n_members=200),
    HullClassifier(max_halfspaces=4),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_frame_with_numbers_for_labels_is_read_by_label(model, rng):
    frame = pd.DataFrame(rng.random((300, 2)) * [1, 100], columns=[1, 0])
    y = frame[1] > 0.5
    answers = model.fit(frame, y.to_numpy()).predict(frame)
    region = model.regions_[True] if hasattr(model, "regions_") else model.region_
    assert region.variables[:2] == ("x1", "x0")
    assert region.contains(frame.assign(y=1.0)[y]).mean() > 0.99
    assert np.array_equal(model.predict(frame[[0, 1]]), answers)
    assert np.array_equal(model.predict(frame.to_numpy()), answers)
    with pytest.raises(
        ValueError, match="X has the columns 'x1', 'x2', but the fit had 'x1', 'x0'"
    ):
        model.predict(frame.set_axis([1, 2], axis=1))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_names_and_order_of_columns_change_no_answer(model, rng):
    rows, fresh = rng.normal(size=(2, 300, 3))
    y, answers = (rows**2).sum(axis=1) < 2, []
    for names, order in ((["a", "b", "c"], [0, 1, 2]), (["zz", "y", "a"], [1, 2, 0])):
        model.fit(pd.DataFrame(rows[:, order], columns=names), y)
        answers.append(model.predict(pd.DataFrame(fresh[:, order], columns=names)))
    assert np.allclose(*answers)
