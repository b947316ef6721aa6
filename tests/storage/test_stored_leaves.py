import json
import pickle
import zipfile

import pytest

from polyra_logic import Leaf, load, parse
from polyra_logic.tree.one_of import one_of

RULE = parse('s in {"true", true, ""} and (t != "a\\u{a}\\u{d800}" or 0.1 n + m/3 - 1 is integer)')


@pytest.fixture
def path(tmp_path):
    return tmp_path / "region.polyra"


def index_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("region.json"))


@pytest.mark.parametrize("region", [RULE, ~RULE, one_of("s", False), parse("n is integer", "x n")])
def test_categories_and_whole_numbers_come_back_exactly(path, region):
    region.save(path)
    for copy in (load(path), pickle.loads(pickle.dumps(region))):
        assert copy == region
        assert copy.to_text() == region.to_text()


def test_a_file_has_the_oldest_version_that_can_hold_it(path):
    for text, version in (("x <= 1", 1), ("x is integer or x <= 1", 2), ("x = true", 2)):
        parse(text).save(path)
        assert index_of(path)["version"] == version


@pytest.mark.parametrize(
    ("kind", "damage", "message"),
    [
        ("OneOf", {"values": "abc"}, "list of texts"),
        ("OneOf", {"values": [1]}, "list of texts"),
        ("OneOf", {"type": "Ball"}, "unknown type 'Ball'"),
        ("Integer", {"a": [1]}, "for each name"),
        ("Integer", {"constant": float("nan")}, "finite"),
    ],
)
def test_a_damaged_leaf_gets_a_clear_error(path, kind, damage, message):
    RULE.save(path)
    index = index_of(path)
    next(node for node in index["nodes"] if node["type"] == kind).update(damage)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("region.json", json.dumps(index))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_files_and_printers_refuse_a_leaf_that_they_do_not_know(path):
    class Stranger(Leaf):
        holds = outer = split = split_outside = substituted = None

    region = parse("x <= 1") & ~Stranger("x")
    writers = region.to_text, region.to_latex, region.to_sympy, lambda: region.save(path)
    for write in (*writers, lambda: region.to_latex("matrix")):
        with pytest.raises(TypeError, match="Stranger cannot be"):
            write()
    assert not path.exists()
    assert "'x'" in repr(region)
