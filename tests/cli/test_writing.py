import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from polyra_logic.cli.example import pump_table
from polyra_logic.cli.main import main

resource = pytest.importorskip("resource")

COMMAND = "from polyra_logic.cli.main import main; main()"
SQUARE = "0 <= flow <= 1 and 0 <= head <= 1"


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (40, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def python(*arguments, environment, **options):
    command = [sys.executable, "-B", "-c", *arguments]
    return subprocess.run(command, env=os.environ | environment, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        ["hull", "pump.csv", "--exact", "--save", "old.polyra"],
        ["export", SQUARE, "old.csv"],
        *(["plot", SQUARE, f"old.{ending}"] for ending in ("pdf", "png", "svg")),
    ],
    ids=lambda arguments: arguments[-1],
)
def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pump.csv").write_text(pump_table(20))
    assert CliRunner().invoke(main, arguments).exit_code == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    small_disk()
    try:
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1] == f"Error: {arguments[-1]}: File too large"
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "unbuffered"), [(["example"], "1"), (["export", SQUARE], "")]
)
def test_output_that_is_cut_short_is_an_error(tmp_path, arguments, unbuffered):
    with (tmp_path / "out.csv").open("wb") as file:
        environment = {"PYTHONUNBUFFERED": unbuffered}
        done = python(
            COMMAND, *arguments, environment=environment, stdout=file, preexec_fn=small_disk
        )
    assert (done.returncode, done.stderr) == (
        1,
        b"Error: cannot write the output: File too large\n",
    )


def test_redirected_output_is_utf8():
    environment = {"PYTHONIOENCODING": "cp1252"}
    done = python(COMMAND, "show", "Δp <= 1", environment=environment, stdout=subprocess.PIPE)
    assert done.stdout.decode() == "Δp <= 1\n"
