"""Try or test the project with nothing but Python 3.11 or later. It sets up `.venv` by itself.

python3 run.py demo     writes pump.csv, and runs `polyra rule` on it
python3 run.py test     runs the tests; further arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("POLYRA_VENV", ROOT / ".venv"))
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")


def install(extras):
    """Install the project, unless this version of pyproject.toml is installed already."""
    stamp, wanted = HOME / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {HOME}. This happens once.", file=sys.stderr)
    if not PROGRAMS.exists():
        venv.create(HOME, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--editable"]
    subprocess.run([*pip, f".{extras}"], cwd=ROOT, check=True)
    stamp.write_bytes(wanted)


def demo(options):
    install("")
    table = ROOT / "pump.csv"
    if not table.exists():
        table.write_bytes(subprocess.check_output([PROGRAMS / "polyra", "example"]))
    return subprocess.call([PROGRAMS / "polyra", "rule", table, *options])


def test(options):
    install("[test]")
    return subprocess.call([PROGRAMS / "python", "-m", "pytest", "-n", "2", *options], cwd=ROOT)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("This needs Python 3.11 or later.")
    command = {"demo": demo, "test": test}.get("".join(sys.argv[1:2]))
    sys.exit(command(sys.argv[2:]) if command else __doc__)
