"""What a running process has used so far, as the kernel accounts it."""

import os
import time
from pathlib import Path

MIB = 1 << 20


def cpu_ns(pid: int) -> int:
    """Of all its threads, from its CPU clock: /proc/PID/stat has only ticks of 10 ms."""
    scheduler_clock = 2
    return time.clock_gettime_ns(~pid << 3 | scheduler_clock)


def _status_bytes(pid: int, field: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"\n{field}:")[2].split()[0]) << 10


def resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmRSS")


def peak_resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmHWM")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def read_calls(pid: int) -> int:
    return int(Path(f"/proc/{pid}/io").read_text().partition("syscr:")[2].split()[0])


def write_calls(pid: int) -> int:
    return int(Path(f"/proc/{pid}/io").read_text().split("syscw:")[1].split()[0])


def minor_faults(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[7])
