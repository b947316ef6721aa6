"""Fitting on a local Dask cluster, from Parquet data that is larger than the workers' memory."""

import argparse
import resource
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from timing import duration, header, once, row

from polyra_logic import fit_swarm

ROWS_PER_FILE = 1_000_000


def part(seed):
    rng = np.random.default_rng(seed)
    angle, radius = rng.uniform([0, 1], [2 * np.pi, 2], (ROWS_PER_FILE, 2)).T
    return pd.DataFrame({"x": radius * np.cos(angle), "y": radius * np.sin(angle)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=130, help="each holds a million rows, 16 MB")
    parser.add_argument("--memory", default="900MB", help="the limit of each of two workers")
    options = parser.parse_args()
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(memory_limit=options.memory, **settings) as cluster,
        Client(cluster) as client,
    ):
        for k in range(options.files):
            part(k).to_parquet(
                Path(folder, f"{k:04}.parquet"), compression=None, use_dictionary=False
            )
        table = dd.read_parquet(folder)
        header("Work", "Time", "Result")
        taken, swarm = once(lambda: fit_swarm(table))
        covered = swarm.contains(part(options.files)).mean()
        row(
            f"fit {options.files * ROWS_PER_FILE:,} x 2",
            duration(taken),
            f"{covered:.4%} of fresh rows inside",
        )
        taken, inside = once(lambda: swarm.contains(table).mean().compute())
        row("`contains`, the same rows", duration(taken), f"{inside:.4%} inside")
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        print(f"\n{options.files * 16:,} MB of data; worker's peak {max(peaks.values()):.0f} MiB.")


if __name__ == "__main__":
    main()
