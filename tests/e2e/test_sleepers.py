"""Tasks that do nothing, and sums of memory, under every source."""

import os
import time
from pathlib import Path

import pytest

from harness import check_rows_add_up, wait_until

BRIEFLY = ("--duration", "200ms")
MIB = 1 << 20


@pytest.fixture(params=["bpf", "cpu", "task", "proc"])
def source(request, lab):
    lab.require_source(request.param)
    return ("--source", request.param)


def row_of(interval, pid):
    return next((row for row in interval["tasks"] if row["pid"] == pid), None)


def zombies_of(interval, parent):
    return [row for row in interval["tasks"] if row["ppid"] == parent.pid and row["state"] == "Z"]


def start_asleep(lab, *arguments):
    process = lab.workload("holder", *arguments)
    wait_until(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text(), "its sleep")
    return process


@pytest.mark.parametrize("chosen", [False, True])
def test_zombies_from_before_are_listed_until_they_are_reaped(lab, source, chosen):
    parent = start_asleep(lab, "zombies", 3)
    bystander = start_asleep(lab, "zombies", 0)
    target = ("-p", f"{parent.pid},{bystander.pid}") if chosen else ()
    ratetop = lab.start("-j", *source, *target, "--idle", "-I", "150ms")
    for _ in range(6):  # longer than an ended task is otherwise remembered
        interval = ratetop.interval()
        zombies = zombies_of(interval, parent)
        assert [(row["name"], row["exited"], row["rss_bytes"]) for row in zombies] == [
            ("holder", True, 0)] * 3
        assert {row["user"] for row in zombies} == {row_of(interval, parent.pid)["user"]}
        check_rows_add_up(interval)
    parent.close()
    ratetop.interval(lambda interval: not row_of(interval, parent.pid)
                     and not zombies_of(interval, parent))


def test_short_lived_children_stay_listed_as_zombies(lab, source):
    parent = lab.spawn("sh", "-c", 'while [ ! -e go ]; do sleep 0.02; done; exec "$0" zombies 3',
                       lab.program("holder"))
    ratetop = lab.start("-j", *source, "-p", parent.pid, "--idle", "-I", "150ms")
    ratetop.interval()
    (lab.directory / "go").touch()
    ratetop.interval(lambda interval: len(zombies_of(interval, parent)) == 3)
    for _ in range(5):
        assert len(zombies_of(ratetop.interval(), parent)) == 3
    assert len(ratetop.interval()["tasks"]) == 4


def test_an_order_by_memory_has_the_sleepers(lab, source):
    sleeper = start_asleep(lab, "shared", 64, 0)
    report = lab.measure(*source, "-s", "rss", "--top", 1000, *BRIEFLY)
    for frame in (report.intervals[0], report.summary):
        assert 64 * MIB <= row_of(frame, sleeper.pid)["rss_bytes"] < 70 * MIB
    assert not lab.measure(*source, *BRIEFLY).tasks(pid=sleeper.pid)


@pytest.mark.parametrize("chosen", [False, True])
def test_memory_that_a_sleeper_loses_is_gone_from_its_row(lab, source, chosen):
    path = lab.directory / "mapped"
    path.write_bytes(bytes(32 * MIB))
    sleeper = start_asleep(lab, "file", path)
    ratetop = lab.start("-j", *source, *(("-p", sleeper.pid) if chosen else ()), "--idle",
                        "-I", "100ms")
    assert row_of(ratetop.interval(), sleeper.pid)["rss_bytes"] >= 32 * MIB
    os.truncate(path, 0)
    lost_at = time.monotonic_ns()
    after = ratetop.interval(lambda interval: interval["start_ns"] > lost_at)
    for row in (row_of(after, sleeper.pid), *([after["total"]] if chosen else [])):
        assert row["rss_bytes"] < 8 * MIB and "rss_bytes" not in row["quality"]


def test_a_sleeper_whose_parent_ends_has_its_new_parent(lab, source):
    shell = lab.spawn("sh", "-c", "sleep 60 & echo $!; wait")
    sleeper = int(shell.line())
    ratetop = lab.start("-j", *source, "--idle", "-I", "100ms")
    ratetop.interval(lambda interval: (row := row_of(interval, sleeper)) and not row["cpu_ns"])
    shell.popen.kill()
    shell.popen.wait()
    adopter = int(Path(f"/proc/{sleeper}/stat").read_text().split()[3])
    ratetop.interval(lambda interval: row_of(interval, sleeper)["ppid"] == adopter)
    assert row_of(ratetop.interval(), sleeper)["ppid"] == adopter


def test_a_sum_of_memory_that_may_be_shared_is_marked(lab, source):
    master = start_asleep(lab, "shared", 16, 5)
    watch = (*source, "-p", master.pid, "--idle", *BRIEFLY)
    rows = lab.measure(*watch).tasks()
    assert len(rows) == 6
    assert all(row["rss_bytes"] >= 16 * MIB and "rss_bytes" not in row["quality"] for row in rows)
    grouped = lab.measure(*watch, "--group-by", "name")
    for row in (grouped.task(), grouped.summary["total"]):
        assert row["rss_bytes"] >= 6 * 16 * MIB and row["quality"]["rss_bytes"] == "estimated"
    assert "rss_bytes" not in lab.measure(*watch, "--no-children").summary["total"]["quality"]


def test_a_sum_of_memory_is_judged_as_an_upper_limit(lab, source):
    master = start_asleep(lab, "shared", 16, 5)
    for condition, status in (("rss_bytes < 120M", 0), ("rss_change_bytes < 10k/s", 0),
                              ("rss_bytes > 32M", 3)):
        result = lab.run("--summary", *source, "-p", master.pid, "--expect", condition, *BRIEFLY)
        assert result.status == status, result.stderr
