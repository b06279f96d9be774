"""What this machine permits, where the programs are, and how to run as another user."""

import ctypes
import functools
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / os.environ.get("BUILD", "build")
TIMEOUT_S = 20

# Values for `user`. None is whoever runs the tests.
ROOT = "root"
NOBODY = "nobody"

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319, "s390x": 331}
BPF = {"x86_64": 321, "aarch64": 280, "riscv64": 280, "ppc64le": 361, "s390x": 351}


class Programs:
    """Copies of the built programs in a directory that every user can reach.

    BUILD names the build directory. SANITIZED=1 runs every test on the sanitized ratetop.
    """

    def __init__(self, directory):
        self.directory = directory

    def ratetop(self, sanitized=False):
        sanitized = sanitized or os.environ.get("SANITIZED") == "1"
        return self._copy("sanitized/ratetop" if sanitized else "ratetop")

    def workload(self, name):
        return self._copy(f"workloads/{name}")

    def _copy(self, relative):
        copy = self.directory / relative
        if not copy.exists():
            if not (BUILD / relative).exists():
                pytest.fail(f"{BUILD / relative} is not built: run make test-programs")
            copy.parent.mkdir(exist_ok=True)
            copy.parent.chmod(0o755)
            shutil.copy(BUILD / relative, copy)
            copy.chmod(0o755)
        return str(copy)


def as_user(user):
    """The words that run a command as that user. An ordinary user stands in for NOBODY."""
    if user == ROOT and os.geteuid() != 0:
        pytest.skip("needs root")
    if user == NOBODY and os.geteuid() == 0:
        return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return []


@functools.lru_cache(maxsize=None)
def perf_allowed(user=None, cpu_wide=False):
    """Whether that user may count its own tasks, or whole CPUs. Asks the kernel, not ratetop."""
    exclude_kernel = 0 if cpu_wide else 1 << 5
    attr = struct.pack("IIQQQQQ", 1, 128, 0, 0, 0, 0, exclude_kernel).ljust(128, b"\0")
    pid, cpu = (-1, min(os.sched_getaffinity(0))) if cpu_wide else (0, -1)
    call = (PERF_EVENT_OPEN[platform.machine()], attr, pid, cpu, -1, 0)
    if as_user(user):
        script = f"import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(*{call!r}) < 0)"
        return subprocess.run([*as_user(user), sys.executable, "-Ic", script]).returncode == 0
    fd = ctypes.CDLL(None).syscall(*call)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


@functools.lru_cache(maxsize=None)
def bpf_allowed(user=None):
    """Whether that user may load ratetop's program. Asks the kernel and the build, not ratetop."""
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if user == NOBODY or release < (5, 15) or not Path("/sys/kernel/btf/vmlinux").exists():
        return False
    one_word_hash = struct.pack("IIII", 1, 4, 4, 1).ljust(128, b"\0")
    fd = ctypes.CDLL(None).syscall(BPF[platform.machine()], 0, one_word_hash, 128)
    if fd >= 0:
        os.close(fd)
    built = (BUILD / "ratetop").exists() and b"Dual MIT/GPL" in (BUILD / "ratetop").read_bytes()
    return fd >= 0 and built and os.geteuid() == 0 and perf_allowed(cpu_wide=True)


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def has_pmu():
    devices = Path("/sys/bus/event_source/devices")
    return (devices / "cpu").exists() or any(devices.glob("*/cpus"))


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_perf = pytest.mark.skipif(not perf_allowed(), reason="perf_event_open is refused here")
needs_cpu_wide = pytest.mark.skipif(
    not perf_allowed(cpu_wide=True), reason="CPU-wide perf events are refused here")
needs_bpf = pytest.mark.skipif(not bpf_allowed(), reason="BPF is refused here, or was not built")


def wait_until(condition, what, timeout_s=TIMEOUT_S):
    """Polls until `condition()` is true, and returns its value. `what` may be a function."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"timed out waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


def is_running(pid):
    """False for a zombie too."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
