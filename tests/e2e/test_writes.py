"""Writes that are deleted before they reach a disk, under every source."""

import os
import sys

import pytest

from harness import NOBODY

MIB = 1 << 20
WRITE = "import os, time\nopen('data', 'wb').write(bytes(16 << 20))\n"
COMMANDS = {
    "at once": (sys.executable, "-c", WRITE + "os.unlink('data')"),
    "later": (sys.executable, "-c", WRITE + "time.sleep(0.3)\nos.truncate('data', 0)"),
    "by another process": ("sh", "-c", "head -c 16777216 /dev/zero >data; rm data; true"),
}


def written_here():
    with open("/proc/self/io") as file:
        return next(int(line.split()[1]) for line in file if line.startswith("write_bytes"))


@pytest.fixture
def on_disk(lab):
    before = written_here()
    (lab.directory / "probe").write_bytes(bytes(MIB))
    if written_here() == before:
        pytest.skip("the tests' directory is not on a disk")
    os.unlink(lab.directory / "probe")


@pytest.mark.parametrize("how", COMMANDS)
@pytest.mark.parametrize("source,user", [("bpf", None), ("cpu", None), ("task", None),
                                         ("proc", None), ("proc", NOBODY)])
def test_deleted_writes_are_not_storage_writes(lab, on_disk, source, user, how):
    lab.require_source(source, user)
    total = lab.measure("--source", source, "-I", "100ms", "--", *COMMANDS[how],
                        user=user).summary["total"]
    assert total["write_bytes"] < MIB and total["cancelled_write_bytes"] >= 15 * MIB


@pytest.mark.parametrize("source", ["bpf", "cpu", "task", "proc"])
def test_writes_that_are_kept_count(lab, on_disk, source):
    lab.require_source(source)
    total = lab.measure("--source", source, "--", sys.executable, "-c", WRITE).summary["total"]
    assert 16 * MIB <= total["write_bytes"] < 17 * MIB
