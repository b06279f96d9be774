"""Scenarios in which one workload makes events as fast as it can."""

import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

from . import gauges
from .costs import extra_ns
from .crowds import as_nobody
from .rig import Monitor, Rig, alternate, measure_usage, perf, players, rates, total_cpu_ns
from .screens import Screen, WrongNumbers, last_screen
from .verdicts import Line, bound, compare, remark

PING_PONG_ROUNDS = 9
ALONE_S = 0.15
SETTLE_S = 0.4
BRIEF_S = 0.1
USER_ROUNDS = 15
USER_INTERVAL_S = 0.25
FAULT_ROUNDS = 3
LEAST_FAULTS_PER_S = 200_000
EVERY_FAULT = ["--sample-event", "page-faults", "-c", "1"]
# Limited to a mode, these are not in a task's own totals.
READ_EVENTS = "faults:u,faults:k"
COUNTED_CALLS = {"ratetop": rb'"name":"read","calls":\d{5}', "strace": rb"\d{3} +read",
                 "perf stat": rb"\d{3} +raw_syscalls"}


class Rally(NamedTuple):
    slower_pct: float
    own_pct: float
    true_cpu_pcts: dict[str, float]
    screen: Screen


def watch_rally(rig: Rig, monitor: Monitor, ping: int, pong: int) -> Rally:
    """Against the pace just before and just after: a machine's speed drifts within seconds."""
    def trips() -> int:
        return gauges.read_calls(ping)

    before, = rates([trips], lambda: time.sleep(ALONE_S))
    with rig.start(monitor) as console:
        console.run_for(SETTLE_S)
        clocks = [lambda pid=pid: gauges.cpu_ns(pid) for pid in (console.pid, ping, pong)]
        pace, own_ns, ping_ns, pong_ns = rates(
            [trips, *clocks], lambda: (console.run_for(0.5), console.await_repaint(quiet_s=0.02)))
    after, = rates([trips], lambda: time.sleep(ALONE_S))
    return Rally(100 * ((before + after) / 2 / pace - 1), own_ns / 1e7,
                 {"pingpong": ping_ns / 1e7, "pong": pong_ns / 1e7}, last_screen(console.chunks))


def share_error(rig: Rig, rally: Rally, estimated: bool | None) -> float:
    """In points of CPU, of the player whose row is further off."""
    cells = {name: rally.screen.cell(name, "CPU%") for name in rally.true_cpu_pcts}
    with rig.checking():
        rally.screen.require(all(estimated in (None, cell.estimated) for cell in cells.values()),
                             f"the players' rows {'with' if estimated else 'without'} a ~")
        for name, cell in cells.items():
            rally.screen.require_near(cell.value, rally.true_cpu_pcts[name], 5, f"{name}'s CPU")
    return max(abs(cell.value - rally.true_cpu_pcts[name]) for name, cell in cells.items())


def rallies(rig: Rig, ping: int, pong: int, *monitors: Monitor) -> list[list[Rally]]:
    return alternate(PING_PONG_ROUNDS, *(
        lambda each=each: watch_rally(rig, each, ping, pong) for each in monitors))


def slower(runs: list[Rally]) -> list[float]:
    return [run.slower_pct for run in runs]


def estimate(runs: list[Rally]) -> Line:
    return remark("the screen's estimate of that", "%",
                  [run.screen.number(r"(\S+)% in tasks") for run in runs])


def pingpong(rig: Rig) -> Iterator[Line]:
    """The bpf source, whose rows stay exact."""
    cases = [("Ping-pong slower by, no profile", [], 2),
             ("Ping-pong slower by, reading two counters", ["--exact", "-e", READ_EVENTS], 20),
             ("Ping-pong slower by, with --waits", ["--waits"], 12)]
    bare = ["--source", "bpf", "--no-profile"]
    with players(rig) as (ping, pong):
        *watched, profiled = rallies(
            rig, ping, pong, *(rig.ratetop(*bare, *options) for _, options, _ in cases),
            rig.ratetop("--source", "bpf"))
        adjacent = [extra_ns(rig, [*bare, *options], [ping, pong], lambda: gauges.read_calls(ping))
                    for _, options, _ in cases]
    for (what, _, limit), runs, (extras_ns, trip_ns) in zip(cases, watched, adjacent):
        for rally in runs:
            share_error(rig, rally, estimated=False)
        yield bound(what, "%", slower(runs), limit)
        yield remark("its CPU time, in brief adjacent rounds", "%",
                     [100 * ns / (trip_ns - ns) for ns in extras_ns])
        yield estimate(runs)
    yield remark("with the profile and no --waits", "%", slower(profiled))


def records(rig: Rig) -> Iterator[Line]:
    """The cpu source, which has a record of each switch or else estimates."""
    with players(rig) as (ping, pong):
        governed, exact, stat = rallies(
            rig, ping, pong, rig.ratetop("--source", "cpu"),
            rig.ratetop("--source", "cpu", "--exact"),
            perf("stat", "-I", 1000, "-p", f"{ping},{pong}"))
    yield bound("Ping-pong slower by, cpu source", "%", slower(governed), 5)
    yield estimate(governed)
    yield bound("Its CPU share, worst error", " pt",
                [max(share_error(rig, run, estimated=None) for run in governed)], 5)
    for rally in exact:
        share_error(rig, rally, estimated=None)
    yield compare("Ping-pong slower by, cpu source, --exact", "%", slower(exact), "perf stat",
                  slower(stat), "1")
    yield estimate(exact)
    yield remark("own CPU", "%", [run.own_pct for run in exact], "perf stat",
                 [run.own_pct for run in stat])


def trip_ns(pids: list[int]) -> float:
    """The CPU time of a round trip, which other load on the machine changes least."""
    cpu_ns, trips = rates([lambda: total_cpu_ns(pids), lambda: gauges.read_calls(pids[0])],
                          lambda: time.sleep(BRIEF_S))
    return cpu_ns / max(trips, 1)


def only_child(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def slower_for_user(rig: Rig, monitor: Monitor, shell: Monitor) -> float:
    """The shell starts the game once the monitor runs, so the players inherit its events."""
    with rig.start(shell) as terminal:
        with rig.start(monitor) as console:
            console.await_text("total")
            terminal.type("\n")
            console.run_for(3 * USER_INTERVAL_S)
            ping = only_child(terminal.pid)
            pids = [ping, only_child(ping)]
            watched_ns = trip_ns(pids)
        alone_ns = trip_ns(pids)
        os.kill(ping, signal.SIGTERM)
    with rig.checking():
        screen = last_screen(console.chunks)
        screen.require(screen.cell("pong", "CSW/s").value > 1000, "the players' switches")
    return 100 * (watched_ns / alone_ns - 1)


def user(rig: Rig) -> Iterator[Line]:
    """An ordinary user watches the machine, and runs a ping-pong."""
    with (as_nobody(rig.ratetop("-I", f"{USER_INTERVAL_S}s")) as monitor,
          as_nobody(Monitor("pingpong", [rig.program("pingpong")], 0)) as game):
        *as_user, program = game.command
        shell = game._replace(command=[*as_user, "sh", "-c", f"read _; {program} & wait"])
        exact = monitor._replace(command=[*monitor.command, "--exact"])
        default, followed = alternate(USER_ROUNDS, *(
            lambda each=each: slower_for_user(rig, each, shell) for each in (monitor, exact)))
    yield bound("An ordinary user's ping-pong slower by", "%", default, 5)
    yield remark("with --exact", "%", followed)


def added_to_a_call_ns(rig: Rig, monitor: Monitor, pid: int) -> float:
    def call_ns() -> float:
        return 1e9 / rates([lambda: gauges.read_calls(pid)], lambda: time.sleep(ALONE_S))[0]

    before_ns = call_ns()
    with rig.start(monitor) as console:
        console.run_for(SETTLE_S)
        watched_ns = call_ns()
        console.stop()
    said = b"".join(chunk.data for chunk in console.chunks)
    with rig.checking():
        if not re.search(COUNTED_CALLS[monitor.name], said):
            raise WrongNumbers(f"expected {monitor.name} to count the calls, not {said[-600:]!r}")
    return watched_ns - (before_ns + call_ns()) / 2


def syscalls(rig: Rig) -> Iterator[Line]:
    with rig.workload("syscalls", "endless") as caller:
        monitors = (rig.ratetop("-j", "--summary", "--no-profile", "--syscalls", "-p", caller.pid),
                    perf("stat", "-e", "raw_syscalls:sys_enter", "-p", caller.pid),
                    Monitor("strace", ["strace", "-c", "-p", caller.pid], 0))
        ours, stat, strace = alternate(PING_PONG_ROUNDS, *(
            lambda each=each: added_to_a_call_ns(rig, each, caller.pid) for each in monitors))
    yield compare("Added to a system call by --syscalls", " ns", ours, "perf stat", stat, "2")
    yield compare("Added to a system call by --syscalls", " ns", ours, "strace -c", strace, "1/100")


class Flood(NamedTuple):
    own_ns: float  # for each fault, like the next
    charged_ns: float
    faults_per_s: float
    lost: float


def check_fault_profile(screen: Screen, faults_per_s: float) -> None:
    screen.require(faults_per_s > LEAST_FAULTS_PER_S, "over 200,000 faults a second")
    screen.require(screen.number(r"lost (\S+),") == 0, "no lost samples")
    screen.require_near(screen.number(r"got (\S+)/s"), faults_per_s, 0.15 * faults_per_s,
                        "samples a second")
    hot, cold = (screen.number(rf"^ +(\S+)% .* {name} ") for name in ("fault_a", "fault_b"))
    screen.require_near(hot / cold, 3, 0.03, "fault_a over fault_b")


def watch_flood(rig: Rig, monitor: Monitor, pid: int) -> Flood:
    counters = [lambda: gauges.minor_faults(pid), lambda: gauges.cpu_ns(pid)]
    alone_faults, alone_ns = rates(counters, lambda: time.sleep(0.4))
    with rig.warmed_up(monitor._replace(warm_up_s=1.5)) as console:
        usages = []
        faults, watched_ns = rates(counters, lambda: usages.append(measure_usage(console)))
    screen = last_screen(console.chunks)
    with rig.checking():
        if monitor.name == "ratetop":
            check_fault_profile(screen, faults)
        else:
            screen.require("fault_a" in screen.text, "a peer at work")
    return Flood(usages[0].own_pct * 1e7 / faults, watched_ns / faults - alone_ns / alone_faults,
                 faults, screen.number(r"lost:? (?:\d+/)?([\d,]*\d)"))


@contextmanager
def flood(rig: Rig) -> Iterator[int]:
    with rig.workload("bursts", 1 << 40, 0) as bursts:
        yield bursts.pid


def faults(rig: Rig) -> Iterator[Line]:
    monitors = (rig.ratetop(*EVERY_FAULT), perf("top", "-d", 1, "-e", "page-faults", "-c", 1))
    with flood(rig) as pid:
        ours, top = alternate(FAULT_ROUNDS, *(
            lambda each=each: watch_flood(rig, each, pid) for each in monitors))
    yield compare("Every page fault sampled: CPU per sample", " ns", [run.own_ns for run in ours],
                  "perf top", [run.own_ns for run in top], "1/2")
    yield remark("charged to the watched task", " ns", [run.charged_ns for run in ours],
                 "perf top", [run.charged_ns for run in top])
    yield remark("faults a second", "k", [run.faults_per_s / 1000 for run in ours], "perf top",
                 [run.faults_per_s / 1000 for run in top])
    yield bound("Every page fault sampled: lost, in all", "", [sum(run.lost for run in ours)], 0)
