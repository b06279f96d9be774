"""This build beside another, such as the last release's, in the same rounds."""

import os
import shutil
import sys
from typing import Callable, Iterator, TypeVar

from . import crowds, starts, storms
from .rig import Rig, alternate, players
from .verdicts import Line, compare, difference

ROUNDS = 5
# A noisy machine moves a median by about this much, so less is no verdict.
SCATTER = "1.1"
SCATTER_PT = 2

T = TypeVar("T")
Pair = tuple[Rig, Rig]


def both(pair: Pair, run: Callable[[Rig], T], rounds: int = ROUNDS) -> list[list[T]]:
    return alternate(rounds, *(lambda each=each: run(each) for each in pair))


def no_worse(what: str, unit: str, runs: list[list[T]], figure: Callable[[T], float]) -> Line:
    ours, theirs = ([figure(run) for run in side] for side in runs)
    return compare(what, unit, ours, "baseline", theirs, SCATTER)


def among(pair: Pair, what: str, crowd: tuple[int, int, int], *options: str) -> Iterator[Line]:
    with crowds.crowd(pair[0], *crowd) as wakers:
        runs = both(pair, lambda rig: crowds.watch(rig, rig.ratetop(*options), wakers))
    yield no_worse(f"Own CPU, {what}", "%", runs, lambda run: run.own_pct)
    yield no_worse("  steady memory", " MiB", runs, lambda run: run.steady_mib)
    yield no_worse("  peak memory", " MiB", runs, lambda run: run.peak_mib)
    yield crowds.charged(runs[0], "baseline", runs[1])


def own_cost(pair: Pair) -> Iterator[Line]:
    yield from among(pair, "10,000 threads", (1000, 10, 50))
    yield from among(pair, "10,000 threads, proc source", (1000, 10, 50), "--source", "proc")
    yield from among(pair, "10,000 threads, cpu source", (1000, 10, 50), "--source", "cpu")
    yield from among(pair, "100 threads", (50, 2, 50))
    yield from among(pair, "200 active threads", (200, 5, 200))


def delays(pair: Pair) -> Iterator[Line]:
    with pair[0].workload("spin") as spin:
        runs = both(pair, lambda rig: starts.launch_ms(rig, rig.ratetop(), spin.pid))
    yield no_worse("Launch to rates and a function's name", " ms", runs, float)
    with crowds.crowd(pair[0], 1000, 10, 50):
        runs = both(pair, lambda rig: crowds.key_to_repaint_ms(rig, rig.ratetop("-H"),
                                                               [crowds.PAGE_DOWN]))
    yield no_worse("Key to repaint, 10,000 rows", " ms", runs, float)
    with starts.many_threads(pair[0]) as target:
        attached = both(pair, lambda rig: starts.attach_ratetop(rig, target.pid))
    yield no_worse("Attach to 5,000 threads: first rates", " ms", attached,
                   lambda run: run.first_ms)
    yield no_worse("  CPU per refresh", " ms", attached, lambda run: run.refresh_ms)


def under_storms(pair: Pair) -> Iterator[Line]:
    with players(pair[0]) as (ping, pong):
        for what, options in (("Ping-pong slower by", []), ("  with --exact", ["--exact"])):
            ours, theirs = both(
                pair, lambda rig: storms.watch_rally(rig, rig.ratetop(*options), ping, pong),
                storms.PING_PONG_ROUNDS)
            yield difference(what, storms.slower(ours), "baseline", storms.slower(theirs),
                             SCATTER_PT)
    with storms.flood(pair[0]) as pid:
        floods = both(pair, lambda rig: storms.watch_flood(rig, rig.ratetop(*storms.EVERY_FAULT),
                                                           pid))
    yield no_worse("Every page fault sampled: CPU per sample", " ns", floods,
                   lambda run: run.own_ns)


def baseline(rig: Rig) -> Iterator[Line]:
    program = shutil.which(os.environ.get("BASELINE", ""))
    if not program:
        sys.exit("bench: this scenario needs another build; add BASELINE=path/to/ratetop")
    pair = rig, rig.with_ratetop(os.path.abspath(program))
    for part in (own_cost, delays, under_storms):
        yield from part(pair)
