"""--waits and --syscalls, against workloads whose time and calls are known and against peers."""

import ctypes
import errno
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import NOBODY, needs_bpf, stolen_ns, wait_until

LAST_CPU = max(os.sched_getaffinity(0))
IO_URING_SETUP = 425
ON_LAST_CPU = ["taskset", "-c", LAST_CPU]


def has_uring():
    """Asked for an empty ring with no parameters, a kernel that allows io_uring faults."""
    libc = ctypes.CDLL(None, use_errno=True)
    return libc.syscall(IO_URING_SETUP, 0, None) < 0 and ctypes.get_errno() == errno.EFAULT


needs_uring = pytest.mark.skipif(not has_uring(), reason="io_uring is refused here")


def require_disk(lab):
    if lab.spawn("stat", "-f", "-c", "%T", ".").finish().stdout.strip() in ("tmpfs", "overlayfs"):
        pytest.skip("the temporary directory may have no disk")


def shares(row, without=()):
    """In points of the time that the row's threads lived."""
    waits = {state: ns or 0 for state, ns in row["waits"].items() if state not in without}
    return {state: 100 * ns / sum(waits.values()) for state, ns in waits.items()}


def calls_of(row):
    return {call["name"]: (call["calls"], call["errors"]) for call in row["syscalls"]}


def state_letters(pid):
    return {path.read_text().rpartition(")")[2].split()[0]
            for path in Path(f"/proc/{pid}/task").glob("*/stat")}


@needs_bpf
def test_a_known_cycle_reads_so_beside_idle_threads(lab):
    report = lab.measure("--waits", "-H", "-I", "70ms", "--", lab.program("waiter"), "cycle", 6, 50)
    busy, = [row for row in report.summary["tasks"] if row["tid"] == row["pid"]]
    # A wait for a CPU makes the cycle longer, and leaves its parts as they are.
    assert busy["waits"]["other"] <= stolen_ns(*report.intervals) + 20e6
    found = shares(busy, without=["queued", "other"])
    # A hypervisor can also hold back the timer that ends a sleep.
    late_pct = 100 * stolen_ns(*report.intervals) / report.summary["elapsed_ns"]
    for state, expected in {"running": 20, "lock": 30, "input": 10, "timer": 40}.items():
        assert found[state] == approx(expected, abs=2 + late_pct), found
    assert [entry["syscall"] for entry in busy["asleep_in"][:2]] == ["clock_nanosleep", "futex"]
    assert busy["runq_latency"]["count"] == approx(busy["counts"]["context-switches"], abs=2)
    middle = report.intervals[len(report.intervals) // 2]
    assert len(middle["tasks"]) == 51
    for row in middle["tasks"]:
        assert sum(ns or 0 for ns in row["waits"].values()) == approx(
            middle["elapsed_ns"], abs=2 * middle["read_error_ns"] + 1e5)


@needs_bpf
def test_sleeps_that_began_before_the_attach_are_told_apart(lab):
    waiter = lab.workload("waiter", "kinds")
    child = int(Path(f"/proc/{waiter.pid}/task/{waiter.pid}/children").read_text())
    wait_until(lambda: (state_letters(waiter.pid), state_letters(child)) == ({"S"}, {"T"}), "sleep")
    report = lab.measure("--waits", "-H", "-p", f"{waiter.pid},{child}", "-I", "50ms", "-n", 2)
    expected = {"futex": "lock", "flock": "lock", "pipe": "input", "epoll": "input",
                "sleep": "timer", "waiter": "timer", "wait": "child", "stopped": "stopped"}
    for interval in report.intervals:
        assert {row["name"]: max(row["waits"], key=shares(row).get)
                for row in interval["tasks"]} == expected
        assert all(max(shares(row).values()) > 99 for row in interval["tasks"])


@needs_bpf
@pytest.mark.skipif(not shutil.which("pidstat"), reason="pidstat is not installed: add sysstat")
def test_three_spinners_on_one_cpu_wait_for_each_other_as_pidstat_says(lab):
    spinners = [lab.workload("spin", prefix=ON_LAST_CPU) for _ in range(3)]
    pid = spinners[0].pid
    ratetop = lab.start("-j", "--waits", "-p", pid, "--duration", "1s")
    ratetop.header()
    peer = lab.spawn("pidstat", "-p", pid, 1, 1).finish().stdout
    report = ratetop.finish().report
    row = report.task(pid=pid)
    found = shares(row)
    assert row["waits"]["other"] <= stolen_ns(*report.intervals) + 50e6
    assert found["running"] + found["queued"] + found["other"] > 99
    assert found["queued"] > 1.8 * found["running"]
    assert row["waits"]["queued"] == row["runq_ns"]
    latency = row["runq_latency"]
    assert latency["p50_ns"] <= latency["p99_ns"] <= latency["max_ns"]
    assert latency["count"] * latency["max_ns"] >= 0.9 * row["runq_ns"]
    behind = {entry["cpu_and_task"]: entry["ns"] for entry in row["queued_behind"]}
    assert behind[f"{LAST_CPU} spin"] == approx(2 * row["cpu_ns"], rel=0.25)
    rivals, = (entry["tasks"] for entry in row["queued_behind"] if entry["name"] == "spin")
    assert {rival["pid"] for rival in rivals} >= {other.pid for other in spinners[1:]}
    assert {other["pid"] for other in report.summary["outside"]} >= {spinners[1].pid}
    heading, values = (line.split()[::-1] for line in peer.splitlines()[2:4])
    assert found["queued"] == approx(float(values[heading.index("%wait")]), abs=6)


@pytest.fixture
def quota():
    """The list of processes of a cgroup that may use 0.2 CPUs."""
    mounts = Path("/proc/mounts").read_text().splitlines()
    for _, place, kind, options, *_ in map(str.split, mounts):
        root = Path(place)
        if kind == "cgroup" and "cpu" in options.split(","):
            limit = ("cpu.cfs_period_us", "20000"), ("cpu.cfs_quota_us", "4000")
        elif kind == "cgroup2" and "cpu" in (root / "cgroup.subtree_control").read_text().split():
            limit = ("cpu.max", "4000 20000"),
        else:
            continue
        if os.access(root, os.W_OK):
            break
    else:
        pytest.skip("needs a writable tree with the cpu controller")
    path = root / f"ratetop-waits-{os.getpid()}"
    path.mkdir()
    for name, value in limit:
        (path / name).write_text(value)
    yield path / "cgroup.procs"
    wait_until(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
    path.rmdir()


@needs_bpf
def test_a_quota_is_told_from_a_neighbour(quota, lab):
    held, free = lab.workload("spin"), lab.workload("spin")
    quota.write_text(str(held.pid))

    def throttled_ns():
        stat = dict(map(str.split, (quota.parent / "cpu.stat").read_text().splitlines()))
        return int(stat.get("throttled_time") or 1000 * int(stat["throttled_usec"]))

    control = lab.control()
    ratetop = lab.start("-j", "--waits", "-p", f"{held.pid},{free.pid}", "-I", "500ms", "-D", -1,
                        control.option)
    control.send("enable")
    before_ns = throttled_ns()
    interval = ratetop.interval()
    kernel_ns = throttled_ns() - before_ns
    rows = {row["pid"]: row for row in interval["tasks"]}
    waits = rows[held.pid]["waits"]
    assert waits["queued"] + (waits["throttled"] or 0) == rows[held.pid]["runq_ns"]
    assert rows[held.pid]["runq_pct"] > 70 and not rows[free.pid]["waits"]["throttled"]
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 6):
        assert waits["throttled"] == approx(kernel_ns, rel=0.15, abs=40e6)


@needs_bpf
def test_synced_writes_wait_for_the_disk(lab):
    require_disk(lab)
    row = lab.measure("--waits", "--", lab.program("waiter"), "syncs", 200).task(name="waiter")
    # Not of `other`, which has what a hypervisor took while the task was on its CPU.
    assert row["waits"]["disk"] > 0.8 * sum(entry["ns"] for entry in row["asleep_in"])
    assert row["asleep_in"][0]["syscall"] == "fdatasync"
    assert row["write_bytes"] >= 200 << 16


@needs_bpf
@pytest.mark.parametrize("way", ["aio", pytest.param("uring", marks=needs_uring)])
def test_asynchronous_reads_wait_for_the_disk(lab, way):
    require_disk(lab)
    row = lab.measure("--waits", "--", lab.program("sleeper"), way, 200).task(name="sleeper")
    assert row["read_bytes"] >= 200 << 20
    assert row["waits"]["disk"] > 0.8 * sum(entry["ns"] for entry in row["asleep_in"])


@needs_bpf
@pytest.mark.parametrize("workload", ["waiter kinds", "sleeper odd"])
def test_the_stacks_behind_a_state_are_those_of_the_sleeps_in_it(lab, workload):
    name, *arguments = workload.split() + ["uring"] * ("odd" in workload and has_uring())
    process = lab.start("-j", "-H", "-I", "100ms", "--waits", "--sample-event", "off-cpu", "-g",
                        "--record", "sleeps.rec", "--", lab.program(name), *arguments)
    threads = {"waiter": 8, "sleeper": 7 + has_uring()}[name]

    def asleep(interval):
        return {row["tid"]: state for row in interval["tasks"] for state, ns in row["waits"].items()
                if state not in ("queued", "running") and (ns or 0) > 0.99 * interval["elapsed_ns"]}

    settled = process.interval(lambda interval: len(asleep(interval)) == threads)
    process.signal(signal.SIGTERM)
    later = process.finish().report.intervals[-1]["seq"] - settled["seq"]
    states = asleep(settled)
    terminal = lab.screen("--replay", "sleeps.rec", "-H", size=(120, 50))
    terminal.wait_for("total")
    terminal.keys("L")
    terminal.wait_for("ENDED")
    terminal.keys(*"[" * later, "y", "Home")
    screen = terminal.wait_for(rf"interval {settled['seq']}\b[\s\S]*▸ +total[\s\S]*─ why")
    tids = [int(tid) for tid in re.findall(r"^ +(\d+)  ", screen, re.MULTILINE)]
    assert sorted(tids) == sorted(states)
    for tid in tids:
        terminal.keys("Down", "Tab")
        if states[tid] == "child":  # two lines of its chain come before the states
            terminal.wait_for(rf"▸ +{tid} [\s\S]*▸waits for")
            terminal.keys("Down", "Down")
        terminal.wait_for(rf"▸ +{tid} [\s\S]*▸\S {states[tid]} ")
        terminal.keys("Enter")
        terminal.wait_for(rf"only {states[tid]} waits[\s\S]*_sys(call)?_")
        terminal.keys("Escape")
        terminal.wait_for("why:")
        # A state that was moved to stays chosen for the next row, unless Escape leaves the pane.
        terminal.keys("Escape" if states[tid] == "child" else "BTab")


@needs_bpf
def test_no_task_of_a_long_walk_loses_its_waits_to_its_system_calls(lab):
    crowd = lab.spawn(lab.program("crowd"), 300, 2, 200, 10, env={"WORKLOAD_SAYS_READY": 1})
    while crowd.line() != "ready":  # the wakers' pids come first
        continue
    process = lab.start("-j", "-H", "--waits", "--syscalls", "-p", crowd.pid, "-I", 400, "-n", 4)
    intervals = process.finish().report.intervals[1:]
    os.killpg(crowd.pid, signal.SIGTERM)
    crowd.finish()
    woken = [row for interval in intervals for row in interval["tasks"]
             if row["counts"]["context-switches"] > 1]
    assert len(woken) > 100
    assert [row["tid"] for row in woken if not row["runq_latency"]["count"]] == []


@needs_bpf
@pytest.mark.parametrize("resumed_first", [True, False], ids=["before", "during"])
def test_a_sleep_keeps_its_state_through_a_stop(lab, resumed_first):
    sleeper = lab.workload("sleeper", "odd", *["uring"] * has_uring())
    expected = {"poll": "input", "futex": "lock", "nap": "timer", "fifo": "input",
                "sleeper": "timer", **({"recv": "input"} if has_uring() else {})}

    def stop_and_resume():
        for sent, letter in ((signal.SIGSTOP, "T"), (signal.SIGCONT, "S")):
            sleeper.signal(sent)
            wait_until(lambda: state_letters(sleeper.pid) == {letter}, f"state {letter}")

    def states(interval, **fields):
        return {row["name"]: max(row["waits"], key=shares(row).get) for row in interval["tasks"]
                if fields.items() <= row.items() and max(shares(row).values()) > 99}

    wait_until(lambda: state_letters(sleeper.pid) == {"S"}, "sleep")
    parent = int(Path(f"/proc/{sleeper.pid}/task/{sleeper.pid}/children").read_text())
    wait_until(lambda: state_letters(parent) == {"D"}, "the spawn")
    if resumed_first:
        stop_and_resume()
    ratetop = lab.start("-j", "--waits", "-H", "-p", f"{sleeper.pid},{parent}", "-I", "50ms")
    first = ratetop.interval()
    assert states(first, pid=sleeper.pid) == expected
    assert states(first, pid=parent) == {"spawn": "child"}
    stop_and_resume()
    resumed_ns = time.monotonic_ns()
    later = ratetop.interval(lambda interval: interval["start_ns"] > resumed_ns)
    assert states(later, pid=sleeper.pid) == expected


@needs_bpf
def test_the_hold_before_a_launch_is_no_wait_of_the_command(lab):
    row, = lab.measure("--waits", "--", "sleep", 0.05).summary["tasks"]
    assert row["waits"]["input"] == 0
    assert "read" not in [entry["syscall"] for entry in row["asleep_in"]]


@needs_bpf
def test_calls_and_errors_are_those_that_strace_counts(lab):
    command = [lab.program("syscalls"), "known", 1000]
    calls = calls_of(lab.measure("--syscalls", "-I", "10ms", "--", *command).task(name="syscalls"))
    assert (calls["getppid"], calls["close"][1], calls["execve"]) == ((1000, 0), 500, (1, 0))
    assert [calls.pop(f"syscall_{number}") for number in range(700, 800)] == [(1, 1)] * 100
    assert calls.pop("exit_group") == (1, 0)  # strace counts a call when it returns
    table = lab.spawn("strace", "-c", "-U", "name,calls,errors", *command).finish().stderr
    rows = re.findall(r"^([a-z]\w+) +(\d+) *(\d*)$", table, re.M)
    assert calls == {name: (int(count), int(errors or 0)) for name, count, errors in rows
                     if name != "total"}


@needs_bpf
def test_32_bit_calls_have_their_own_names(lab):
    command = [lab.program("syscalls"), "narrow", 50]
    if lab.spawn(*command).finish().status != 0:
        pytest.skip("needs x86-64 with 32-bit calls")
    calls = calls_of(lab.measure("--syscalls", "--", *command).task(name="syscalls"))
    assert calls["getpid"] == (50, 0) and "writev" not in calls


@needs_bpf
def test_short_children_keep_their_calls(lab):
    total = lab.measure("--syscalls", "--", lab.program("spawner"), 100, 1).summary["total"]
    assert calls_of(total)["exit_group"] == (101, 0)


@needs_bpf
def test_a_stopped_task_is_stopped_until_it_goes_on(lab):
    napper = lab.workload("faulter", 100)
    ratetop = lab.start("-j", "--waits", "-p", napper.pid, "-I", "50ms")
    for sent, state in ((signal.SIGSTOP, "stopped"), (signal.SIGCONT, "timer")):
        ratetop.interval()
        napper.signal(sent)
        ratetop.interval(lambda interval: shares(interval["tasks"][0])[state] > 80)


def test_without_bpf_waits_are_partial_and_syscalls_say_what_they_need(lab):
    spin = lab.workload("spin", user=NOBODY)
    report = lab.measure("--waits", "-p", spin.pid, "--duration", "100ms", user=NOBODY)
    row = report.task(pid=spin.pid)
    assert (row["waits"]["running"], row["waits"]["queued"]) == (row["cpu_ns"], row["runq_ns"])
    assert row["waits"]["lock"] is None
    refused = lab.run("--syscalls", "true", user=NOBODY)
    assert refused.status == 1 and "BPF" in refused.stderr
