"""Runs ratetop on screen, fast and under churn, and fails unless what it uses levels off.

Usage: python3 -m soak BUILD SECONDS
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

from bench import gauges
from bench.console import Console
from harness.report import check_rows_add_up

from .churn import Churn

INTERVAL_MS = 20
STEP_S = 0.05
# Small enough to be full within the first quarter.
HISTORY_BYTES_PER_S = 4000
LEAST_HISTORY_BYTES = 64 << 10

ESCAPE, DOWN, BACK_TAB = "\x1b", "\x1b[B", "\x1b[Z"
# One round of keys and sizes. It undoes all that it does, so every round is the same work.
ROUND: list[str | tuple[int, int]] = [
    "m", "+", "-", "m", "H", DOWN, DOWN, "H", "i", "i", *"gggg", "T", "w", ">", "R", "R", "<", "w",
    "T", (80, 24), DOWN, "\r", ESCAPE, "/", "spin", "\r", "/", ESCAPE, "\x1b[H", "C", "f", DOWN,
    ESCAPE, "C", "\t", DOWN, "\r", ESCAPE, "a", DOWN, ESCAPE, "W", "K", "K", "W", BACK_TAB, "C",
    (200, 60), "1", ESCAPE, "?", ESCAPE, "e", "minor-faults", "\r", "\r", ESCAPE, ESCAPE, " ",
    "[", "[", "{", "]", "L", (40, 10), (1, 1), (120, 40), "S", "S", "\x0c",
    "y", "s", "s", "y", "O", "O", "t", "l", "l", "t", "b", "x", ESCAPE, "b",
]


class Reading(NamedTuple):
    """Taken between two rounds."""

    at_ns: int
    cpu_ns: int
    resident_bytes: int
    descriptors: int


class Figure(NamedTuple):
    """It has levelled off if the last quarter is at most the second times `factor` plus `slack`."""

    name: str
    by_quarter: list[float]
    factor: float
    slack: float

    def limit(self) -> float:
        return self.by_quarter[1] * self.factor + self.slack

    def is_level(self) -> bool:
        return self.by_quarter[3] <= self.limit()


def take_reading(pid: int) -> Reading:
    return Reading(time.monotonic_ns(), gauges.cpu_ns(pid), gauges.resident_bytes(pid),
                   gauges.descriptors(pid))


def play_round(console: Console, churn: Churn) -> None:
    console.chunks.clear()
    for step in ROUND:
        if isinstance(step, str):
            console.type(step)
        else:
            console.resize(*step)
        churn.step()
        console.run_for(STEP_S)
    if not console.chunks:
        sys.exit("soak: the screen stood still for a whole round")


def soak(build: Path, scratch: Path, recording: Path, seconds: float) -> list[Reading]:
    """Plays at least one round for each quarter."""
    history_bytes = max(int(seconds * HISTORY_BYTES_PER_S), LEAST_HISTORY_BYTES)
    command = [build / "ratetop", "-I", INTERVAL_MS, "--history", history_bytes,
               "--record", recording]
    with Churn(build / "workloads", scratch) as churn, Console(command, scratch) as console:
        console.run_for(1)
        readings = [take_reading(console.pid)]
        while len(readings) <= 4 or time.monotonic() - console.started_s < seconds:
            play_round(console, churn)
            readings.append(take_reading(console.pid))
        if status := console.stop():
            sys.exit(f"soak: ratetop ended with status {status}")
        print(f"{len(readings) - 1} rounds of {len(ROUND)} keys and sizes, "
              f"{churn.binaries} distinct binaries")
    return readings


def refresh_times_ns(build: Path, recording: Path) -> list[int]:
    """When each recorded interval began. Checks on the way that its rows add up."""
    times_ns = []
    command = [build / "ratetop", "--replay", recording, "-j"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as replay:
        for line in map(json.loads, replay.stdout):
            if line["type"] == "interval":
                check_rows_add_up(line)
                times_ns.append(line["start_ns"])
    if replay.returncode:
        sys.exit(f"soak: the replay ended with status {replay.returncode}")
    return times_ns


def medians_by_quarter(values: list[float]) -> list[float]:
    edges = [len(values) * quarter // 4 for quarter in range(5)]
    return [statistics.median(values[start:end]) for start, end in itertools.pairwise(edges)]


def figures_of(readings: list[Reading], times_ns: list[int]) -> list[Figure]:
    memory, descriptors, work, gaps = [], [], [], []
    for before, after in itertools.pairwise(readings):
        refreshes = bisect_left(times_ns, after.at_ns) - bisect_left(times_ns, before.at_ns)
        if not refreshes:
            sys.exit("soak: nothing was measured for a whole round")
        memory.append(after.resident_bytes / gauges.MIB)
        descriptors.append(after.descriptors)
        work.append((after.cpu_ns - before.cpu_ns) / refreshes / 1e6)
        gaps.append((after.at_ns - before.at_ns) / refreshes / 1e6)
    return [
        Figure("resident memory, MiB", medians_by_quarter(memory), 1.05, 1),
        Figure("descriptors", medians_by_quarter(descriptors), 1, 2),
        Figure("CPU time per refresh, ms", medians_by_quarter(work), 1.4, 0),
        Figure("time between refreshes, ms", medians_by_quarter(gaps), 1.1, 0),
    ]


def main() -> int:
    build, seconds = Path(sys.argv[1]).resolve(), float(sys.argv[2])
    with tempfile.TemporaryDirectory(dir=build, prefix="soak-") as scratch:
        recording = Path(scratch, "soak.rec")
        readings = soak(build, Path(scratch), recording, seconds)
        times_ns = refresh_times_ns(build, recording)
    print(f"{len(times_ns)} refreshes, whose rows all add up\n")
    figures = figures_of(readings, times_ns)
    print(f"{'median of quarter':28}", *(f"{title:>8}" for title in (1, 2, 3, 4, "limit")))
    for figure in figures:
        print(f"{figure.name:28}", *(f"{n:8.2f}" for n in (*figure.by_quarter, figure.limit())),
              " level" if figure.is_level() else " GROWING")
    return 0 if all(figure.is_level() for figure in figures) else 1


sys.exit(main())
