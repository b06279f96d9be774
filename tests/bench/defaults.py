"""What the default screen costs in all: its own CPU plus the watched tasks', and their pace."""

import time
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Callable, Iterator

from . import gauges
from .crowds import crowd, watch
from .rig import HTOP, Rig, alternate, players, rates
from .screens import last_screen
from .verdicts import Line, bound, compare, remark
from .waits import busy_database, free_port, queries, running

ROUNDS = 7
# The probes start with the fourth interval, and that for system calls returns every 3 s.
SETTLE_S = 2.5
WATCHED_S = 3
ALONE_S = 1


def overhead(rig: Rig) -> Iterator[Line]:
    with crowd(rig, 50, 2, 50) as wakers:
        ours, htop = alternate(ROUNDS, lambda: watch(rig, rig.ratetop(), wakers),
                               lambda: watch(rig, HTOP, wakers))
    yield compare("Own plus charged CPU, 100 threads", "%",
                  [run.own_pct + run.charged_pct for run in ours],
                  "htop's own", [run.own_pct for run in htop], "1")
    yield remark("own", "%", [run.own_pct for run in ours])
    yield remark("charged", "%", [run.charged_pct for run in ours],
                 "htop", [run.charged_pct for run in htop])
    yield remark("the screen's estimate of that", "%",
                 [run.screen.number(r"(\S+)% in tasks") for run in ours])


def slowdown(rig: Rig, name: str, work: Callable[[], int]) -> Iterator[Line]:
    """Each round is against the pace just before and just after it."""
    def alone() -> float:
        return rates([work], lambda: time.sleep(ALONE_S))[0]

    slower, estimates, paces = [], [], [alone()]
    for _ in range(ROUNDS):
        with rig.start(rig.ratetop()) as console:
            console.run_for(SETTLE_S)
            watched, = rates([work], lambda: console.run_for(WATCHED_S))
        paces.append(alone())
        slower.append(100 * (sum(paces[-2:]) / 2 / watched - 1))
        estimates.append(last_screen(console.chunks).number(r"(\S+)% in tasks"))
    yield bound(f"{name} slower by, default screen", "%", slower, 1)
    yield remark("the screen's estimate, all CPUs together", "%", estimates)
    yield remark("a second, alone", "", paces)


@contextmanager
def busy_redis() -> Iterator[int]:
    """Yields the server's pid."""
    port = str(free_port())
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with TemporaryDirectory() as folder, running(server, folder) as redis:
        time.sleep(ALONE_S)
        with running(["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "get", "-n",
                      "2000000000"], folder):
            time.sleep(ALONE_S)
            yield redis.pid


def slowdowns(rig: Rig) -> Iterator[Line]:
    with players(rig) as (ping, _):
        yield from slowdown(rig, "Ping-pong", lambda: gauges.read_calls(ping))
    with busy_database():
        yield from slowdown(rig, "pgbench", queries)
    with busy_redis() as redis:
        yield from slowdown(rig, "Redis", lambda: gauges.read_calls(redis))
