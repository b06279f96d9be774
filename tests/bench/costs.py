"""What one record or count costs the watched tasks: the source of the COST_OF_ constants.

One ratetop is started and stopped many times a second, since a machine's speed drifts by more than
is being measured. A round's figure is the extra CPU time for each unit of the workload's work.
"""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from . import gauges
from .rig import Rig, alternate, players, rates, total_cpu_ns
from .screens import WrongNumbers
from .verdicts import Line, remark

ROUNDS = 60
WINDOW_S = 0.04
SETTLE_S = 0.01
INTERRUPT_HZ = 20000
SWITCHES_PER_TRIP = 2


def extra_ns(rig: Rig, options: list[object], pids: list[int],
             work: Callable[[], int]) -> tuple[list[float], float]:
    """Also gives the median CPU time of a unit of work while it is watched."""
    with tempfile.TemporaryDirectory() as folder:
        control, answers, output = (Path(folder, name) for name in ("control", "ack", "output"))
        os.mkfifo(control)
        os.mkfifo(answers)
        monitor = rig.ratetop("-j", "--summary", "-o", output,
                              f"--control=fifo:{control},{answers}", *options)
        with (open(control, "r+b", 0) as ask, open(answers, "r+b", 0) as hear,
              rig.start(monitor) as console):
            def unit_ns(command: bytes) -> float:
                ask.write(command)
                hear.readline()
                time.sleep(SETTLE_S)
                cpu_ns, units = rates([lambda: total_cpu_ns(pids), work],
                                      lambda: time.sleep(WINDOW_S))
                return cpu_ns / max(units, 1)

            console.run_for(1)
            watched, alone = alternate(ROUNDS, lambda: unit_ns(b"enable\n"),
                                       lambda: unit_ns(b"disable\n"))
            console.stop()
        summary = json.loads(output.read_text().splitlines()[-1])
    if not set(pids) <= {task["pid"] for task in summary["tasks"]}:
        raise WrongNumbers(f"expected rows for the workload with {options}")
    return [on - off for on, off in zip(watched, alone)], statistics.median(watched)


def costs(rig: Rig) -> Iterator[Line]:
    with players(rig) as (ping, pong):
        def switch_ns(*options: object) -> tuple[list[float], float]:
            return extra_ns(rig, list(options), [ping, pong],
                            lambda: SWITCHES_PER_TRIP * gauges.read_calls(ping))

        counted, unit_ns = switch_ns()
        yield remark("a switch, with the governor engaged", " ns", counted, "in all", [unit_ns])
        yield remark("a switch and its record", " ns", switch_ns("--exact")[0])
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
