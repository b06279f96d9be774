"""A cgroup for a case, in whichever hierarchy has each controller."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness.machine import wait_until

ROOT = Path("/sys/fs/cgroup")
UNIFIED = (ROOT / "cgroup.controllers").exists()
CONTROLLERS = ("cpu", "cpuacct", "memory", "pids", "blkio", "freezer")
PERIOD_US = 100_000
JOIN = 'for procs in $0; do echo $$ >"$procs" || exit; done; exec "$@"'


class Cgroup:
    def __init__(self, path):
        self.path = path
        self.children = []
        self.folders = sorted({self._folder(controller) for controller in CONTROLLERS})
        try:
            for folder in self.folders:
                folder.mkdir()
        except OSError as error:
            self.close()
            pytest.skip(f"cannot make a cgroup: {error}")

    def _folder(self, controller):
        return (ROOT if UNIFIED else ROOT / controller).resolve() / self.path

    def _set(self, controller, version_1, version_2):
        """Each version is a file's name and its new text."""
        name, text = version_2 if UNIFIED else version_1
        try:
            (self._folder(controller) / name).write_text(str(text))
        except OSError as error:
            pytest.skip(f"cannot set {name}: {error.strerror}")

    def child(self, name):
        if UNIFIED:
            offered = (self.folders[0] / "cgroup.controllers").read_text().split()
            (self.folders[0] / "cgroup.subtree_control").write_text(
                " ".join(f"+{word}" for word in offered))
        self.children.append(Cgroup(f"{self.path}/{name}"))
        return self.children[-1]

    def prefix(self, without=None):
        """The words that start a program in it."""
        folders = [folder for folder in self.folders
                   if UNIFIED or not without or folder != self._folder(without)]
        return ["sh", "-c", JOIN, " ".join(f"{folder}/cgroup.procs" for folder in folders)]

    def weigh(self, times):
        self._set("cpu", ("cpu.shares", 1024 * times), ("cpu.weight", 100 * times))

    def limit_cpu(self, cpus):
        quota_us = round(cpus * PERIOD_US)
        self._set("cpu", ("cpu.cfs_quota_us", quota_us), ("cpu.max", f"{quota_us} {PERIOD_US}"))

    def limit_memory(self, mib):
        self._set("memory", ("memory.limit_in_bytes", mib << 20), ("memory.max", mib << 20))

    def limit_processes(self, count):
        self._set("pids", ("pids.max", count), ("pids.max", count))

    def limit_writes(self, device, mib_per_s):
        self._set("blkio", ("blkio.throttle.write_bps_device", f"{device} {mib_per_s << 20}"),
                  ("io.max", f"{device} wbps={mib_per_s << 20}"))

    def freeze(self, frozen=True):
        self._set("freezer", ("freezer.state", "FROZEN" if frozen else "THAWED"),
                  ("cgroup.freeze", int(frozen)))

    def cpu_seconds(self):
        if UNIFIED:
            return int((self.folders[0] / "cpu.stat").read_text().split()[1]) / 1e6
        return int((self._folder("cpuacct") / "cpuacct.usage").read_text()) / 1e9

    def oom_kills(self):
        name = "memory.events" if UNIFIED else "memory.oom_control"
        words = (self._folder("memory") / name).read_text().split()
        return int(words[words.index("oom_kill") + 1])

    def pids(self):
        """Those of the cgroups below it too."""
        return {int(pid) for procs in self._folder("pids").rglob("cgroup.procs")
                for pid in procs.read_text().split()}

    def kill(self):
        pids = self.pids()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return pids

    def close(self):
        for child in self.children:
            child.close()
        if all(folder.exists() for folder in self.folders):
            self.kill()
            self.freeze(False)
            wait_until(lambda: not self.kill(), f"the end of every process in {self.path}")
        for folder in self.folders:
            wait_until(lambda: remove(folder), f"{folder} to be empty")


def remove(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()
