"""What the tests of call: and usdt: events share."""

import os
import subprocess
from pathlib import Path

import pytest

from .machine import perf_allowed
from .report import count

DEFINITIONS = Path("/sys/kernel/tracing/uprobe_events")
KINDS = ("call:Counted", "call:counted", "usdt:callee:guarded", "call:libc:memset", "call:memcpy")
# The workload calls vector_first only where the CPU has AVX.
X86_KINDS = ("call:checks_stack",) if os.uname().machine == "x86_64" else ()


def require_uprobes():
    if os.geteuid() != 0 or not perf_allowed(cpu_wide=True) or not DEFINITIONS.exists():
        pytest.skip("needs root, and uprobes in tracefs")


def start_callee(lab, program, mode, number, **how):
    process = lab.spawn(program, mode, number, stdin=subprocess.PIPE, **how)
    assert process.line() == "ready"
    return process


def ask(callee):
    """Makes it answer, and returns its own count of calls and its semaphore."""
    callee.popen.stdin.write(b"\n")
    callee.popen.stdin.flush()
    return [int(word) for word in callee.line().split()]


def total(report, event="call:counted"):
    return count(report.summary["total"], event)


def check_kinds(report, calls):
    assert total(report, "call:Counted") == calls
    assert total(report, "call:counted") == 0
    assert total(report, "usdt:callee:guarded") == 2 * calls
    for event in "call:libc:memset", "call:memcpy":
        assert calls <= total(report, event) < calls + 50  # libc calls them too
    for event in X86_KINDS:
        assert total(report, event) == calls
