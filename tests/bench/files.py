"""What --io costs: beside --syscalls for each call, and beside iotop and atop for itself."""

import re
import shutil
import sys
import time
from typing import Iterator

from . import gauges
from .rig import PEER_WARM_UP_S, Monitor, Rig, alternate, rates
from .screens import WrongNumbers
from .storms import ALONE_S, PING_PONG_ROUNDS, SETTLE_S
from .verdicts import Line, compare, remark

OWN_CPU_S = 3
# What each option's JSON must hold once it has counted the workload's reads.
COUNTED = {"--io": rb'"name":"(/dev/zero|:\d+)","read_bytes":\d{4}',
           "--syscalls": rb'"name":"read","calls":\d{4}'}
PEERS = (Monitor("iotop", ["iotop-c", "-d", 1], PEER_WARM_UP_S),
         Monitor("atop", ["atop", "-d", 1], PEER_WARM_UP_S))


def added_to_a_read_ns(rig: Rig, option: str, pid: int) -> float:
    """In the workload's CPU time, so that other work on the machine does not count."""
    def read_ns() -> float:
        cpu_ns, reads = rates([lambda: gauges.cpu_ns(pid), lambda: gauges.read_calls(pid)],
                              lambda: time.sleep(ALONE_S))
        return cpu_ns / max(reads, 1)

    before_ns = read_ns()
    with rig.start(rig.ratetop("-j", "-I", 200, "--no-profile", option, "-p", pid)) as console:
        while not re.search(COUNTED[option], b"".join(chunk.data for chunk in console.chunks)):
            if time.monotonic() - console.started_s > 30:
                raise WrongNumbers(f"expected {option} to count the reads")
            console.run_for(SETTLE_S)
        watched_ns = read_ns()
        console.stop()
    return watched_ns - (before_ns + read_ns()) / 2


def own_cpu_pct(rig: Rig, monitor: Monitor) -> float:
    with rig.warmed_up(monitor) as console:
        [cpu_ns] = rates([lambda: gauges.cpu_ns(console.pid)], lambda: console.run_for(OWN_CPU_S))
        console.stop()
    return cpu_ns / 1e7


def io(rig: Rig) -> Iterator[Line]:
    for peer in PEERS:
        if not shutil.which(str(peer.command[0])):
            sys.exit(f"bench: {peer.command[0]} is not installed; run make deps bench")
    for mode, what in (("echo", "a TCP write and read"), ("endless", "a read")):
        with rig.workload("mover", mode) as reader:
            ours, syscalls = alternate(PING_PONG_ROUNDS, *(
                lambda option=option: added_to_a_read_ns(rig, option, reader.pid)
                for option in COUNTED))
        yield compare(f"Added to {what} by --io", " ns", ours, "--syscalls", syscalls, "2")
    with rig.workload("mover", "endless"):
        own = own_cpu_pct(rig, rig.ratetop("--no-profile", "--io"))
        for peer in PEERS:
            yield remark("own CPU, on screen", "%", [own], peer.name, [own_cpu_pct(rig, peer)])
