"""Scenarios about repeated runs: how often a verdict is wrong, and what a run costs."""

import json
import subprocess
import time
from typing import Iterator, Sequence

from .rig import Rig, alternate
from .screens import WrongNumbers
from .verdicts import Line, bound, compare

COMPARISONS = 20
PAGES, STEPS = 500, 15_000_000
FEW_RUNS, MANY_RUNS = 20, 320
ROUNDS = 5
BYSTANDERS = 5000


def versus(rig: Rig, factor: float) -> dict[str, str]:
    """The verdict for each key, on `factor` times the baseline's work."""
    work = rig.program("work")
    monitor = rig.ratetop("-j", "--summary", "--versus", f"'{work}' {PAGES} {STEPS}", work,
                          round(PAGES * factor), round(STEPS * factor))
    output = subprocess.run(list(map(str, monitor.command)), check=True, capture_output=True)
    values = json.loads(output.stdout.splitlines()[-1])["comparison"]["values"]
    with rig.checking():
        more = values["page-faults"]["after"] - values["page-faults"]["before"]
        if abs(more - PAGES * (factor - 1)) > 5:
            raise WrongNumbers(f"expected {PAGES * (factor - 1):.0f} more faults, not {more}")
    return {key: value["verdict"] for key, value in values.items()}


def verdicts(rig: Rig) -> Iterator[Line]:
    same, more = alternate(COMPARISONS, lambda: versus(rig, 1), lambda: versus(rig, 1.1))
    alarms = sum(any(verdict != "no-evidence" for verdict in found.values()) for found in same)
    yield bound("A command against itself: any verdict, in 20", "", [alarms], 1)
    for key, words in (("cpu_ns", "CPU time"), ("elapsed_ns", "elapsed time")):
        missed = sum(found[key] != "higher" for found in more)
        yield bound(f"10% more work missed in {words}, in 20", "", [missed], COMPARISONS // 5)


def run_ms(words: Sequence[object]) -> float:
    """What one more run of `true` takes, so without the tool's own start."""
    def seconds(runs: int) -> float:
        start_s = time.monotonic()
        subprocess.run([*map(str, words), str(runs), "true"], check=True, capture_output=True)
        return time.monotonic() - start_s

    return 1000 * (seconds(MANY_RUNS) - seconds(FEW_RUNS)) / (MANY_RUNS - FEW_RUNS)


def against_perf(rig: Rig, what: str) -> Line:
    ours, stat = alternate(ROUNDS, lambda: run_ms(rig.ratetop("-r").command),
                           lambda: run_ms(["unshare", "-m", "perf", "stat", "-r"]))
    return compare(what, " ms", ours, "perf stat", stat, "1")


def repeats(rig: Rig) -> Iterator[Line]:
    yield against_perf(rig, "One more run of true, with -r")
    with rig.workload("threads", BYSTANDERS):
        yield against_perf(rig, "The same beside 5,000 threads")
