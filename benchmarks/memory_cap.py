"""Fit a table four times the size of a memory cap, and a tenth of it, from the command line.

    python -m benchmarks.memory_cap [--rows N] [--csv] [JOB ...]

Each run is a fresh process, whose peak resident memory is read from the operating system. It needs
twice the table's size free in the temporary folder.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

CAP = 10**9
COLUMNS, FILES = 20, 10
MOST_TIME, MOST_MEMORY = 11, 1.1  # for ten times the rows; the allocator's peak varies by a tenth
JOBS = {
    "linear": "regress --target y --ignore kind --out {model}",
    "predict": "predict {model} --out {folder}/predictions.parquet",
    "lasso": "regress --target y --ignore kind --model lasso",
    "logistic": "classify --target kind --ignore y",
    "pca": "reduce --ignore y,kind",
    "gmm": "cluster --ignore y,kind",
    "kmeans": "cluster --ignore y,kind --model kmeans",
}


def write(folder, n_rows, as_csv):
    """Three groups in twenty columns, a number y with slopes of 1, and a class."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(3, COLUMNS))
    for name in ("whole", "tenth"):
        (folder / name).mkdir()
    for number in range(10 * FILES):
        size = n_rows // (10 * FILES)
        X = rng.standard_normal((size, COLUMNS), np.float32) + centres[rng.integers(3, size=size)]
        X = X.round(2)
        y, kind = X.sum(axis=1) + rng.normal(size=size), X[:, 0] + rng.logistic(size=size) > 0
        frame = pl.DataFrame(X, schema=[f"x{j}" for j in range(COLUMNS)])
        frame = frame.with_columns(y=y, kind=kind.astype(np.int8))
        for name in ("whole", "tenth")[: 1 + (number < FILES)]:
            if as_csv:
                with open(folder / name / "table.csv", "ab") as file:
                    frame.write_csv(file, include_header=not number)
            else:
                frame.write_parquet(folder / name / f"{number}.parquet", compression="lz4")


def run(job, table, folder):
    """Seconds, CPU seconds, and peak resident bytes."""
    words = [word.format(model=folder / "model", folder=folder) for word in JOBS[job].split()]
    command = [sys.executable, "-m", "gramian", *words, table, *["--json"] * (job != "predict")]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{job} failed.")
    slopes = json.loads(output)["coefficients"] if job == "linear" else {}
    if any(abs(each["estimate"] - 1) > 0.01 for name, each in slopes.items() if name[0] == "x"):
        sys.exit("The slopes are wrong.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["linear", "predict"], help=", ".join(JOBS))
    parser.add_argument("--rows", type=int, default=4 * CAP // (8 * COLUMNS))
    parser.add_argument("--csv", action="store_true", help="one CSV file, not a Parquet folder")
    options, missed = parser.parse_args(), []
    with TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own: a child's peak starts from that of its parent.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write, folder, options.rows, options.csv).result()
        print("| job | rows | GB as float64 | seconds | CPU seconds | peak MB |")
        print("|---|--:|--:|--:|--:|--:|")
        for job in options.jobs:
            found = []
            for part, rows in (("tenth", options.rows // 10), ("whole", options.rows)):
                table = folder / part / ("table.csv" if options.csv else "")
                seconds, cpu, peak = run(job, table, folder)
                found.append((seconds, cpu, peak))
                figures = (
                    f"{8 * COLUMNS * rows / 1e9:.1f} | {seconds:.1f} | {cpu:.1f} | {peak / 1e6:.0f}"
                )
                print(f"| {job} | {rows:,} | {figures} |", flush=True)
            *slower, larger = (whole / tenth for tenth, whole in zip(*found, strict=True))
            if peak > CAP or larger > MOST_MEMORY or max(slower) > MOST_TIME:
                missed.append(job)
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
