"""A machine that never repeats itself: new processes, new threads and new binaries."""

import os
import struct
import subprocess
from pathlib import Path

SPAWNS_PER_S = 200
BUILD_ID_BYTES = 20
BUILD_ID_NOTE = struct.pack("III", 4, BUILD_ID_BYTES, 3) + b"GNU\0"


class Churn:
    def __init__(self, workloads: Path, scratch: Path) -> None:
        self.binaries = 0
        self._workloads = workloads
        self._scratch = scratch
        self._spin = (workloads / "spin").read_bytes()
        self._spawner = subprocess.Popen(
            [workloads / "spawner", "-r", str(SPAWNS_PER_S), str(1 << 40), "20"])
        self._brief: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Churn":
        return self

    def __exit__(self, *_: object) -> None:
        self._spawner.kill()
        self._spawner.wait()
        self._reap()

    def _reap(self) -> None:
        for process in self._brief:
            process.wait()
        for binary in self._scratch.glob("spin-*"):
            binary.unlink()

    def _new_binary(self) -> Path:
        """Its name and its build id are new, so that no cache can take it for an earlier one."""
        self.binaries += 1
        before, note, after = self._spin.partition(BUILD_ID_NOTE)
        path = self._scratch / f"spin-{self.binaries}"
        path.write_bytes(before + note + os.urandom(BUILD_ID_BYTES) + after[BUILD_ID_BYTES:]
                         if note else self._spin)
        path.chmod(0o755)
        return path

    def step(self) -> None:
        """Starts the next brief processes, if the last ones have ended."""
        if any(process.poll() is None for process in self._brief):
            return
        self._reap()
        self._brief = [
            subprocess.Popen([self._new_binary(), "-d", "0.05"]),
            subprocess.Popen([self._workloads / "threads", "-f", "2000", "-d", "0.15", "8"]),
        ]
