"""The manual's examples run, and print what it says."""

import os
import re
import runpy
import shlex
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner

from polyra_logic.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted(
    set((ROOT / "docs" / "examples").glob("*.py")) - {ROOT / "docs/examples/gallery.py"}
)
BLOCK = re.compile(r"```(python|sh)\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)

matplotlib.use("agg")


def run_commands(lines):
    for line in lines:
        command, _, target = line.partition(" > ")
        result = CliRunner().invoke(
            main, shlex.split(command, comments=True)[1:], catch_exceptions=False
        )
        assert result.exit_code == 0, result.stderr
        if target:
            Path(target).write_text(result.stdout)
        else:
            print(result.stdout, end="")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_commands(["polyra example > pump.csv"])
    names = {}
    for language, code, shown in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        else:
            lines = code.replace("python3 run.py demo", "polyra rule pump.csv").splitlines()
            run_commands(line for line in lines if line.startswith("polyra "))
        printed = capsys.readouterr().out
        assert not shown or printed == shown


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_gallery(script, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GALLERY_SMALL", "1")
    monkeypatch.setenv("GALLERY_FOLDER", str(tmp_path_factory.getbasetemp()))
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script))
    assert Path(os.environ["GALLERY_FOLDER"], f"{script.stem}.png").stat().st_size > 2000
    assert (ROOT / "docs" / "images" / f"{script.stem}.png").exists()
