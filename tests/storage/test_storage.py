import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from oracles import random_region

from polyra_logic import (
    FALSE,
    TRUE,
    And,
    Halfspace,
    Not,
    box,
    convex_hull,
    fit_swarm,
    load,
    variables,
)

x, y = variables("x y")
SIGNALLING_NAN = bytes.fromhex("010000000000f07f")
VERSION_1 = Path(__file__).with_name("version1.polyra")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "region.polyra"


def test_every_kind_of_node_comes_back_exactly(path, small_swarm, rng):
    hull = convex_hull({"x": rng.random(9), "y": rng.random(9)})
    deep = x <= 0
    for level in range(5000):
        deep = Not(deep) | (y <= level)
    odd = Halfspace([0.1, 5e-324], 1 / 3, strict=True, names=["\ud800\n", "a b"])
    for region in (
        TRUE,
        FALSE,
        And(),
        y < 1,
        odd,
        deep,
        random_region(1),
        small_swarm,
        ~hull & small_swarm,
        hull.slice({"x": 0.5}),
    ):
        region.save(path)
        assert load(path) == region
    (y < 1).save(path)
    assert load(path).contains([[5, 0]])


def test_rows_are_saved_only_when_asked_for(path, ring_swarm, ring_rows):
    ring_swarm.save(path)
    assert load(path).rows is None
    assert ring_rows[7].tobytes() not in path.read_bytes()
    ring_swarm.save(path, rows=True)
    assert np.array_equal(load(path).rows, ring_rows)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_training_rows_are_inside_after_saving(path, scale, rng):
    rows = rng.random((500, 2)) * [scale, 1] + [0, 1e9]
    fit_swarm(rows, extend=0).save(path)
    assert load(path).contains(rows).all()


def test_a_failed_save_leaves_the_old_file(path, small_swarm, monkeypatch):
    (x <= 1).save(path)

    def fail(*args, **options):
        raise OSError("disk full")

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="disk full"):
        small_swarm.save(path)
    assert load(path) == (x <= 1)
    assert list(path.parent.iterdir()) == [path]


def test_a_version_1_file_opens():
    swarm, hull, rule, nothing = load(VERSION_1).children
    assert swarm.contains(swarm.rows).all()
    assert (len(swarm), swarm.rows.shape) == (8, (20, 2))
    assert hull == convex_hull({"x": [0, 1, 0], "y": [0, 0, 1]}).substitute({"x": x - 5})
    assert rule == Not(box([0, 0], [9, 9], "x y") & (x + y < 17))
    assert nothing is FALSE


def rewritten(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(VERSION_1) as source, zipfile.ZipFile(path, "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.write_bytes(VERSION_1.read_bytes()[:-40]), "truncated"),
        (lambda p: p.write_bytes(b""), "not a saved region"),
        (lambda p: p.write_text('{"a": 1}'), "not a saved region"),
        (lambda p: p.write_text('{"a":' * 100_000), "nested too deeply"),
        (lambda p: rewritten(p, lambda b: b.replace(b'"version": 1', b'"version": 3')), "newer"),
        (lambda p: rewritten(p, lambda b: b, zipfile.ZIP_DEFLATED), "compressed"),
        (
            lambda p: rewritten(p, lambda b: b.replace(b"(20, 2), }   ", b"(99999, 2), }")),
            "stated size",
        ),
        (lambda p: rewritten(p, lambda b: b.replace(b"<f8", b"|O8")), "cannot load"),
        (lambda p: rewritten(p, lambda b: b.replace(b"(20, 2), }", b"(20, 2, {(")), "damaged"),
        (lambda p: rewritten(p, lambda b: b.replace(b"'<f8'", b"'0,8'")), "cannot load"),
        (
            lambda p: rewritten(p, lambda b: b[:-8] + SIGNALLING_NAN if b"(20, 2)" in b else b),
            "NaN",
        ),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, damage, message):
    damage(path)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_an_oversized_file_is_refused_unread(path):
    with path.open("wb") as file:
        file.write(b"{")
        file.truncate(300 << 20)
    with pytest.raises(ValueError, match="limit of 256 MiB"):
        load(path)


def test_the_json_of_polyra_0_1(path):
    def plane(a, b):
        return {"type": "Halfspace", "A": a, "b": b}

    member = {
        "type": "ROR",
        "children": [
            {"type": "RNOT", "child": plane([1, 0], 0.5)},
            plane([0, 1], 0.2),
            {"type": "RFALSE"},
        ],
    }
    model = {
        "type": "RAND",
        "children": [member, plane([[1, 0], [0, 1]], [1, 2]), {"type": "RTRUE"}],
    }
    path.write_text(json.dumps({"Adim": 2, "dim": 2, "learned": True, "model": model}))
    points = [[0, 0], [0, 0.5], [0.6, 1.5], [1.5, 0]]
    assert load(path).contains(points).tolist() == [True, False, True, False]
