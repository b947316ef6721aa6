import numpy as np
import pytest

from polyra_geom.core.decimals import rounded_normal, significant
from polyra_geom.points.standardising import Standardiser, robustly_standardised, standardised


def test_empty_cells_are_left_out():
    rows = np.random.default_rng(0).normal(size=(50, 3)) * [1, 1e3, 1e-3] + 7
    rows[::4, 1] = np.nan
    found = Standardiser(rows)
    assert found.middle == pytest.approx(np.nanmean(rows, axis=0))
    assert found.scale == pytest.approx(np.nanstd(rows, axis=0))


def test_columns_that_do_not_vary_share_one_rule():
    found = Standardiser(np.array([[0.1 + 0.2, -5, 0, np.nan], [0.3, -5, 0, np.nan]]))
    assert not found.varying.any()
    assert found.scale.tolist() == [0.3, 5, 1, 1]


@pytest.mark.parametrize("standardise", [standardised, robustly_standardised])
@pytest.mark.parametrize("unit", [1e-200, 3.7, 1e200])
def test_units_do_not_matter(standardise, unit):
    rows = np.column_stack([np.arange(30.0) ** 2, np.full(30, 0.1), np.arange(30) == 0])
    assert standardise(rows * unit) == pytest.approx(standardise(rows))


@pytest.mark.parametrize("power", [0, 5, 22, 23, 40])
def test_rounding_gives_the_float_that_the_short_text_names(power):
    assert significant(np.array([1.2345 * 10.0**power]), 2) == float(f"1.2e{power}")
    normal, width = np.array([1, 1.2345 * 10.0**-power]), np.array([1, 10.0**power])
    assert rounded_normal(normal, width, 0.1, 0).tolist() == [1, float(f"1.2e-{power}")]
