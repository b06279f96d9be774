"""Unusual moments in a task's life, under each source and as each kind of user at once."""

import os
import signal
import subprocess
import time

import pytest
from pytest import approx

from harness import (
    NOBODY, bpf_allowed, check_rows_add_up, count, needs_perf, needs_root, perf_allowed,
)

ACT_FAULTS = 4000
# Starting a program or a thread takes some faults besides.
ACT, BOTH_ACTS = approx(ACT_FAULTS, abs=200), approx(2 * ACT_FAULTS, abs=300)


def watchers():
    users = [None, NOBODY] if os.geteuid() == 0 else [None]
    return [("proc", None), *(("task", user) for user in users if perf_allowed(user)),
            *[("cpu", None)] * perf_allowed(cpu_wide=True), *[("bpf", None)] * bpf_allowed()]


def watch(lab, life, *arguments, only=None):
    """Attaches each source to a copy of that life, and returns the reports by source and user."""
    runs = {}
    for source, user in only or watchers():
        target = lab.workload("lives", life, user=user)
        ratetop = lab.start("-j", "-H", "--source", source, "-p", target.pid, *arguments, user=user)
        runs[source, user] = target, ratetop
    for target, ratetop in runs.values():
        ratetop.interval()
        target.signal(signal.SIGUSR1)
    reports = {watcher: ratetop.finish().report for watcher, (_, ratetop) in runs.items()}
    for report in reports.values():
        for interval in [*report.intervals, report.summary]:
            check_rows_add_up(interval)
    return reports


@pytest.mark.parametrize("life", ["thread-execs", "leader-leaves", "leader-has-left", "vforks",
                                  "daemonizes", "leaves-a-zombie", "ignores-sigchld",
                                  "reaps-an-older-child"])
def test_each_act_counts_once_under_its_own_name(lab, life):
    for (source, user), report in watch(lab, life, "-I", "20ms").items():
        if (source, life) == ("proc", "daemonizes"):
            continue  # /proc does not say whose child an orphan was
        assert count(report.summary["total"]) == BOTH_ACTS, (source, user)
        for name in ("first", "second"):
            rows = report.tasks(name=name)
            assert sum(count(row) or 0 for row in rows) == ACT, (source, user, name)
            assert all(row["exited"] for row in rows), (source, user, name)


@pytest.mark.parametrize("life, event", [("leader-leaves", "context-switches"),
                                         ("reaps-an-older-child", "page-faults")])
def test_proc_marks_a_total_that_misses_a_task_between_two_refreshes(lab, life, event):
    target = lab.workload("lives", life)
    ratetop = lab.start("-j", "--source", "proc", "-p", target.pid, "-I", "1m", "-D", -1,
                        (control := lab.control()).option)
    control.send("enable")
    target.signal(signal.SIGUSR1)
    quality = ratetop.finish().report.summary["total"]["quality"]
    assert quality[event] == ("estimated" if event == "page-faults" else "not-counted")


def test_proc_marks_the_sum_of_a_task_whose_last_work_it_missed(lab):
    faulter = lab.workload("faulter", 1000)
    ratetop = lab.start("-j", "--source", "proc", "-I", "50ms")
    ratetop.interval(lambda interval: faulter.pid in [row["pid"] for row in interval["tasks"]])
    ratetop.signal(signal.SIGSTOP)  # so that it cannot catch the zombie
    faulter.stop()
    ratetop.signal(signal.SIGCONT)
    row = ratetop.stop().report.task(pid=faulter.pid)
    assert row["exited"] and row["quality"]["page-faults"] == "estimated"


@needs_perf
def test_the_profile_follows_a_thread_that_execs(lab):
    only = [watcher for watcher in watchers() if watcher[0] != "proc"]
    reports = watch(lab, "thread-execs", "-I", "50ms", "--sample-event", "page-faults", "-c", 10,
                    only=only)
    for watcher, report in reports.items():
        hottest = report.summary["profile"]["symbols"][0]
        assert (hottest["symbol"], hottest["weight"]) == ("touch_pages", BOTH_ACTS), watcher


@needs_root
def test_a_process_first_met_as_a_zombie_is_its_users(lab):
    ratetops = [lab.start("-j", "--source", "proc", "-I", "50ms", *target)
                for target in ((), ("-u", NOBODY))]
    for ratetop in ratetops:
        ratetop.interval()
        ratetop.signal(signal.SIGSTOP)
    with subprocess.Popen(["true"], user=NOBODY) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        ended_ns = time.monotonic_ns()
        for ratetop in ratetops:
            ratetop.signal(signal.SIGCONT)
            ratetop.interval(lambda interval: interval["start_ns"] > ended_ns)
        for ratetop in ratetops:
            row = ratetop.stop().report.task(pid=child.pid)
            assert row["user"] == NOBODY and count(row) > 0


@needs_root
def test_a_process_is_counted_as_soon_as_it_becomes_the_users(lab):
    uid = 20000 + os.getpid() % 20000
    ratetops = {source: lab.start("-j", "--source", source, "-u", uid, "-I", "20ms")
                for source, user in watchers() if user is None}
    shell = lab.spawn("sh", "-c", f'read go; exec setpriv --reuid={uid} "$0" second',
                      lab.program("lives"), stdin=subprocess.PIPE)
    for ratetop in ratetops.values():
        ratetop.interval()
    shell.popen.stdin.close()
    shell.finish()
    for source, ratetop in ratetops.items():
        row = ratetop.stop().report.task(name="second")
        assert count(row) == approx(ACT_FAULTS, rel=0.2), source
