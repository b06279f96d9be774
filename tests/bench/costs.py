"""What one record or count costs the watched tasks: the source of the COST_OF_ constants.

A machine's speed drifts within seconds by more than is being measured, so each of many rounds
compares ratetop's last moments with those just after it has gone. Stopping its counters would not
do: a task pays for stopped counters too.
"""

import json
import statistics
import time
from typing import Callable, Iterator

from . import gauges
from .rig import Rig, players, rates, total_cpu_ns
from .screens import WrongNumbers
from .verdicts import Line, remark

ROUNDS = 20
WINDOW_S = 0.06
SETTLE_S = 0.3
INTERRUPT_HZ = 20000
SWITCHES_PER_TRIP = 2


def extra_ns(rig: Rig, options: list[object], pids: list[int],
             work: Callable[[], int]) -> tuple[list[float], float]:
    """The CPU time added to a unit of work, by round, and what a watched unit takes in all."""
    def unit_ns() -> float:
        cpu_ns, units = rates([lambda: total_cpu_ns(pids), work], lambda: time.sleep(WINDOW_S))
        return cpu_ns / max(units, 1)

    watched, extra = [], []
    for _ in range(ROUNDS):
        with rig.start(rig.ratetop("-j", "--summary", *options)) as console:
            console.run_for(SETTLE_S)
            watched.append(unit_ns())
            console.stop()
        extra.append(watched[-1] - unit_ns())
        summary = json.loads(b"".join(chunk.data for chunk in console.chunks).splitlines()[-1])
        if not set(pids) <= {task["pid"] for task in summary["tasks"]}:
            raise WrongNumbers(f"expected rows for the workload with {options}")
    return extra, statistics.median(watched)


def costs(rig: Rig) -> Iterator[Line]:
    with players(rig) as (ping, pong):
        def switch_ns(*options: object) -> tuple[list[float], float]:
            return extra_ns(rig, ["--source", "cpu", *options], [ping, pong],
                            lambda: SWITCHES_PER_TRIP * gauges.read_calls(ping))

        counted, unit_ns = switch_ns()
        yield remark("a switch, with the governor engaged", " ns", counted, "in all", [unit_ns])
        yield remark("a switch and its record", " ns", switch_ns("--exact")[0])
        for what, options in (("a switch, with --waits", ["--waits"]),
                              ("a switch that reads one counter", ["--exact", "-e", "faults:u"])):
            yield remark(what, " ns", switch_ns("--source", "bpf", "--no-profile", *options)[0])
        yield remark("a switch, under the task source", " ns",
                     switch_ns("--source", "task", "-p", f"{ping},{pong}")[0])
        sampled, unit_ns = switch_ns("--sample-event", "cpu-clock", "-F", INTERRUPT_HZ)
        interrupts_per_switch = INTERRUPT_HZ * unit_ns / 1e9
        yield remark("a sample taken by an interrupt", " ns", [
            (ns - statistics.median(counted)) / interrupts_per_switch for ns in sampled])
    with rig.workload("bursts", 1 << 40, 0) as bursts:
        options = ["-e", "cs", "--sample-event", "page-faults", "-c", 1]
        yield remark("a sample of a software event", " ns", extra_ns(
            rig, options, [bursts.pid], lambda: gauges.minor_faults(bursts.pid))[0])
        yield remark("a fault, under the bpf source", " ns", extra_ns(
            rig, ["--source", "bpf", "--no-profile"], [bursts.pid],
            lambda: gauges.minor_faults(bursts.pid))[0])
