"""Stages slow and healthy machines, and scores what ratetop says of them."""

import argparse
import os
import re
import shutil
import signal
import statistics
import sys
import textwrap
from pathlib import Path

import pytest

from harness.machine import BUILD, bpf_allowed

from . import cases, guests, watching  # noqa: F401
from .case import CASES, Case
from .verdicts import Outcome, Verdict
from .watching import WAYS

TITLES = {"why": "--why", "screen": "screen", "user": "user's --why"}
RIGHT_SHARE = 0.9
FOREIGN_CPUS = 0.25


def cell(verdict: Verdict | None) -> str:
    if not verdict:
        return "-"
    if not verdict.right:
        return "WRONG" if verdict.findings else "missed"
    return "right" + (f" {verdict.seconds:.1f} s" if verdict.seconds else "")


def print_row(name: str, cause: str, cells: list[str], rest: str) -> None:
    print(f"{name:34} {cause:16}", *(f"{text:13}" for text in cells), rest, flush=True)


def print_outcome(case: Case, outcome: Outcome, verbose: bool) -> None:
    notes = [outcome.figures]
    if outcome.foreign_cpus > FOREIGN_CPUS:
        notes.append(f"other work took {outcome.foreign_cpus:.1f} CPUs")
    if not is_staged(case, outcome):
        notes.append("NOT COUNTED: " + ("no harm" if case.cause else "it was harmed"))
    print_row(case.name, case.cause or "(healthy)",
              [cell(outcome.verdicts.get(way)) for way in WAYS], "; ".join(notes))
    for way, verdict in outcome.verdicts.items():
        if verdict.findings and (not verdict.right or verbose and way == "why"):
            first = verdict.findings[0]
            text = f"{TITLES[way]}: {first['cause']}: {first['text']} {first['advice'] or ''}"
            print(textwrap.fill(text, 140, initial_indent=" " * 4, subsequent_indent=" " * 8))


def is_staged(case: Case, outcome: Outcome) -> bool:
    return outcome.harmed == bool(case.cause)


def print_score(way: str, played: list[tuple[Case, Outcome]]) -> bool:
    """Returns whether this way meets the targets."""
    verdicts = [(case, outcome.verdicts[way]) for case, outcome in played
                if way in outcome.verdicts]
    slow = [verdict for case, verdict in verdicts if case.cause]
    healthy = [verdict for case, verdict in verdicts if not case.cause]
    right = sum(verdict.right for verdict in slow)
    wrong = sum(not verdict.right and bool(verdict.findings) for verdict in slow)
    alarms = sum(not verdict.right for verdict in healthy)
    times = [verdict.seconds for verdict in slow if verdict.seconds]
    print(f"{TITLES[way]:13} {right} of {len(slow)} right, {wrong} wrong;"
          f" a finding on {alarms} of {len(healthy)} healthy machines"
          + (f"; answers in {statistics.median(times):.1f} s (median), {max(times):.1f} s at most"
             if times else ""))
    return right >= RIGHT_SHARE * len(slow) and not alarms


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make diagnose", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile,
                        help="run the cases whose name or cause it is found in (CASES=)")
    parser.add_argument("--crowded", action="store_true",
                        help="other work is running: judge only findings about the case")
    parser.add_argument("--target", action="store_true", help="give ratetop the victim with -p")
    parser.add_argument("--fixture", metavar="OPTIONS",
                        help="only make a small recording, with these options of ratetop's")
    parser.add_argument("--verbose", action="store_true", help="print right findings too")
    return parser.parse_args()


def play(case: Case, kept: Path, options: argparse.Namespace) -> Outcome:
    if case.in_guest:
        return guests.play(case, kept)
    if options.fixture is not None:
        return watching.record_fixture(case, kept, options.fixture)
    return watching.play(case, kept, options.crowded, options.target)


def main() -> int:
    options = parse_arguments()
    chosen = [case for case in CASES
              if options.pattern.search(f"{case.name} {case.cause or 'healthy'}")]
    if not chosen:
        sys.exit(f"CASES matches none of: {' '.join(case.name for case in CASES)}")
    if os.geteuid() != 0 or not bpf_allowed():
        sys.exit("make diagnose needs root, and a ratetop and a kernel with BPF")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    print_row("case", "cause", [TITLES[way] for way in WAYS], "measured without ratetop")
    played, broken = [], 0
    for case in chosen:
        kept = BUILD / "diagnose" / case.name
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(parents=True)
        try:
            outcome = play(case, kept, options)
        except pytest.skip.Exception as reason:
            print_row(case.name, case.cause or "(healthy)", [], f"skipped: {reason}")
        except (pytest.fail.Exception, AssertionError) as error:
            print_row(case.name, case.cause or "(healthy)", [], f"BROKEN: {error}")
            broken += 1
        else:
            print_outcome(case, outcome, options.verbose)
            played.append((case, outcome))

    counted = [(case, outcome) for case, outcome in played if is_staged(case, outcome)]
    print(f"\n{len(counted)} of {len(chosen)} cases count. What ratetop wrote is in {kept.parent}.")
    met = {way: print_score(way, counted) for way in WAYS}
    if not options.crowded and any(outcome.foreign_cpus > FOREIGN_CPUS for _, outcome in played):
        print("Other work was running. Stop it, or use DIAGNOSE=--crowded.")
    return 0 if met["why"] and counted and not broken else 1


sys.exit(main())
