"""A large C++ library with debug information: Ceph's, as its osdmaptool balances a cluster."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from .runtimes import Command, Missing, perf, program, run

LAYOUT = "  {:<44}{:>9.2f}{:>9.2f}  {:<18}{}"


class Cost(NamedTuple):
    cpu_s: float
    peak_mib: float


def family(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def cost_of(command: Command) -> Cost:
    """With its children: perf leaves inlined frames to addr2line, and does not wait for it."""
    cpu_ticks: dict[int, int] = {}
    peak_kib = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):  # one of them has just ended
                kib = 0
                for pid in family(process.pid):
                    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                    cpu_ticks[pid] = int(fields[11]) + int(fields[12])
                    status = Path(f"/proc/{pid}/status").read_text()
                    kib += int(status.partition("VmHWM:")[2].split()[0])
                peak_kib = max(peak_kib, kib)
            time.sleep(0.01)
    return Cost(sum(cpu_ticks.values()) / os.sysconf("SC_CLK_TCK"), peak_kib / 1024)


def seconds_to_a_name(ratetop: Path, *options: object) -> float:
    ours, theirs = pty.openpty()
    start_s, shown = time.monotonic(), b""
    env = {"TERM": "xterm", "LINES": "50", "COLUMNS": "160"}
    with subprocess.Popen([ratetop, *map(str, options)], env=env, stdin=theirs, stdout=theirs,
                          stderr=theirs) as process:
        while b"crush_" not in shown and select.select([ours], [], [], 10)[0]:
            shown += os.read(ours, 1 << 16)
        elapsed_s = time.monotonic() - start_s
        process.kill()
    os.close(ours)
    os.close(theirs)
    return elapsed_s


def line(what: str, ours: float, other: float, other_name: str, limit: float = 1) -> str:
    verdict = "met" if ours <= limit * other else "MISSED"
    return LAYOUT.format(what, ours, other, other_name, verdict)


def measure(ratetop: Path) -> str:
    tool = program("osdmaptool")
    run(tool, "--createsimple", 600, "--with-default-pool", "--pg-bits", 9, "map")
    work = [tool, "map", "--mark-up-in", "--upmap", os.devnull, "--upmap-deviation", "1"]
    stacks = ["--call-graph", "dwarf", "-F", 499]
    with subprocess.Popen(work, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as target:
        try:
            plain_s = seconds_to_a_name(ratetop, "-p", target.pid)
            inlined_s = seconds_to_a_name(ratetop, "-g", "-p", target.pid)
            with subprocess.Popen([str(word) for word in perf(
                    "record", "-o", "perf.data", "-e", "cpu-clock", *stacks, "-p", target.pid,
                    "--", "sleep", 3)],
                    stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
                ours = cost_of([ratetop, "-b", "--sample-event", "cpu-clock", *stacks, "--duration",
                                "3s", "--folded", "folded", "-p", target.pid])
        finally:
            target.send_signal(signal.SIGKILL)
    if "_[i];" not in Path("folded").read_text():
        raise Missing("there are no inlined frames: install librados2-dbg")
    theirs = cost_of(perf("report", "-i", "perf.data", "--stdio", "--inline"))
    return "\n".join([
        "large",
        line("seconds to a name on screen, with -g", inlined_s, plain_s, "without -g", 1.25),
        line("CPU seconds, sampling included", ours.cpu_s, theirs.cpu_s, "perf report"),
        line("peak MiB", ours.peak_mib, theirs.peak_mib, "perf report"),
    ])
