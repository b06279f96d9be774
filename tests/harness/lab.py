"""The `lab` fixture: starts things for one test, and ends them all afterwards.

    faulter = lab.workload("faulter", 1000, user=NOBODY)
    report = lab.measure("-p", faulter.pid, "--duration", "1s", user=NOBODY)
    assert rate(report.summary["total"]) == pytest.approx(1000, rel=0.01)

Arguments may be numbers or paths. Everything that starts a program also takes `user` (ROOT or
NOBODY), `env` (additions; None removes one) and `prefix` (words such as taskset or prlimit, which
run before the user changes). What starts ratetop also takes `sanitized`.
"""

import os
import tempfile
from pathlib import Path

import pytest

from .machine import TIMEOUT_S, as_user, bpf_allowed, perf_allowed
from .process import Control, Process
from .terminal import Terminal

INHERITED = ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS")


class Lab:
    def __init__(self, programs, directory):
        self.programs = programs
        self.directory = directory  # the working directory; every user can write there
        self._started = []

    def close(self):
        for thing in reversed(self._started):
            thing.close()

    def _own(self, thing):
        self._started.append(thing)
        return thing

    def _subdirectory(self):
        path = Path(tempfile.mkdtemp(dir=self.directory))
        path.chmod(0o777)
        return path

    def _environment(self, changes):
        env = {name: os.environ.get(name) for name in INHERITED}
        env.update(HOME=self.directory, LC_ALL="C.UTF-8", TZ="UTC", TERM="xterm")
        env.update(changes or {})
        return {name: str(value) for name, value in env.items() if value is not None}

    @staticmethod
    def _words(words, user, prefix):
        return [word if isinstance(word, bytes) else str(word)
                for word in (*prefix, *as_user(user), *words)]

    @staticmethod
    def require_source(source, user=None):
        """Skips the test if this user cannot have that source here."""
        if source != "proc" and not (bpf_allowed(user) if source == "bpf"
                                     else perf_allowed(user, cpu_wide=source == "cpu")):
            pytest.skip(f"the {source} source is refused to {user or 'this user'} here")

    def require_prefix(self, prefix, what):
        """Skips the test unless these words, such as unshare's, can run a program here."""
        if self.spawn("true", prefix=prefix).finish().status != 0:
            pytest.skip(f"needs {what}")

    def program(self, name):
        """The path of a workload, for ratetop to launch."""
        return self.programs.workload(name)

    def spawn(self, *words, user=None, env=None, prefix=(), **streams):
        """Starts any program. `streams` are stdin and stdout, as for Popen."""
        return self._own(Process(self._words(words, user, prefix), self._environment(env),
                                 self.directory, **streams))

    def workload(self, name, *arguments, env=None, **how):
        """Starts a workload, and returns once it is ready."""
        process = self.spawn(self.program(name), *arguments,
                             env={"WORKLOAD_SAYS_READY": 1, **(env or {})}, **how)
        assert process.line() == "ready"
        return process

    def start(self, *arguments, sanitized=False, **how):
        """Starts ratetop. With -j, read it through header() and interval()."""
        return self.spawn(self.programs.ratetop(sanitized), *arguments, **how)

    def run(self, *arguments, timeout_s=TIMEOUT_S, **how):
        """Runs ratetop to its end, whatever its status."""
        return self.start(*arguments, **how).finish(timeout_s)

    def measure(self, *arguments, **how):
        """Runs ratetop -j, which must succeed, and returns its Report."""
        result = self.run("-j", *arguments, **how)
        assert result.status == 0, result.stderr
        return result.report

    def control(self):
        return self._own(Control(self._subdirectory()))

    def terminal(self, *words, size=(80, 24), user=None, env=None, prefix=()):
        """Starts any program in tmux. To change its TERM, use prefix=["env", "TERM=..."]."""
        return self._own(Terminal(self._words(words, user, prefix), self._environment(env),
                                  self._subdirectory(), self.directory, size))

    def screen(self, *arguments, sanitized=False, **how):
        """Starts ratetop in tmux."""
        return self.terminal(self.programs.ratetop(sanitized), *arguments, **how)
