"""The monitors, the workloads, and the way in which every scenario measures."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence, TypeVar

from . import gauges
from .console import Console
from .screens import WrongNumbers

# By the next repaint, ratetop's profile covers its 5 s and its history has begun to pack frames.
RATETOP_WARM_UP_S = 5.5
PEER_WARM_UP_S = 1.5
REFRESHES = 3

T = TypeVar("T")


class Monitor(NamedTuple):
    name: str
    command: Sequence[object]
    warm_up_s: float


class Workload(NamedTuple):
    pid: int
    said: list[str]


class Usage(NamedTuple):
    """Over whole refreshes, in steady state. Percentages are of one CPU."""

    own_pct: float
    watched_pct: float
    refresh_ms: float
    peak_mib: float


HTOP = Monitor("htop", ["htop", "-d", 10], PEER_WARM_UP_S)


def perf(tool: str, *options: object) -> Monitor:
    """In a mount namespace of its own, since perf may mount tracefs."""
    return Monitor(f"perf {tool}", ["unshare", "-m", "perf", tool, *options], PEER_WARM_UP_S)


def total_cpu_ns(pids: Sequence[int]) -> int:
    return sum(map(gauges.cpu_ns, pids))


def rates(counters: list[Callable[[], int]], wait: Callable[[], object]) -> list[float]:
    """How fast each counter rises, per second, during `wait`."""
    start_s, before = time.monotonic(), [counter() for counter in counters]
    wait()
    elapsed_s = time.monotonic() - start_s
    return [(counter() - then) / elapsed_s for counter, then in zip(counters, before)]


def cpu_pct(pids: Sequence[int], seconds: float) -> float:
    return rates([lambda: total_cpu_ns(pids)], lambda: time.sleep(seconds))[0] / 1e7


def measure_usage(console: Console, watched: Sequence[int] = ()) -> Usage:
    """Begins and ends in the quiet after a repaint, so that no refresh is counted in part."""
    def read_clocks() -> tuple[int, int, int]:
        return time.monotonic_ns(), gauges.cpu_ns(console.pid), total_cpu_ns(watched)

    console.await_repaint()
    before = read_clocks()
    console.run_for(REFRESHES - 0.6)
    console.await_repaint()
    wall_ns, own_ns, watched_ns = (now - then for now, then in zip(read_clocks(), before))
    return Usage(100 * own_ns / wall_ns, 100 * watched_ns / wall_ns,
                 own_ns / 1e6 / min(REFRESHES, round(wall_ns / 1e9)),
                 gauges.peak_resident_bytes(console.pid) / gauges.MIB)


class Rig:
    def __init__(self, build: Path, home: Path) -> None:
        self._build = build
        self._home = home
        self._ratetop: str | Path = build / "ratetop"
        self.wrong_runs = 0

    def ratetop(self, *options: object) -> Monitor:
        return Monitor("ratetop", [self._ratetop, *options], RATETOP_WARM_UP_S)

    def with_ratetop(self, program: str) -> "Rig":
        """For another build, whose wrong numbers are printed but fail nothing."""
        other = Rig(self._build, self._home)
        other._ratetop = program
        return other

    def program(self, name: str) -> Path:
        return self._build / "workloads" / name

    def start(self, monitor: Monitor) -> Console:
        return Console(monitor.command, self._home)

    @contextmanager
    def warmed_up(self, monitor: Monitor) -> Iterator[Console]:
        with self.start(monitor) as console:
            console.run_for(monitor.warm_up_s)
            yield console

    @contextmanager
    def workload(self, name: str, *arguments: object) -> Iterator[Workload]:
        command = [self.program(name), *map(str, arguments)]
        with subprocess.Popen(command, env={"WORKLOAD_SAYS_READY": "1"}, text=True,
                              stdout=subprocess.PIPE, start_new_session=True) as process:
            try:
                said = []
                while (line := process.stdout.readline()) != "ready\n":
                    if not line:
                        sys.exit(f"bench: the workload {name} did not start")
                    said.append(line)
                yield Workload(process.pid, said)
            finally:
                os.killpg(process.pid, signal.SIGTERM)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A run with wrong numbers fails the benchmark, but the other figures are still taken."""
        try:
            yield
        except WrongNumbers as wrong:
            self.wrong_runs += 1
            print(f"bench: {wrong}", file=sys.stderr)


@contextmanager
def players(rig: Rig) -> Iterator[tuple[int, int]]:
    with rig.workload("pingpong") as workload:
        ping = workload.pid
        yield ping, int(Path(f"/proc/{ping}/task/{ping}/children").read_text())


def alternate(rounds: int, *runs: Callable[[], T]) -> list[list[T]]:
    """Each run's results by round. Every other round goes backwards, so that drift cancels."""
    results: list[list[T]] = [[] for _ in runs]
    order = list(zip(runs, results))
    for _ in range(rounds):
        for run, its_results in order:
            its_results.append(run())
        order.reverse()
    return results
