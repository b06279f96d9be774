"""Scenarios about how soon there is something to read."""

import re
from typing import Callable, ContextManager, Iterator, NamedTuple

from .console import Console
from .rig import Monitor, Rig, Workload, alternate, cpu_pct, measure_usage, perf
from .screens import Screen, WrongNumbers, every_screen, last_screen
from .verdicts import Line, compare

ROUNDS = 3
ATTACH_THREADS = 5000
WORKER_FAULTS_PER_S = 1000
# Fewer than ratetop counts: with four, perf needs more than a usual 20,000 descriptors.
PERF_STAT_EVENTS = "task-clock,context-switches,page-faults"


def first_screen(console: Console, is_ready: Callable[[Screen], object]) -> tuple[float, Screen]:
    """The first that `is_ready` accepts, and the milliseconds from the launch to it."""
    for at_s, screen in every_screen(console.chunks):
        if is_ready(screen):
            return 1000 * (at_s - console.started_s), screen
    raise WrongNumbers(f"expected rates, on this screen:\n{last_screen(console.chunks).text}")


def launch_ms(rig: Rig, monitor: Monitor, spin_pid: int) -> float:
    with rig.start(monitor) as console:
        named_s = console.await_text("hot_a")
        console.run_for(0.05)
    if monitor.name != "ratetop":
        return 1000 * (named_s - console.started_s)
    ready_ms, screen = first_screen(
        console, lambda screen: "hot_a" in screen.text and screen.cells("spin", "CPU%"))
    with rig.checking():
        screen.require_near(screen.cell("spin", "CPU%").value, cpu_pct([spin_pid], 0.1), 20,
                            "spin's CPU")
    return ready_ms


def launch(rig: Rig) -> Iterator[Line]:
    with rig.workload("spin") as spin:
        ours, top = alternate(ROUNDS, lambda: launch_ms(rig, rig.ratetop(), spin.pid),
                              lambda: launch_ms(rig, perf("top", "-F", 1000), spin.pid))
    yield compare("Launch to rates and a function's name", " ms", ours, "perf top", top, "1/8")


class Attached(NamedTuple):
    first_ms: float
    refresh_ms: float


def attach_ratetop(rig: Rig, pid: int) -> Attached:
    with rig.warmed_up(rig.ratetop("-p", pid)) as console:
        usage = measure_usage(console)
    screen = last_screen(console.chunks)
    with rig.checking():
        screen.require_near(screen.cell("threads", "FAULTS/s").value, WORKER_FAULTS_PER_S, 30,
                            "the faults")
    first_ms, _ = first_screen(
        console, lambda screen: any(cell.value for cell in screen.cells("threads", "FAULTS/s")))
    return Attached(first_ms, usage.refresh_ms)


def attach_perf_stat(rig: Rig, pid: int) -> Attached:
    monitor = perf("stat", "--per-thread", "-I", 1000, "-e", PERF_STAT_EVENTS, "-p", pid)
    with rig.start(monitor) as console:
        first_s = console.await_text("worker-")
        while console.read(0.1):
            pass
        usage = measure_usage(console)
    with rig.checking():
        if not re.search(rb"worker-\d+ +[1-9]\S* +page-faults",
                         b"".join(chunk.data for chunk in console.chunks)):
            raise WrongNumbers("expected perf stat to count the worker's faults")
    return Attached(1000 * (first_s - console.started_s), usage.refresh_ms)


def many_threads(rig: Rig) -> ContextManager[Workload]:
    return rig.workload("threads", "-f", WORKER_FAULTS_PER_S, ATTACH_THREADS - 2)


def attach(rig: Rig) -> Iterator[Line]:
    with many_threads(rig) as target:
        ours, stat = alternate(ROUNDS, lambda: attach_ratetop(rig, target.pid),
                               lambda: attach_perf_stat(rig, target.pid))
    yield compare("Attach to 5,000 threads: first rates", " ms", [run.first_ms for run in ours],
                  "perf stat", [run.first_ms for run in stat], "1")
    yield compare("Attach to 5,000 threads: CPU per refresh", " ms",
                  [run.refresh_ms for run in ours], "perf stat", [run.refresh_ms for run in stat],
                  "1")
