"""Counts beside storms, churn and crowds, against the kernel's own account of the same tasks."""

import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import NOBODY, Report, check_rows_add_up, count, perf_allowed, rate, wait_until

SWITCHES = "context-switches"
USERS = [None, NOBODY] if os.geteuid() == 0 else [None]
each_user = pytest.mark.parametrize("user", USERS)


def scheduler_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def freeze(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(state(pid) == "T" for pid in pids), "the workload to stop")


def after_next(ratetop):
    """Waits until a whole interval has begun and ended from now."""
    now_ns = time.monotonic_ns()
    ratetop.interval(lambda interval: interval["start_ns"] > now_ns)


def cue_churn(lab, kind, amount, *arguments, user=None):
    """Returns the workload's pid, the report, and what the workload says that it used."""
    churn = lab.workload("churn", kind, amount, user=user)
    ratetop = lab.start("-j", "-I", "50ms", *(str(word).format(churn.pid) for word in arguments),
                        user=user)
    ratetop.interval()
    churn.signal(signal.SIGUSR1)
    used = dict(zip(("faults", "cpu_ns", "child_faults", "child_ns"),
                    map(int, churn.line().split())))
    after_next(ratetop)
    report = ratetop.stop().report
    check_rows_add_up(report.summary)
    return churn.pid, report, used


@each_user
@pytest.mark.parametrize("born_in", [2, 3], ids=["even interval", "odd interval"])
def test_a_task_that_ends_while_counting_is_stopped_does_no_harm(lab, user, born_in):
    steady = lab.workload("faulter", 1000, user=user)
    ratetop = lab.start("-j", "-I", "100ms", (control := lab.control()).option, user=user)
    ratetop.interval(lambda interval: interval["seq"] == born_in - 1)
    sleeper = lab.workload("threads", 0)
    after_next(ratetop)
    control.send("disable")
    sleeper.stop()
    control.send("enable")
    after_next(ratetop)
    result = ratetop.stop()
    assert result.status == 0
    assert rate(result.report.task(pid=steady.pid)) == approx(1000, rel=0.15)


@each_user
@pytest.mark.parametrize("workload", [("pingpong",), ("faulter", 2000, 2000)], ids=lambda w: w[0])
def test_cpu_time_is_the_schedulers(lab, user, workload):
    first = lab.workload(*workload, user=user).pid
    pids = [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]
    freeze(pids)
    before_ns = sum(map(scheduler_ns, pids))
    ratetop = lab.start("-j", "-I", "100ms", "-p", ",".join(map(str, pids)), user=user)
    ratetop.interval()
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    after_next(ratetop)
    after_next(ratetop)
    freeze(pids)
    summary = ratetop.stop().report.summary
    used_ns = sum(map(scheduler_ns, pids)) - before_ns
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    assert summary["total"]["cpu_ns"] == approx(used_ns, rel=0.01)
    assert sum(row["cpu_ns"] for row in summary["tasks"]) == approx(used_ns, rel=0.01)


@each_user
def test_a_launch_has_the_cpu_time_of_its_short_children(lab, user):
    # From another CPU, a parent could reap a child that still runs, and its rusage would miss that.
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0)), lab.program("churn")]
    result = lab.run("-j", "-o", "out", "-I", "20ms", "--", *pinned, "forks", 1500, user=user)
    _, own_ns, _, child_ns = map(int, result.stdout.split())
    total = Report((lab.directory / "out").read_text()).summary["total"]
    # What it says leaves out its own exit.
    assert total["cpu_ns"] == approx(own_ns + child_ns, rel=0.01, abs=2e6)


@pytest.mark.parametrize("source", ["auto", "cpu"])
def test_a_light_task_beside_a_storm_has_its_own_counts(lab, source):
    lab.require_source("cpu")
    storm = lab.workload("pingpong")
    cpu = next(iter(os.sched_getaffinity(storm.pid)))
    light = lab.workload("faulter", 1000, 200, prefix=["taskset", "-c", cpu])
    report = lab.measure("--source", source, "-I", "400ms", "-n", 2)
    row = report.task(pid=light.pid)
    assert rate(row) == approx(1000, rel=0.05)
    assert 180 <= rate(row, SWITCHES) <= 400  # it may also be preempted once in a step
    total, rest = (count(report.summary[row], SWITCHES) for row in ("total", "unattributed"))
    assert rest < 0.05 * total


def test_proc_counts_threads_that_live_between_two_scans(lab):
    pid, report, used = cue_churn(lab, "threads", 1000, "--source", "proc")
    assert used["faults"] >= 20_000
    assert count(report.task(pid=pid)) == approx(used["faults"], rel=0.01)


def test_proc_counts_an_orphan_once(lab):
    _, report, used = cue_churn(lab, "orphan", 5000, "--source", "proc", "-p", "{}")
    assert count(report.summary["total"]) == approx(used["faults"] + used["child_faults"], rel=0.01)


def test_the_parent_of_a_fork_storm_keeps_its_faults(lab):
    if not perf_allowed(NOBODY):
        pytest.skip("an ordinary user has no perf events here")
    pid, report, used = cue_churn(lab, "forks", 1000, user=NOBODY)
    assert count(report.task(pid=pid)) == approx(used["faults"], rel=0.01, abs=30)


@pytest.mark.parametrize("kind", ["forks", "threads"])
def test_a_total_of_switches_is_near_the_truth_or_not_given(lab, kind):
    """Each of these tasks leaves its CPU at least once."""
    launch = ["--", lab.program("churn"), kind, 500]
    for arguments in (["-I", "1m"], ["-I", "10ms"]):
        lab.run("-j", "-o", "out", "--source", "proc", *arguments, *launch)
        switches = count(Report((lab.directory / "out").read_text()).summary["total"], SWITCHES)
        if "10ms" in arguments:
            assert switches is None or switches >= 500 / 2
        elif kind == "forks":
            assert switches >= 500
        else:  # the kernel's sum for the process lacks the last switch of each, so half of all
            assert switches is None


def test_the_task_source_counts_the_last_switch_of_each_child(lab):
    lab.require_source("cpu")  # or perf may not count switches at all
    launch = ["--", lab.program("churn"), "forks", 200]
    lab.run("-j", "-o", "out", "--source", "task", *launch,
            prefix=["taskset", "-c", max(os.sched_getaffinity(0))])
    # On one CPU, the parent has to leave it for each child too.
    total = Report((lab.directory / "out").read_text()).summary["total"]
    assert count(total, SWITCHES) >= 400
    assert total["quality"][SWITCHES] == "estimated"  # a child that is preempted then has more


@pytest.fixture
def crowd(lab):
    """Its scan takes many steps, so keys that come together all arrive during one."""
    parent = lab.workload("crowd", 1000, 1, 0, 1)
    yield
    os.killpg(parent.pid, signal.SIGTERM)  # orphans would keep init busy during the next test
    parent.finish()


def watch_machine(lab, *options):
    terminal = lab.screen("--source", "proc", "-e", "page-faults", "--record", "rec", *options)
    terminal.wait_for("total")
    return terminal


def recorded(lab, terminal):
    assert terminal.wait_for_exit() == 0
    return lab.measure("--replay", "rec")


def test_a_duration_is_not_short_for_starts_that_wait_for_a_scan(lab, crowd):
    terminal = watch_machine(lab, "--duration", "2s")
    for _ in range(5):
        terminal.type("SS")
    assert recorded(lab, terminal).summary["elapsed_ns"] >= 2e9


def test_keys_that_come_during_a_scan_do_not_each_cost_another(lab, crowd):
    terminal = watch_machine(lab, "-I", "100s")
    terminal.type("z" * 50 + "S" * 50 + "q")
    assert len(recorded(lab, terminal).intervals) < 10


def test_the_browser_goes_by_the_last_key_and_not_the_last_scan(lab, crowd):
    terminal = watch_machine(lab)
    terminal.type("emajor-faults")
    terminal.wait_for("search: major-faults")
    terminal.type("\r\r\r")
    terminal.wait_for("● major-faults")
    os.kill(terminal.pid, signal.SIGTERM)
    assert "major-faults" in recorded(lab, terminal).intervals[-1]["total"]["counts"]
