"""A program on a pseudo-terminal of its own. Unlike tmux, this adds no process to the machine."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path
from typing import NamedTuple, Sequence

COLUMNS, LINES = 120, 40
PATIENCE_S = 30


class Chunk(NamedTuple):
    at_s: float
    data: bytes


class Console:
    """`home` keeps the user's configuration files away from the program."""

    def __init__(self, command: Sequence[object], home: Path) -> None:
        self._fd, far_end = os.openpty()
        self.resize(COLUMNS, LINES)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "screen-256color",
               "LC_ALL": "C.UTF-8"}
        self.chunks: list[Chunk] = []
        self.started_s = time.monotonic()
        self._popen = subprocess.Popen(["setsid", "--ctty", *map(str, command)], env=env, cwd=home,
                                       stdin=far_end, stdout=far_end, stderr=far_end)
        self.pid = self._popen.pid
        os.close(far_end)

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, *_: object) -> None:
        if self._popen.poll() is None:
            self._popen.kill()
            self._popen.wait()
        os.close(self._fd)

    def resize(self, columns: int, lines: int) -> None:
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def type(self, keys: str) -> None:
        os.write(self._fd, keys.encode())

    def read(self, patience_s: float) -> bool:
        """Takes one chunk of output, if it comes in time. Raises EOFError if none ever will."""
        if not select.select([self._fd], [], [], max(patience_s, 0))[0]:
            return False
        try:
            data = os.read(self._fd, 1 << 16)
        except OSError:
            last_words = b"".join(chunk.data for chunk in self.chunks[-5:])[-600:]
            raise EOFError(f"{self._popen.args} ended with status {self._popen.wait()}: "
                           f"{last_words!r}") from None
        self.chunks.append(Chunk(time.monotonic(), data))
        return True

    def run_for(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0:
            self.read(left_s)

    def await_repaint(self, quiet_s: float = 0.1) -> float:
        """Waits for output, and then for that much quiet. Returns when the output ended."""
        if not self.read(PATIENCE_S):
            raise TimeoutError(f"{self._popen.args} writes nothing")
        while self.read(quiet_s):
            pass
        return self.chunks[-1].at_s

    def await_text(self, text: str) -> float:
        """Returns when that text, which must hold no space, was first written."""
        seen = b"".join(chunk.data for chunk in self.chunks)
        while text.encode() not in seen:
            if time.monotonic() > self.started_s + PATIENCE_S:
                raise TimeoutError(f"{self._popen.args} never shows {text}")
            if self.read(1):
                seen = seen[-len(text):] + self.chunks[-1].data
        return self.chunks[-1].at_s

    def stop(self) -> int:
        """Interrupts the program, and returns its exit status."""
        self._popen.send_signal(signal.SIGINT)
        try:
            self.run_for(PATIENCE_S)
        except EOFError:
            return self._popen.returncode
        raise TimeoutError(f"{self._popen.args} ignores SIGINT")
