"""Builds the binaries whose symbols are under test, and reads the profiles taken of them."""

import re
import shutil
import subprocess

import pytest

from .machine import PROJECT

SPIN = PROJECT / "tests/workloads/spin.c"
FIXTURES = PROJECT / "tests/e2e/fixtures"

# Samples of user code alone, so that a busy machine's interrupts do not dilute the shares.
SAMPLING = ("--sample-event", "cpu-clock:u", "-F", 4000, "-I", "100ms")


def tool(*words, **how):
    """Runs a build tool, or skips the test if there is none."""
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    return subprocess.run([str(word) for word in words], check=True, **how)


def build(path, source, *flags, linker=None):
    if linker and not shutil.which(f"ld.{linker}"):
        pytest.skip(f"ld.{linker} is not installed")
    tool("gcc", "-O1", "-D_GNU_SOURCE", "-o", path, source, *flags,
         *([f"-fuse-ld={linker}"] if linker else []))
    return path


def build_library(path, *flags, **how):
    """spin, with library_main for its main."""
    return build(path, SPIN, "-shared", "-fPIC", "-Dmain=library_main", *flags, **how)


def start(lab, *words, **how):
    """Starts a fixture, and waits for it to say that it is ready."""
    process = lab.spawn(*words, env={"WORKLOAD_SAYS_READY": 1}, **how)
    assert process.line() == "ready"
    return process


def gather(watcher, samples):
    """Lets a running `ratetop -j` take that many more samples, and returns its whole profile."""
    def has_enough(interval):
        nonlocal samples
        samples -= interval["profile"]["samples"]
        return samples <= 0

    watcher.interval(has_enough)
    result = watcher.stop()
    assert result.status == 0, result.stderr
    return result.report.summary["profile"]


def attach(lab, process, *options, **how):
    watcher = lab.start("-j", *SAMPLING, "-p", process.pid, *options, **how)
    watcher.header()
    return watcher


def profile_of(lab, process, *options, samples=150, **how):
    return gather(attach(lab, process, *options, **how), samples)


def share(profile, symbol, object_name=None):
    """`symbol` is None for the addresses without a name."""
    return sum(entry["share"] for entry in profile["symbols"]
               if entry["symbol"] == symbol and object_name in (None, entry["object"]))


def names(profile):
    return {entry["symbol"] for entry in profile["symbols"]}


def folded_share(path, pattern):
    """The share of the folded stacks in which `pattern` is found."""
    stacks = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    print(stacks)
    matching = sum(int(weight) for stack, weight in stacks if re.search(pattern, stack))
    return matching / sum(int(weight) for _, weight in stacks)
