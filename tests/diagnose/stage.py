"""Starts the programs of one case, measures their progress, and ends them."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from harness import servers
from harness.machine import BUILD, wait_until

from .cgroups import Cgroup

SOURCES = Path(__file__).parent / "programs"
BUILT = BUILD / "diagnose/programs"
CPUS = sorted(os.sched_getaffinity(0))
BASELINE_S = 0.6
# A victim is harmed if it keeps less than this share of its pace.
HARMED_SHARE = 0.75


def on_cpu(index):
    return ["taskset", "-c", CPUS[index % len(CPUS)]]


class Program:
    """Each writes a line for every job that it has done, and its failures to stderr."""

    def __init__(self, process, output):
        self.process, self.pid, self._output = process, process.pid, output

    def jobs(self):
        return self._output.read_bytes().count(b"\n")

    def last_line(self):
        return self._output.read_text().splitlines()[-1]

    def started(self):
        wait_until(self.jobs, lambda: f"a first job; stderr: {self.process.stderr}")
        return self

    def child(self):
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children")
        return int(wait_until(children.read_text, "a child").split()[0])


def meter(count):
    """Returns a function that tells how fast `count()` has grown since now."""
    first, start = count(), time.monotonic()
    return lambda: (count() - first) / (time.monotonic() - start)


def pace(count, seconds=BASELINE_S):
    per_s = meter(count)
    time.sleep(seconds)
    return per_s()


def slower(count, usual_per_s):
    """The proof that compares the pace from now on with the usual one."""
    per_s = meter(count)

    def proof():
        now = per_s()
        return now < HARMED_SHARE * usual_per_s, f"{now:.0f} jobs/s, of {usual_per_s:.0f}"

    return proof


def complains(program, pattern):
    """The proof that the program reports this failure from now on."""
    def count():
        return len(re.findall(pattern, program.process.stderr))

    before = count()
    return lambda: (count() > before, f"{count() - before} times '{pattern}'")


def any_of(*proofs, combine=any):
    def proof():
        harms, figures = zip(*(one() for one in proofs))
        return combine(harms), "; ".join(figures)

    return proof


def all_of(*proofs):
    return any_of(*proofs, combine=all)


class Stage:
    def __init__(self, lab, weight):
        self.lab = lab
        self.names = set()  # of its programs, since folded processes have no pid
        self._exits = contextlib.ExitStack()
        self.cgroup = Cgroup(f"ratetop-diagnose-{os.getpid()}")
        self._exits.callback(self.cgroup.close)
        self.cgroup.weigh(weight)
        self._common = self.cgroup.child("apps")
        # Progress goes to memory, so that no log is a load on the disk.
        self._logs = self._folder("/dev/shm")
        self.disk = self._folder("/var/tmp")

    def close(self):
        self._exits.close()

    def _folder(self, parent):
        return Path(self._exits.enter_context(
            tempfile.TemporaryDirectory(prefix="ratetop-diagnose-", dir=parent)))

    def path(self, name):
        return self.lab.directory / name

    def run(self, *words, cgroup=None, prefix=(), real_time=False):
        """Starts any program. Under cgroup v1, only the root cpu cgroup admits real-time tasks."""
        join = (cgroup or self._common).prefix(without="cpu" if real_time else None)
        self.names.add(Path(str(words[0])).name[:15])
        with tempfile.NamedTemporaryFile(dir=self._logs, delete=False) as output:
            process = self.lab.spawn(*words, stdout=output, prefix=[*join, *prefix])
        return Program(process, Path(output.name))

    def program(self, name, text):
        """Installs a script, which then runs under its own name."""
        self.names.add(name[:15])
        if not self.path(name).exists():
            self.path(name).write_text(text)
            self.path(name).chmod(0o755)
        return self.path(name)

    def python_program(self, name, job=None):
        """The function `job` of programs/apps.py, as a program called `name`."""
        return self.program(name, f"#!{sys.executable} -BS\nimport sys\n"
                                  f"sys.path[0] = {str(SOURCES)!r}\n"
                                  f"import apps\napps.main(apps.{job or name})\n")

    def python(self, name, *arguments, job=None, **how):
        return self.run(self.python_program(name, job), *arguments, **how)

    def script(self, name, text, **how):
        return self.run(self.program(name, f"#!/bin/sh\n{text}\n"), **how)

    def bank(self, *arguments):
        return self.run(BUILT / "bank", *arguments)

    def java(self, *arguments, options=()):
        compiler, source = servers.installed("javac"), SOURCES / "Shop.java"
        built = BUILT / "Shop.class"
        if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
            servers.output_of([compiler, "-d", BUILT, source])
        return self.run(servers.installed("java"), "-XX:-UsePerfData", *options, "-cp", BUILT,
                        "Shop", *arguments)

    def serve(self, server, *arguments, cgroup=None, prefix=(), **options):
        """`server` is one of harness.servers."""
        return self._exits.enter_context(
            server(*arguments, prefix=[*(cgroup or self._common).prefix(), *prefix], **options))

    def backend(self, name, address, *arguments, **how):
        """An HTTP server of apps.py, once it listens."""
        return self.python(name, address, *arguments, job="backend", **how).started()

    def network(self, setup="true"):
        """The words that run a program in a new network namespace, after the commands `setup`."""
        owner = self.run("sh", "-ec", f"ip link set lo up; {setup}; echo; exec sleep 120",
                         prefix=["unshare", "--net"])
        wait_until(lambda: owner.jobs() or owner.process.popen.poll() is not None, "a namespace")
        if not owner.jobs():
            pytest.skip(f"cannot set up a network namespace: {owner.process.stderr.strip()}")
        return ["nsenter", f"--net=/proc/{owner.pid}/ns/net"]

    def device(self):
        """MAJOR:MINOR of the whole disk that `self.disk` is on."""
        number = self.disk.stat().st_dev
        block = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
        if not block.exists():
            pytest.skip("/var/tmp is not on a block device")
        if shutil.disk_usage(self.disk).free < 2 << 30:
            pytest.skip("/var/tmp has less than 2 GiB free")
        whole = block.parent if (block / "partition").exists() else block
        return (whole / "dev").read_text().strip()

    @staticmethod
    def need_cpus(count):
        if len(CPUS) < count:
            pytest.skip(f"needs {count} CPUs")
