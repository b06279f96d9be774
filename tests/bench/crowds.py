"""Scenarios on a machine full of threads, a few of which wake 50 times a second."""

import re
import statistics
import time
from contextlib import contextmanager
from typing import Callable, Iterator, NamedTuple

from .rig import HTOP, Monitor, Rig, alternate, cpu_pct, measure_usage, perf
from .screens import Screen, last_screen
from .verdicts import Line, compare, remark

ROUNDS = 3
WAKES_PER_S = 50
ALONE_S = 0.6
KEYS = 15
PAGE_DOWN = "\x1b[6~"


class Run(NamedTuple):
    own_pct: float
    charged_pct: float  # how much more CPU the wakers took than they did just before, unwatched
    peak_mib: float
    screen: Screen


@contextmanager
def crowd(rig: Rig, processes: int, threads: int, wakers: int) -> Iterator[list[int]]:
    """Gives the pids of the wakers."""
    with rig.workload("crowd", processes, threads, wakers) as workload:
        yield [int(line) for line in workload.said]


def check_wakers(screen: Screen, wakers: int) -> None:
    rates = [cell.value for cell in screen.cells("waker", "CSW/s")]
    screen.require(len(rates) >= 5, "rows of wakers")
    screen.require_near(statistics.median(rates), WAKES_PER_S, 2, "a waker's switches")
    screen.require(screen.cell("total", "CSW/s").value >= 0.95 * wakers * WAKES_PER_S,
                   "every waker in the total")


def check_profile(screen: Screen) -> None:
    screen.require(screen.number(r"lost ([\d,]*\d)") == 0, "no lost samples")
    screen.require("[kernel]" in screen.text, "the kernel in the profile")
    screen.require(any("[kernel]" in line and "(" not in line for line in screen.text.split("\n")),
                   "the name of a kernel function")


def watch(rig: Rig, monitor: Monitor, wakers: list[int]) -> Run:
    alone_pct = cpu_pct(wakers, ALONE_S)
    with rig.warmed_up(monitor) as console:
        usage = measure_usage(console, wakers)
        measured = list(console.chunks)
        if monitor.name == "ratetop":
            console.type("/waker\r")  # other tasks may have pushed them off the screen
            console.await_repaint()
    screen = last_screen(measured)
    with rig.checking():
        if monitor.name == "ratetop":
            check_wakers(last_screen(console.chunks), len(wakers))
            if "proc" not in monitor.command:
                check_profile(screen)
        else:
            screen.require(re.search(r"\d+ thr|\[[k.]\] ", screen.text), "a peer at work")
    return Run(usage.own_pct, usage.watched_pct - alone_pct, usage.peak_mib, screen)


def watch_in_turn(rig: Rig, wakers: list[int], *monitors: Monitor) -> list[list[Run]]:
    return alternate(ROUNDS, *(lambda each=each: watch(rig, each, wakers) for each in monitors))


def own(runs: list[Run]) -> list[float]:
    return [run.own_pct for run in runs]


def charged(ours: list[Run], other_name: str, others: list[Run]) -> Line:
    return remark("charged to the watched tasks", "%", [run.charged_pct for run in ours],
                  other_name, [run.charged_pct for run in others])


def estimate(ours: list[Run]) -> Line:
    return remark("the screen's estimate of that", "%",
                  [run.screen.number(r"induced (\S+)%") for run in ours])


def large(rig: Rig) -> Iterator[Line]:
    with crowd(rig, 1000, 10, 50) as wakers:
        top, ours, htop, proc = watch_in_turn(rig, wakers, perf("top", "-F", 1000, "-d", 1),
                                              rig.ratetop(), HTOP, rig.ratetop("--source", "proc"))
    yield compare("Own CPU, 10,000 threads", "%", own(ours), "htop", own(htop), "1/50")
    yield compare("Own CPU, 10,000 threads", "%", own(ours), "perf top", own(top), "1")
    yield charged(ours, "perf top", top)
    yield estimate(ours)
    yield compare("Peak memory, 10,000 threads", " MiB", [run.peak_mib for run in ours],
                  "perf top", [run.peak_mib for run in top], "1/3")
    yield compare("Own CPU of the proc source, 10,000 threads", "%", own(proc), "htop", own(htop),
                  "1/5")
    yield charged(proc, "htop", htop)


def small(rig: Rig) -> Iterator[Line]:
    with crowd(rig, 50, 2, 50) as wakers:
        ours, htop = watch_in_turn(rig, wakers, rig.ratetop(), HTOP)
    yield compare("Own CPU, 100 threads", "%", own(ours), "htop", own(htop), "1/2")
    yield charged(ours, "htop", htop)
    yield estimate(ours)


def scaling(rig: Rig) -> Iterator[Line]:
    def among(processes: int, threads: int, wakers: int) -> Callable[[], Run]:
        def run() -> Run:
            with crowd(rig, processes, threads, wakers) as pids:
                return watch(rig, rig.ratetop(), pids)
        return run

    idle, base, active = alternate(ROUNDS, among(2000, 5, 20), among(200, 5, 20),
                                   among(200, 5, 200))
    yield compare("Own CPU, ten times the idle threads", "%", own(idle), "1,000", own(base), "1.25")
    yield compare("Own CPU, ten times the active threads", "%", own(active), "20", own(base), "10")
    yield charged(active, "20", base)
    yield estimate(active)


def key_to_repaint_ms(rig: Rig, monitor: Monitor, first_keys: str) -> float:
    """From a Page Down to the last byte that it causes."""
    with rig.start(monitor) as console:
        console.await_repaint()
        console.type(first_keys)
        console.run_for(1.2)
        console.await_repaint()
        times_ms = []
        for _ in range(KEYS):
            pressed_s = time.monotonic()
            console.type(PAGE_DOWN)
            times_ms.append(1000 * (console.await_repaint(quiet_s=0.03) - pressed_s))
    screen = last_screen(console.chunks)
    with rig.checking():
        if monitor.name == "ratetop":
            screen.require(screen.number(r"^─ tasks .* [\d,]+/([\d,]+) ─") >= 10000, "10,000 rows")
            screen.require(screen.number(r"^─ tasks .* ([\d,]+)/[\d,]+ ─") >= 10 * KEYS,
                           "every key to have moved a page")
        else:
            screen.require(screen.number(r"(\d+) thr") >= 9000, "10,000 rows")
    return statistics.median(times_ms)


def keys(rig: Rig) -> Iterator[Line]:
    with crowd(rig, 1000, 10, 50):
        ours, htop = alternate(ROUNDS, lambda: key_to_repaint_ms(rig, rig.ratetop("-H"), "i"),
                               lambda: key_to_repaint_ms(rig, HTOP, ""))
    yield compare("Key to repaint, 10,000 rows", " ms", ours, "htop", htop, "1")
