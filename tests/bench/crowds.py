"""Scenarios on a machine full of threads, a few of which wake 50 times a second."""

import os
import re
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from typing import Callable, Iterator, NamedTuple

from . import gauges
from .console import Console
from .rig import HTOP, Monitor, Rig, alternate, cpu_pct, measure_usage, perf
from .screens import Screen, last_screen
from .verdicts import Line, bound, compare, remark

ROUNDS = 3
WAKES_PER_S = 50
ALONE_S = 0.6
KEYS = 15
CHARGE_ROUNDS = 11
ROW_COUNT = r"^─ tasks .* [\d,]+/([\d,]+) ─"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PAGE_DOWN = "\x1b[6~"


class Run(NamedTuple):
    own_pct: float
    charged_pct: float  # how much more CPU the wakers took than they did just before, unwatched
    steady_mib: float
    peak_mib: float
    screen: Screen


@contextmanager
def crowd(rig: Rig, processes: int, threads: int, wakers: int,
          wakes_per_s: int = WAKES_PER_S) -> Iterator[list[int]]:
    """Gives the pids of the wakers."""
    with rig.workload("crowd", processes, threads, wakers, wakes_per_s) as workload:
        yield [int(line) for line in workload.said]


def find_wakers(console: Console) -> Screen:
    console.type("/waker\r")  # other tasks may have pushed them off the screen
    console.await_repaint()
    return last_screen(console.chunks)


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
        steady_mib = gauges.resident_bytes(console.pid) / gauges.MIB
        measured = list(console.chunks)
        if monitor.name == "ratetop":
            wakers_screen = find_wakers(console)
    screen = last_screen(measured)
    with rig.checking():
        if monitor.name == "ratetop":
            check_wakers(wakers_screen, len(wakers))
            if not {"proc", "--no-profile"} & set(monitor.command):
                check_profile(screen)
        else:
            screen.require(re.search(r"\d+ thr|\[[k.]\] ", screen.text), "a peer at work")
    return Run(usage.own_pct, usage.watched_pct - alone_pct, steady_mib, usage.peak_mib, screen)


def watch_in_turn(rig: Rig, wakers: list[int], *monitors: Monitor) -> list[list[Run]]:
    return alternate(ROUNDS, *(lambda each=each: watch(rig, each, wakers) for each in monitors))


def own(runs: list[Run]) -> list[float]:
    return [run.own_pct for run in runs]


def charged(ours: list[Run], other_name: str, others: list[Run]) -> Line:
    return remark("charged to the watched tasks", "%", [run.charged_pct for run in ours],
                  other_name, [run.charged_pct for run in others])


def estimate(ours: list[Run]) -> Line:
    return remark("the screen's estimate of that", "%",
                  [run.screen.number(r"(\S+)% in tasks") for run in ours])


def large(rig: Rig) -> Iterator[Line]:
    with crowd(rig, 1000, 10, 50) as wakers:
        top, ours, bare, htop, proc = watch_in_turn(
            rig, wakers, perf("top", "-F", 1000, "-d", 1), rig.ratetop(),
            rig.ratetop("--no-profile"), HTOP, rig.ratetop("--source", "proc"))
    yield compare("Own CPU, 10,000 threads, no profile", "%", own(bare), "htop", own(htop), "1/100")
    yield compare("Own CPU, 10,000 threads", "%", own(ours), "htop", own(htop), "1/50")
    yield compare("Own CPU, 10,000 threads", "%", own(ours), "perf top", own(top), "1")
    yield charged(ours, "perf top", top)
    yield estimate(ours)
    yield compare("Steady memory, 10,000 threads", " MiB", [run.steady_mib for run in ours],
                  "htop", [run.steady_mib for run in htop], "1")
    yield compare("Peak memory, 10,000 threads", " MiB", [run.peak_mib for run in ours],
                  "perf top", [run.peak_mib for run in top], "1/2")
    yield compare("Own CPU of the proc source, 10,000 threads", "%", own(proc), "htop", own(htop),
                  "1/5")
    yield charged(proc, "htop", htop)


def stuck(rig: Rig) -> Iterator[Line]:
    """A sleep is looked at once, so this is what the sleepers cost after that."""
    def watch_jams() -> float:
        with rig.warmed_up(rig.ratetop("--waits", "--no-profile")) as console:
            own_pct = measure_usage(console).own_pct
            console.type("/full:\r")
            console.await_repaint()
            screen = last_screen(console.chunks)
        with rig.checking():
            screen.require("full:holder" in screen.text, "the reader of a full pipe")
        return own_pct

    with crowd(rig, 1000, 10, 0), rig.workload("jams", "full", "mutex", "cycle", "tcp"):
        own_pct, = alternate(ROUNDS, watch_jams)
    yield remark("Own CPU with --waits, 10,000 idle threads and 4 jams", "%", own_pct)


def charge(rig: Rig) -> Iterator[Line]:
    """Among so many sleepers that each wake-up is marked, which is the dearer case."""
    def charged_pct() -> float:
        with rig.start(rig.ratetop("--no-profile")) as console:
            console.run_for(1.6)
            watched_pct = cpu_pct(wakers, ALONE_S / 2)
            check_wakers(find_wakers(console), len(wakers))
        return watched_pct - cpu_pct(wakers, ALONE_S / 2)

    with crowd(rig, 1000, 10, 50) as wakers:
        yield bound("Charged for 2,500 wake-ups a second", "%",
                    [charged_pct() for _ in range(CHARGE_ROUNDS)], 0.3)


def small(rig: Rig) -> Iterator[Line]:
    with crowd(rig, 50, 2, 50) as wakers:
        ours, bare, htop = watch_in_turn(rig, wakers, rig.ratetop(), rig.ratetop("--no-profile"),
                                         HTOP)
    yield compare("Own CPU, 100 threads, no profile", "%", own(bare), "htop", own(htop), "1/5")
    yield charged(bare, "htop", htop)
    yield compare("Own CPU, 100 threads", "%", own(ours), "htop", own(htop), "1/2")
    yield charged(ours, "htop", htop)
    yield estimate(ours)


@contextmanager
def as_nobody(monitor: Monitor) -> Iterator[Monitor]:
    """From a copy, since an ordinary user may not reach the build."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        program = shutil.copy(shutil.which(str(monitor.command[0])), directory)
        yield monitor._replace(command=[*AS_NOBODY, "env", f"HOME={directory}", program,
                                        *monitor.command[1:]])


def awake(rig: Rig) -> Iterator[Line]:
    """Every process wakes twice a second."""
    def own_pct(monitor: Monitor) -> float:
        with rig.warmed_up(monitor) as console:
            usage = measure_usage(console)
        screen = last_screen(console.chunks)
        rows = ROW_COUNT if monitor.name == "ratetop" else r"Tasks: (\d+)"
        with rig.checking():
            screen.require(screen.number(rows) >= 5000, "5,000 rows")
        return usage.own_pct

    bare = rig.ratetop("--no-profile")
    with crowd(rig, 5000, 1, 5000, wakes_per_s=2), as_nobody(bare) as unprivileged:
        ours, user, htop = alternate(ROUNDS, *(
            lambda each=each: own_pct(each) for each in (bare, unprivileged, HTOP)))
        keys_ms = press(rig, unprivileged, "", [PAGE_DOWN])[0]
    yield compare("Own CPU, 5,000 processes awake, no profile", "%", ours, "htop", htop, "1/20")
    yield compare("The same as an ordinary user", "%", user, "htop", htop, "1")
    yield bound("That user's key to repaint", " ms", [keys_ms], 50)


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


def press(rig: Rig, monitor: Monitor, first_keys: str, keys: list[str]) -> tuple[float, Screen]:
    """The median ms from a key to the last byte that it causes. The keys take turns."""
    with rig.start(monitor) as console:
        console.await_repaint()
        console.type(first_keys)
        console.run_for(2.2)
        console.await_repaint()
        times_ms = []
        for index in range(KEYS):
            pressed_s = time.monotonic()
            console.type(keys[index % len(keys)])
            times_ms.append(1000 * (console.await_repaint(quiet_s=0.03) - pressed_s))
    return statistics.median(times_ms), last_screen(console.chunks)


def key_to_repaint_ms(rig: Rig, monitor: Monitor, keys: list[str]) -> float:
    ours = monitor.name == "ratetop"
    median_ms, screen = press(rig, monitor, "i" if ours else "", keys)
    with rig.checking():
        screen.require(screen.number(ROW_COUNT if ours else r"(\d+) thr") >= 9000, "10,000 rows")
        if ours and keys == [PAGE_DOWN]:
            screen.require(screen.number(r"^─ tasks .* ([\d,]+)/[\d,]+ ─") >= 5 * KEYS,
                           "every key to have moved a page")
    return median_ms


def keys(rig: Rig) -> Iterator[Line]:
    cases = [("Key to repaint, 10,000 rows", [PAGE_DOWN], [PAGE_DOWN]),
             ("Another sort column, 10,000 rows", [">", "<"], ["M", "P"])]
    with crowd(rig, 1000, 10, 50):
        for what, our_keys, htop_keys in cases:
            ours, htop = alternate(ROUNDS,
                                   lambda: key_to_repaint_ms(rig, rig.ratetop("-H"), our_keys),
                                   lambda: key_to_repaint_ms(rig, HTOP, htop_keys))
            yield compare(what, " ms", ours, "htop", htop, "1")
