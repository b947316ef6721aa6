"""Written files, read back by real solvers."""

from functools import cache

import model_trials
import numpy as np
import pytest
from model_readers import cbc, every_format, every_reader

from polyra_logic import FALSE, TRUE, box, parse, variables

KEYWORDS = """bin binary binaries bound bounds constraints cuts e e1 E5x ee end ENDATA free gen
    general generals inf infinity info int integer integers lazy MARKER max maximize maximum
    min minimise name NaN nano obj OBJSENSE pwl pwlobj RANGES RHS ROWS COLUMNS s s1 S2 scenario semi
    semis sos st subject such that to user BV FR UP LO MI N L G and or norm abs
    aux0 aux_one aux_row0 aux_rhs"""
ODD_NAMES = [
    "a b",
    "a-b",
    "a_b",
    "A_B",
    "1x",
    ".5",
    "s.t.",
    "x[1]:",
    "Größe",
    "流量",
    "温度",
    "\\ x",
    "*",
    "$",
    "a\nEnd",
    "x" * 300,
    "x" * 301,
    "a<=b",
    "'MARKER'",
]


@pytest.fixture(scope="module")
def oddly_named():
    names = [*KEYWORDS.split(), *ODD_NAMES]
    tops = np.arange(len(names)) + 3.0
    return names, tops, (box(0 * tops, 1, names) | box(2, tops, names)).to_milp()


@cache
def formulated(seed):
    """A random rule and its program, made once for all readers."""
    trial = model_trials.draw_trial(seed)
    return trial, trial.case.region.to_milp(bounds=trial.bounds)


@every_reader
@every_format
def test_any_names_are_read_back(read, ending, tmp_path, oddly_named):
    names, tops, program = oddly_named
    written = program.write(path := tmp_path / f"model{ending}", -np.ones(len(names)))
    value, solution = read(path)
    assert value == pytest.approx(-tops.sum())
    assert [solution[written[name]] for name in names] == pytest.approx(tops)
    assert written["a_b"] == "a_b"


@every_reader
@every_format
def test_binaries_bounds_and_objectives_are_read_back(read, ending, tmp_path):
    path, (x, y) = tmp_path / f"model{ending}", variables("x y")
    either = parse("(0<=x<=1 or 5<=x<=9) and (-9<=y<=-5 or -1<=y<=0) and x+y>=3.5 and x-y>=7")
    for region, bounds, objective, expected in [
        (either, None, x + 0 * y, 6),
        (either, None, None, 0),
        (either, None, 2 * x + 100, 112),
        (parse("(x<=1 or x>=5) and 0<=y<=1 and x+y>=2.5"), {"x": (0, 9)}, x, 5),
        (x + y >= -30, {"x": (None, -2), "y": (-7, -3)}, x + 2 * y, -37),
        (x + y <= 30, {"x": (None, -2), "y": (4, 4)}, y - x, 6),
        (x <= 1e30, {"x": (1 / 3, None)}, 3 * x, 1),
        (TRUE, None, None, 0),
        (FALSE, None, None, None),
    ]:
        region.to_milp(bounds=bounds).write(path, objective)
        found = read(path)
        assert (found and found[0]) == pytest.approx(expected, abs=1e-6)


def outcome(read, path, seed):
    """How a random rule fares in a file, as `model_trials.outcome` tells it."""
    try:
        trial, program = formulated(seed)
        written = program.write(path, np.array(trial.cost, dtype=float))
    except ValueError as error:
        return model_trials.refusal(error)
    found = read(path)
    return trial.judge(found and [found[1][written[name]] for name in trial.case.names])


@every_reader
@every_format
def test_random_rules_are_read_back(read, ending, tmp_path):
    found = [outcome(read, tmp_path / f"model{ending}", seed) for seed in range(6)]
    assert set(found) <= {"right", "refused"}
    assert found.count("right") >= 4


@every_format
def test_a_full_disk_leaves_the_old_file(ending, tmp_path):
    resource = pytest.importorskip("resource")
    path, wide = tmp_path / f"model{ending}", box(0, np.ones(60)) | box(2, 3 * np.ones(60))
    path.write_text("good")
    program, before = wide.to_milp(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            program.write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["good"]


@every_reader
@pytest.mark.parametrize(
    ("origin", "unit", "far"), [(1.7e9, 1, 9), (0, 1e-6, 9), (0, 1e9, 9), (0, 1, 1e18)]
)
def test_badly_scaled_variables_are_read_back(read, origin, unit, far, tmp_path):
    (x,) = variables("x")
    rule = parse("0<=y<=4 and (0<=x<=1 or 5<=x<=8) and x+y>=5.5 and x-y<=7")
    bounds = {"x": (origin - far * unit, origin + far * unit)}
    program = rule.substitute({"x": (x - origin) / unit}).to_milp(bounds=bounds)
    program.write(path := tmp_path / "model.lp", (x - origin) / unit)
    value, solution = read(path)
    assert (value, (solution["x"] - origin) / unit) == pytest.approx((5, 5), abs=1e-4)


def test_cbc_keeps_every_piece_of_a_union(tmp_path):
    rule = parse("x<=4.77 and (1.7*x<=-8.6 and 0.6*x>=-6.1 or x<=20)")
    rule.to_milp(bounds=(-13.5, 14.7)).write(path := tmp_path / "model.lp", [1])
    assert cbc(path)[0] == pytest.approx(-13.5)
