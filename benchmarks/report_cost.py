"""The time and peak memory of `parzen report` on tables with a text column.

    python benchmarks/report_cost.py [ROWS]

The targets, for 20,000 rows on two cores, are 60 s and 1.5 GB. The exit status is 1 if one is missed. Each
command runs twice and the second run is measured, because the first may have to compile.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics
from subprocess import DEVNULL, PIPE, Popen

import numpy as np
import pandas as pd
from common import CORES

SECONDS, MEGABYTES = 60, 1500
WORDS = 30_000


def vocabulary(rng):
    """Return the words of Python's manual, commonest first, and then rare ones spliced from their halves."""
    counts = Counter(re.findall(r"\b[a-z]{1,14}\b", " ".join(topics.values()).lower()))
    real = [word for word, _ in counts.most_common()]
    spliced = [a[: len(a) // 2 + 1] + b[len(b) // 2 :] for a, b in rng.choice(real, (2 * WORDS, 2)).tolist()]
    return list(dict.fromkeys(real + spliced))[:WORDS]


def zipf(rng, levels, size):
    weights = 1 / (np.arange(levels) + 2.7)
    return rng.choice(levels, size, p=weights / weights.sum())


def texts(rng, rows, characters):
    """Return texts of about that mean length, and the standardised tone that their words add up to."""
    words = vocabulary(rng)
    tones = rng.normal(size=len(words)) * (rng.random(len(words)) < 0.2)
    per_word = 1 + np.mean([len(words[i]) for i in zipf(rng, len(words), 10_000)])
    lengths = np.ceil(rng.gamma(3, characters / per_word / 3, rows)).astype(int)
    drawn = np.split(zipf(rng, len(words), lengths.sum()), lengths.cumsum()[:-1])
    tone = np.array([tones[row].sum() for row in drawn]) / np.sqrt(lengths)
    written = [" ".join(words[i] for i in row).capitalize() + "." for row in drawn]
    return written, (tone - tone.mean()) / tone.std()


def draw(rng, rows, characters):
    """Return a text column beside ten others, and a noisy signal that depends on both."""
    text, tone = texts(rng, rows, characters)
    shop = zipf(rng, 200, rows)
    table = pd.DataFrame(
        {
            "text": text,
            "sent": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(730 * 86400, size=rows), "s"),
            "shop": [f"shop {i}" for i in shop],
            "region": rng.choice(["north", "east", "south", "west"], rows),
            "device": rng.choice(["phone", "tablet", "desktop"], rows, p=[0.6, 0.1, 0.3]),
            "member": rng.random(rows) < 0.3,
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "orders": rng.poisson(3, rows),
            "income": rng.lognormal(10.5, 0.6, rows).round(),
            "distance": rng.exponential(20, rows).round(1),
            "rating": rng.normal(3.5, 0.7, rows).round(2),
        }
    )
    signal = tone + np.log(table.income) - 10.5 + 0.5 * np.sin(table.sent.dt.hour * np.pi / 12)
    return table, signal + rng.normal(0, 0.4, 200)[shop] + rng.normal(0, 0.6, rows)


def messages(rng, rows):
    table, signal = draw(rng, rows, 100)
    return table.assign(target=np.where(signal > 1, "urgent", "routine"))


def reviews(rng, rows):
    table, signal = draw(rng, rows, 600)
    return table.assign(target=np.exp(4 + 0.6 * signal).round(2))


def cost(path):
    """Return the seconds and the peak megabytes of one report."""
    command = ["parzen", "report", path, "--target", "target", "-o", path.with_name("page.html")]
    start = time.perf_counter()
    process = Popen([sys.executable, "-m", *command], stdout=DEVNULL, stderr=PIPE, text=True)
    notes = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{notes}The report on {path.stem} failed with status {os.waitstatus_to_exitcode(status)}.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def meets_targets(make, rows, folder):
    table = make(np.random.default_rng(0), rows)
    path = folder / f"{make.__name__}.csv"
    table.to_csv(path, index=False)
    cost(path)  # Compiles. A smaller table might take other algorithms.
    seconds, megabytes = cost(path)
    met = seconds < SECONDS and megabytes < MEGABYTES
    print(
        f"{path.stem}, {rows:,} rows of {table.text.str.len().mean():.0f} characters, {CORES} cores: "
        f"{seconds:.0f} s (target {SECONDS}), {megabytes:.0f} MB ({MEGABYTES})" + " MISSED" * (not met),
        flush=True,
    )
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="?", type=int, default=20_000, help="in each table (default: 20,000)")
    rows = parser.parse_args().rows
    if rows < 100:
        parser.error("rows must be at least 100")
    with tempfile.TemporaryDirectory() as folder:
        met = [meets_targets(make, rows, Path(folder)) for make in (messages, reviews)]
    sys.exit(not all(met))
