"""Real solvers that read model files. Each gives the optimum, and the values by name."""

import re
import shutil
import subprocess

import numpy as np
import pytest


def highs(path):
    import highspy

    model = highspy.Highs()
    model.silent()
    model.setOptionValue("mip_rel_gap", 0)
    assert model.readModel(str(path)) != highspy.HighsStatus.kError
    model.run()
    if model.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    values = zip(model.getLp().col_names_, model.getSolution().col_value, strict=True)
    return model.getObjectiveValue(), dict(values)


def scip(path):
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    if model.getStatus() != "optimal":
        return None
    return model.getObjVal(), {v.name: model.getVal(v) for v in model.getVars()}


def gurobi(path):
    import gurobipy

    model = gurobipy.read(str(path), gurobipy.Env(params={"OutputFlag": 0, "MIPGap": 0}))
    model.optimize()
    if model.Status != gurobipy.GRB.OPTIMAL:
        return None
    return model.ObjVal, {v.VarName: v.X for v in model.getVars()}


def cbc(path):
    import pulp

    program = shutil.which("cbc") or pulp.PULP_CBC_CMD.pulp_cbc_path
    text, digits = path.with_suffix(".text"), path.with_suffix(".digits")
    steps = ["solve", "printingOptions", "all", "solution", text, "saveSolution", digits]
    log = subprocess.check_output([program, path, *steps], text=True, stdin=subprocess.DEVNULL)
    assert not re.search(r"###|[1-9]\d* errors|Bad image", log), log
    status, *lines = text.read_text().splitlines()
    if not status.startswith("Optimal"):
        return None
    # The text has the names, but only eight digits.
    (rows, columns), numbers = np.fromfile(digits, np.int32, 2), np.fromfile(digits, offset=8)
    names = [line.split()[-3] for line in lines[rows:]]
    return numbers[0], dict(zip(names, numbers[1 + 2 * rows :][:columns], strict=True))


def glpsol(path):
    plain, problem = path.with_suffix(".plain"), path.with_suffix(".glp")
    kind = "--lp" if path.suffix == ".lp" else "--freemps"
    subprocess.check_output(["glpsol", kind, path, "--write", plain, "--wglp", problem])
    names = re.findall(r"^n j \d+ (\S+)", problem.read_text(), re.MULTILINE)
    lines = [line.split() for line in plain.read_text().splitlines()]
    (summary,) = (line for line in lines if line[0] == "s")
    if summary[4:-1] not in (["o"], ["f", "f"]):
        return None
    values = [float(line[2 if summary[1] == "mip" else 3]) for line in lines if line[0] == "j"]
    return float(summary[-1]), dict(zip(names, values, strict=True))


needs_glpk = pytest.mark.skipif(not shutil.which("glpsol"), reason="GLPK is not installed")
READERS = [highs, scip, cbc, gurobi, pytest.param(glpsol, marks=needs_glpk)]
every_reader = pytest.mark.parametrize("read", READERS)
every_format = pytest.mark.parametrize("ending", [".lp", ".mps"])
