"""What a call: event costs beside perf stat, and how soon its first rate is on screen."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from . import gauges
from .rig import Rig, alternate
from .screens import WrongNumbers
from .verdicts import Line, bound, compare, remark

ROUNDS = 7
CALLS = 40_000
EVENT = "call:counted"
DEFINITIONS = Path("/sys/kernel/tracing/uprobe_events")
SPIN_NS = 20_000
WATCH_S = 3


@contextmanager
def perf_probe(program: Path) -> Iterator[str]:
    """The probe of `perf probe`, at the very same instruction."""
    symbols = subprocess.check_output(["objdump", "-F", "--disassemble=counted", program],
                                      text=True)
    offset = re.findall(r"<counted> \(File Offset: (0x\w+)\):", symbols)[0]
    name = f"bench_{os.getpid()}/counted"
    definitions = os.open(DEFINITIONS, os.O_WRONLY | os.O_APPEND)
    os.write(definitions, f"p:{name} {program}:{offset}".encode())
    try:
        yield name.replace("/", ":")
    finally:
        os.write(definitions, f"-:{name}".encode())
        os.close(definitions)


def call_ns(program: Path, *monitor: object) -> float:
    """By the workload's own CPU clock. Each monitor must report the number of calls."""
    done = subprocess.run([*map(str, monitor), "--", program, "timed", str(CALLS)], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if not re.search(rf'"{EVENT}":{CALLS}\b|^{CALLS},', done.stdout, re.MULTILINE):
        raise WrongNumbers(f"expected {CALLS} calls: {done.stdout[-300:]}")
    return int(re.findall(r"took (\d+)", done.stdout)[0]) / CALLS


@contextmanager
def spinner(rig: Rig) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([rig.program("callee"), "spin", str(SPIN_NS)], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def first_rate_ms(rig: Rig, pid: int) -> float:
    """Rows are drawn only with a frame, and a frame has every column."""
    with rig.start(rig.ratetop("-p", pid, "-e", EVENT)) as console:
        shown_s = console.await_text("total")
        console.stop()
    return 1000 * (shown_s - console.started_s)


def progress(process: subprocess.Popen) -> tuple[int, int]:
    process.stdin.write("\n")
    return int(process.stdout.readline().split()[0]), gauges.cpu_ns(process.pid)


def pace(before: tuple[int, int], after: tuple[int, int]) -> float:
    return (after[0] - before[0]) / (after[1] - before[1])


def rationed(rig: Rig, process: subprocess.Popen) -> tuple[float, float]:
    """The target's slow-down, and the error of the scaled count, in percent."""
    start = progress(process)
    time.sleep(WATCH_S / 2)
    alone = pace(start, progress(process))
    monitor = rig.ratetop("-j", "-p", process.pid, "-e", EVENT, "-I", f"{WATCH_S}s", "-n", 1)
    with subprocess.Popen(list(map(str, monitor.command)), text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as watcher:
        watcher.stdout.readline()
        start = progress(process)
        counted = json.loads(watcher.stdout.readline())["total"]["counts"][EVENT]
        end = progress(process)
        watcher.stdout.read()
    return 100 * (1 - pace(start, end) / alone), 100 * (counted / (end[0] - start[0]) - 1)


def calls(rig: Rig) -> Iterator[Line]:
    program = rig.program("callee")
    with perf_probe(program) as event:
        ours, perfs = alternate(
            ROUNDS, lambda: call_ns(program, *rig.ratetop("-j", "-e", EVENT).command),
            lambda: call_ns(program, "perf", "stat", "-x,", "-e", event))
    yield compare("A hit of a call: event", " ns", ours, "perf stat", perfs, "1")
    with spinner(rig) as process:
        yield bound("To the first rate of calls", " ms",
                    [first_rate_ms(rig, process.pid) for _ in range(3)], 1000)
        slowdowns, errors = zip(*(rationed(rig, process) for _ in range(3)))
    yield bound("Slow-down by a hot probe, attached", "%", list(slowdowns), 5)
    yield remark("error of its scaled count", "%", list(errors))
