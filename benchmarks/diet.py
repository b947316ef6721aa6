"""The World Food Programme's palatable diet (OptiCL; Maragno et al.) within trust regions."""

import argparse
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
from timing import duration, header, once, row

from polyra_logic import add_region_constr, box, convex_hull, fit_hull

# Each food group's columns, ideal grams and weight in the true palatability.
GROUPS = {
    "cereals": ([1, 11, 12, 14, 15, 22, 23], 400, 1),
    "pulses": ([0, 6, 10, 13], 65, 5.7),
    "oil": ([21], 27, 16.6),
    "blended": ([5, 16, 17, 18, 19, 24], 45, 4.4),
    "meat and dairy": ([2, 3, 4, 7, 8], 30, 6.6),
}


def group_sums(foods):
    return {name: sum(foods[k] for k in columns) for name, (columns, _, _) in GROUPS.items()}


def palatability(basket):
    sums = group_sums(basket)
    distance = np.linalg.norm([w * (100 * sums[name] - t) for name, (_, t, w) in GROUPS.items()])
    return 1 - (distance - 71.969) / (444.592 - 71.969)


def cheapest(sheets, costs, region, view, lazy):
    model = highspy.Highs()
    model.silent()
    foods = list(model.addVariables(len(costs)))
    nutrients, needs = sheets["nutr_val"], sheets["nutr_req"].iloc[0]
    for name, need in needs.items():
        model.addConstr(
            model.qsum(a * x for a, x in zip(nutrients[name], foods, strict=True)) >= need
        )
    for name, amount in (("Salt", 0.05), ("Sugar", 0.2)):
        model.addConstr(foods[nutrients.index.get_loc(name)] == amount)
    model.setObjective(model.qsum(c * x for c, x in zip(costs, foods, strict=True)))
    handle = add_region_constr(model, region, view(foods), lazy=lazy)
    assert handle.solve(model.run)
    return model.getObjectiveValue(), palatability(model.vals(foods)), handle


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds Syria_instance.xlsx and WFP_dataset.csv")
    folder = parser.parse_args().folder
    sheets = pd.read_excel(folder / "Syria_instance.xlsx", sheet_name=None, index_col=0)
    baskets = pd.read_csv(folder / "WFP_dataset.csv")
    liked = baskets.pop("label") >= 0.5
    good, costs = baskets[liked], sheets["FoodCost"].iloc[0].to_numpy(float)
    varied = costs * np.random.default_rng(0).uniform(0.2, 1.8, (50, len(costs)))
    sums = group_sums(good.to_numpy().T)
    regions = [
        ("bounding box", box(good.min(), good.max()), list, False),
        ("`fit_hull(X, y)`, 15 planes", fit_hull(baskets, liked), list, False),
        ("`convex_hull(X)`", convex_hull(good), list, False),
        ("the same, `lazy=True`", convex_hull(good), list, True),
        ("`convex_hull` of the five group sums", convex_hull(sums), group_sums, False),
        (
            "`fit_hull` of the group sums, 60 planes",
            fit_hull(sums, max_halfspaces=60),
            group_sums,
            False,
        ),
    ]
    header("Trust region", "Cost", "Palatability", "Safe of 50", "Rows", "Columns", "Time")
    for label, *settings in regions:
        taken, (cost, taste, handle) = once(lambda s=settings: cheapest(sheets, costs, *s))
        safe = sum(cheapest(sheets, other, *settings)[1] >= 0.5 - 1e-6 for other in varied)
        row(
            label,
            f"{cost:.1f}",
            f"{taste:.3f}",
            safe,
            handle.n_rows,
            handle.n_columns,
            duration(taken),
        )


if __name__ == "__main__":
    main()
