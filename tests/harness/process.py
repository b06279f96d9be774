"""Running programs, their output as it comes, and the control fifo."""

import os
import select
import subprocess
import tempfile
import time
from dataclasses import dataclass
from signal import SIGINT, SIGKILL

import pytest

from .machine import TIMEOUT_S
from .report import Report, parse_line


@dataclass
class Result:
    status: int
    raw_stdout: bytes
    stderr: str

    @property
    def stdout(self):
        return self.raw_stdout.decode()

    @property
    def report(self):
        return Report(self.stdout)


class LineReader:
    def __init__(self, fd):
        self.fd = fd
        self.seen = bytearray()
        self.used = 0

    def _read_more(self, deadline):
        if not select.select([self.fd], [], [], max(deadline - time.monotonic(), 0))[0]:
            pytest.fail(f"timed out waiting for output after {bytes(self.seen[-500:])!r}")
        more = os.read(self.fd, 1 << 16)
        self.seen += more
        return bool(more)

    def line(self):
        """The next line without its end, or None once the writer has left."""
        deadline = time.monotonic() + TIMEOUT_S
        while (end := self.seen.find(b"\n", self.used)) < 0:
            if not self._read_more(deadline):
                return None
        line, self.used = self.seen[self.used:end], end + 1
        return line.decode()

    def everything(self, timeout_s):
        deadline = time.monotonic() + timeout_s
        while self._read_more(deadline):
            pass
        return bytes(self.seen)


class Process:
    """A program in a process group of its own, which is killed when the test ends."""

    def __init__(self, command, env, cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE):
        self._stderr = tempfile.TemporaryFile(mode="a+b")
        self.popen = subprocess.Popen(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout,
                                      stderr=self._stderr, start_new_session=True)
        self.pid = self.popen.pid
        self._reader = LineReader(self.popen.stdout.fileno()) if self.popen.stdout else None

    @property
    def stderr(self):
        return os.pread(self._stderr.fileno(), 1 << 20, 0).decode(errors="replace")

    def signal(self, number):
        self.popen.send_signal(number)

    def line(self):
        line = self._reader.line()
        assert line is not None, f"the output ended; stderr: {self.stderr}"
        return line

    def header(self):
        """The first JSON line. Once it is there, ratetop has opened everything."""
        line = parse_line(self.line())
        assert line["type"] == "header"
        return line

    def interval(self, condition=lambda interval: True):
        """The next JSON interval that meets the condition."""
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            line = parse_line(self.line())
            if line["type"] == "interval" and condition(line):
                return line
            assert time.monotonic() < deadline, f"no interval met the condition; the last: {line}"

    def finish(self, timeout_s=TIMEOUT_S):
        """Waits for the end. The result has all of the output, also what was read before."""
        stdout = self._reader.everything(timeout_s) if self._reader else b""
        status = self.popen.wait(timeout_s)
        stderr = self.stderr
        assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
        return Result(status, stdout, stderr)

    def stop(self, number=SIGINT):
        self.signal(number)
        return self.finish()

    def close(self):
        try:
            os.killpg(self.pid, SIGKILL)
        except ProcessLookupError:
            pass
        self.popen.wait()
        for stream in (self.popen.stdin, self.popen.stdout, self._stderr):
            if stream:
                stream.close()


class Control:
    """A pair of fifos. Pass `option` to ratetop, then `send` lines."""

    def __init__(self, directory):
        self.path, self.ack_path = directory / "control", directory / "ack"
        for path in (self.path, self.ack_path):
            os.mkfifo(path)
            path.chmod(0o666)
        self.option = f"--control=fifo:{self.path},{self.ack_path}"
        self._fd = os.open(self.path, os.O_RDWR)
        self._answers = LineReader(os.open(self.ack_path, os.O_RDWR))

    def ask(self, line):
        """Returns the answer: "ack" or "error: why"."""
        os.write(self._fd, line.encode() + b"\n")
        return self._answers.line()

    def send(self, line):
        assert self.ask(line) == "ack"

    def close(self):
        os.close(self._fd)
        os.close(self._answers.fd)
