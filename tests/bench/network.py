"""What --net costs a stream of small messages over loopback, beside nethogs."""

import json
import time
from typing import Iterator, NamedTuple

from . import gauges
from .rig import Monitor, Rig, alternate, rates
from .screens import WrongNumbers
from .verdicts import Line, bound, compare, remark

MESSAGE_BYTES = 64
PACE_ROUNDS = 20
CPU_ROUNDS = 3
WINDOW_S = 0.1
WATCHED_S = 3
# Without -a it leaves out the loopback interface.
NETHOGS = Monitor("nethogs", ["nethogs", "-t", "-a", "lo"], 1.5)


class Pace(NamedTuple):
    slower_pct: float
    added_ns: float


def message_ns(pid: int) -> float:
    """In the sender's own CPU time, which others' use of its CPU does not change."""
    cpu_ns, messages = rates([lambda: gauges.cpu_ns(pid), lambda: gauges.write_calls(pid)],
                             lambda: time.sleep(WINDOW_S))
    return cpu_ns / max(messages, 1)


def watch_pace(rig: Rig, pid: int) -> Pace:
    """Against the pace just before and just after: a machine's speed drifts within seconds."""
    before_ns = message_ns(pid)
    with rig.start(rig.ratetop("-j", "-I", "250ms", "--no-profile", "--net")) as console:
        console.await_text('"seq":1,')
        watched_ns = message_ns(pid)
        console.stop()
    alone_ns = (before_ns + message_ns(pid)) / 2
    summary = json.loads(b"".join(chunk.data for chunk in console.chunks).splitlines()[-1])
    sent = [task["net_sent_bytes"] for task in summary["tasks"] if task["pid"] == pid]
    if not sent or not sent[0] or sent[0] % MESSAGE_BYTES:
        raise WrongNumbers(f"expected whole messages from the stream, not {sent}")
    return Pace(100 * (watched_ns / alone_ns - 1), watched_ns - alone_ns)


def own_pct(rig: Rig, monitor: Monitor) -> float:
    with rig.warmed_up(monitor) as console:
        return rates([lambda: gauges.cpu_ns(console.pid)],
                     lambda: console.run_for(WATCHED_S))[0] / 1e7


def network(rig: Rig) -> Iterator[Line]:
    with rig.workload("talker", "stream", MESSAGE_BYTES) as stream:
        paces = [watch_pace(rig, stream.pid) for _ in range(PACE_ROUNDS)]
        ours, theirs = alternate(CPU_ROUNDS, lambda: own_pct(rig, rig.ratetop("--net")),
                                 lambda: own_pct(rig, NETHOGS))
    yield bound("Small messages slowed by --net", "%", [pace.slower_pct for pace in paces], 4)
    yield remark("added to a send", " ns", [pace.added_ns for pace in paces])
    with rig.workload("talker", "echo", MESSAGE_BYTES) as echo:
        paces = [watch_pace(rig, echo.pid) for _ in range(PACE_ROUNDS)]
    yield remark("where one thread sends and receives", "%", [pace.slower_pct for pace in paces])
    yield compare("Own CPU with --net, on that stream", "%", ours, "nethogs", theirs, "1/5")
