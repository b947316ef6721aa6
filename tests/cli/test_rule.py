import pytest
from click.testing import CliRunner

from polyra_logic import parse
from polyra_logic.cli.example import pump_table
from polyra_logic.cli.main import main

CLEAN = pump_table(400)
LINES = CLEAN.splitlines()


@pytest.fixture
def rule(tmp_path):
    def run(content, *options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["rule", str(path), *options], catch_exceptions=False)

    return run


def with_line(number, text):
    return "\n".join([*LINES[: number - 1], text, *LINES[number:]])


def test_the_example_gives_its_two_modes(rule):
    table = CliRunner().invoke(main, ["example"]).stdout
    region = parse(rule(table).stdout)
    assert len(region.polytopes()) == 2
    assert region.contains([list(map(float, line.split(","))) for line in table.split()[1:]]).all()
    assert r"\mathrm{flow}" in rule(table, "--format", "latex").stdout
    assert parse(rule(table, "--columns", "Head").stdout).variables == ("head",)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + ",\n",
        CLEAN.replace("\n", ",\n"),
        "Pump log\n" + CLEAN,
        "Pump log,\nExported,2020-01-01\n,\n" + CLEAN,
        "\n".join(f'"{line}"'.replace(",", '","').replace(".", ",") for line in LINES),
        "\n".join(f"{k - 1 if k else ''},{line}" for k, line in enumerate(LINES)),
    ],
    ids=range(12),
)
def test_a_file_as_people_save_it_gives_the_same_rule(rule, content):
    assert rule(content).stdout == rule(CLEAN).stdout != ""


@pytest.mark.parametrize("cell", ["", "NaN"])
def test_a_row_with_an_empty_cell_is_kept(rule, cell):
    result = rule(with_line(7, f"{cell},12.5"))
    assert "It holds 400 of 400 rows" in result.stderr


def test_columns_that_are_left_out_are_named(rule):
    result = rule(
        "\n".join(f"{line},{f'run {k}' if k else 'note'}" for k, line in enumerate(LINES))
    )
    assert "'note' (text)" in result.stderr
    assert result.stdout == rule(CLEAN).stdout


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_line(7, "12.5,high"), [], "row 7, column 'head' holds 'high'"),
        (with_line(2, "12.5,high"), [], "row 2, column 'head' holds 'high'"),
        (with_line(300, "1,2,3"), [], "row 300 has 3 cells"),
        (with_line(2, "l/s,m"), [], "both row 1 and row 2"),
        ("\n".join(LINES[1:]), [], "--header-row 0"),
        ("a;b\n1.234;2\n3.456;4\n", [], "--decimal"),
        ("a,a\n1,2\n", [], "two columns are called 'a'"),
        ("a,b\n", [], "no rows"),
        ("", [], "empty"),
        ('a,b\n"1,2\n3,4\n', [], "table.csv"),
        (CLEAN.replace("head", "Höhe").encode("cp1252"), [], "--encoding"),
        (CLEAN, ["--columns", "speed"], "no column 'speed'"),
        (CLEAN, ["--max-halfspaces", "2"], "too few"),
    ],
    ids=range(13),
)
def test_a_mistake_gets_one_clear_line(rule, content, options, message):
    result = rule(content, *options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_options_settle_what_is_ambiguous(rule):
    expected = rule(CLEAN).stdout
    assert rule(CLEAN.encode("utf-16"), "--encoding", "utf-16").stdout == expected
    assert rule(CLEAN.replace(",", " "), "--separator", " ").stdout == expected
    unnamed = rule("\n".join(LINES[1:]), "--header-row", "0").stdout
    assert parse(unnamed).variables == ("x0", "x1")
    dropped = rule(CLEAN + "3,n/a\n", "--drop-incomplete")
    assert dropped.stdout == expected
    assert "(402)" in dropped.stderr


def test_a_missing_file():
    result = CliRunner().invoke(main, ["rule", "absent.csv"])
    assert result.stderr == "Error: absent.csv: No such file or directory\n"
