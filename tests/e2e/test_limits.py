"""How processes end, why their calls fail, and how near they are to their limits."""

import os
import signal
from pathlib import Path

import pytest
from pytest import approx

from harness import NOBODY, ROOT
from test_cgroups import make_cgroup, own_place  # noqa: F401

MIB = 1 << 20
QUICKLY = ("-d", "0.1")


def ends(row):
    return {(end["status"], end["signal"], end["oom"]): end["count"] for end in row["exits"]}


def errors(row):
    return {(error["syscall"], error["errno"]): error["count"] for error in row["errors"]}


def inside(*cgroups):
    """Words that run a command in those cgroups."""
    joins = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in cgroups)
    return ("sh", "-c", joins + 'exec "$@"', "sh")


def cgroup_row(frame, path):
    row, = [row for row in frame["cgroups"] if row["path"] == path]
    return row


@pytest.fixture
def limited_memory(make_cgroup):  # noqa: F811
    """A v1 cgroup whose own limit is looser than its parent's."""
    outer = make_cgroup(own_place("memory") / f"ratetop-outer-{os.getpid()}")
    (outer / "memory.limit_in_bytes").write_text(str(32 * MIB))
    (outer / "memory.swappiness").write_text("0")
    inner = make_cgroup(outer / "inner")
    (inner / "memory.limit_in_bytes").write_text(str(512 * MIB))
    return inner


def test_each_process_ends_once_however_many_threads_it_had(lab):
    lab.require_source("bpf")
    recording = lab.directory / "ends.rec"
    report = lab.measure("-d", "0.02", "--record", recording, "--", lab.program("limited"), "ends")
    assert ends(report.summary["total"]) == {
        (None, "SIGSEGV", False): 12, (7, None, False): 5, (None, "SIGKILL", False): 2,
        (3, None, False): 1, (4, None, False): 1, (0, None, False): 1}
    assert "exits" not in report.summary["total"]["quality"]
    workers = report.task(name="worker")
    assert (workers["folded"], ends(workers)) == (12, {(None, "SIGSEGV", False): 12})
    assert ends(report.task(name="headless")) == {(3, None, False): 1}

    text = lab.run("-b", "--replay", recording, "--expect", "exits == 22")
    assert text.status == 0, text.stderr
    assert "×12  worker ← supervisor, 12 SIGSEGV" in text.stdout
    assert "headless (exit 3)" in text.stdout
    metrics = lab.directory / "metrics"
    lab.run("-b", "--replay", recording, "--prometheus", metrics)
    assert 'exits_count_total{status="",signal="SIGSEGV",oom="false"} 12' in metrics.read_text()


def test_the_screen_shows_deaths_and_the_use_of_a_limit(lab):
    lab.require_source("bpf")
    limited = lab.program("limited")
    screen = lab.screen("-d", "0.5", "--", "sh", "-c",
                        f"{limited} hold 60 100 0 & "
                        f"while sleep 0.1; do {limited} ends; done 2>/dev/null", size=(100, 30))
    screen.wait_for(r"worker ← supervisor, \d+ SIGSEGV")
    screen.wait_for(r"(?s)FD%.* 60\.0 ")


@pytest.mark.parametrize("source", ["task", "proc"])
def test_without_bpf_only_a_zombie_tells_its_end(lab, source):
    lab.require_source(source, NOBODY)
    report = lab.run("-j", "--source", source, *QUICKLY, "--", "sh", "-c", "sleep 0.25; exit 7",
                     user=NOBODY).report
    assert ends(report.task(name="sh")) == {(7, None, False): 1}
    assert report.task(name="sleep")["exits"] in (None, [{"status": 0, "signal": None,
                                                          "oom": False, "count": 1}])


def test_the_status_of_another_users_zombie_is_not_taken_for_0(lab):
    sleeper = lab.workload("limited", "hold", 3, 64, 0, user=ROOT)
    ratetop = lab.start("-j", "--source", "proc", *QUICKLY, "-p", sleeper.pid, user=NOBODY)
    assert ratetop.interval()["tasks"][0]["exits"] == []
    sleeper.signal(signal.SIGTERM)
    row = ratetop.finish().report.task(pid=sleeper.pid)
    assert (row["exited"], row["exits"]) == (True, None)


def test_errors_are_those_that_the_program_saw(lab):
    lab.require_source("bpf")
    recording = lab.directory / "errors.rec"
    row = lab.measure("--syscalls", "-d", "0.02", "--record", recording, "--",
                      lab.program("limited"), "fail", 5000).task(name="limited")
    seen = errors(row)
    assert (seen["dup", "EMFILE"], seen["dup", "EBADF"], seen["read", "EINTR"]) == (5000, 10000, 3)
    assert list(seen.values()).count(1) >= 40 == sum(
        call.startswith("syscall_7") for call, errno in seen if errno == "ENOSYS")
    calls = {call["name"]: call["errors"] for call in row["syscalls"]}
    assert (calls["read"], calls["rt_sigreturn"], sum(calls.values())) == (3, 0, sum(seen.values()))
    assert {call["syscall"]: call["count"] for call in row["empty_calls"]} == {
        "ppoll": 5000, "readv": 5000, "sched_yield": 5000}
    assert "EBADF 67%, EMFILE 33%" in lab.run("-b", "--replay", recording).stdout


def test_the_pane_of_system_calls_names_the_errors(lab):
    lab.require_source("bpf")
    screen = lab.screen("--syscalls", "--", lab.program("limited"), "fail", 5000)
    screen.wait_for(r"dup +EBADF 67%, EMFILE 33%")


@pytest.mark.parametrize("source, user", [("bpf", ROOT), ("proc", NOBODY)])
def test_descriptors_and_anonymous_memory_are_the_processs_own(lab, source, user):
    lab.require_source(source, user)
    holder = lab.workload("limited", "hold", 600, 1000, 16, user=NOBODY)
    report = lab.measure("--source", source, *QUICKLY, "-n", 2, "-p", holder.pid,
                         "--expect", "fds == 600", user=user)
    row = report.task(pid=holder.pid)
    assert (row["uid"], row["fds"], row["fd_limit"], row["fd_pct"]) == (
        Path(f"/proc/{holder.pid}").stat().st_uid, 600, 1000, 60)
    assert row["anon_bytes"] == approx(16 * MIB, abs=MIB)
    assert (row["anon_change_bytes"], row["rss_bytes"] > 23 * MIB) == (0, True)


@pytest.mark.parametrize("source, user", [("bpf", ROOT), ("proc", NOBODY)])
def test_the_memory_limit_is_that_with_the_least_room(limited_memory, lab, source, user):
    lab.require_source(source, user)
    holder = lab.workload("limited", "hold", 3, 64, 8, prefix=inside(limited_memory))
    report = lab.measure("--source", source, *QUICKLY, "-n", 2, "-p", holder.pid, user=user)
    row = report.task(pid=holder.pid)
    assert row["memory_limit_bytes"] == 32 * MIB
    assert row["memory_charged_bytes"] == approx(12.5 * MIB, abs=1.5 * MIB)
    assert row["memory_cgroup"].endswith(limited_memory.parent.name)
    cgroup = cgroup_row(report.summary, row["memory_cgroup"])
    assert cgroup["memory_limit_hits"] == 0
    assert cgroup["resident_anon_bytes"] == approx(8 * MIB, abs=MIB)


def test_an_oom_kill_is_told_from_a_sigkill(limited_memory, lab):
    lab.require_source("bpf")
    report = lab.measure(*QUICKLY, "--", *inside(limited_memory), lab.program("limited"), "ooms", 3)
    rows = report.tasks(name="eater")
    assert sum(ends(row)[None, "SIGKILL", True] for row in rows) == 3
    assert {row["memory_limit_bytes"] for row in rows} == {32 * MIB}
    hits = sum(int(file.read_text()) for file in limited_memory.parent.glob("memory.*failcnt"))
    assert cgroup_row(report.summary, rows[0]["memory_cgroup"])["memory_limit_hits"] == hits > 0


def test_without_bpf_an_oom_kill_is_inferred_and_marked(limited_memory, lab):
    row = lab.run("-j", "--source", "proc", *QUICKLY, "--", *inside(limited_memory), "sh", "-c",
                  f"sleep 0.25; exec {lab.program('limited')} eat").report.task(name="limited")
    assert ends(row) == {(None, "SIGKILL", True): 1}
    assert row["quality"]["exits"] == "estimated"


def test_refused_forks_count_for_the_ancestor_with_the_limit(make_cgroup, lab):  # noqa: F811
    lab.require_source("bpf")
    outer = make_cgroup(own_place("pids") / f"ratetop-outer-{os.getpid()}")
    (outer / "pids.max").write_text("4")
    report = lab.measure(*QUICKLY, "--", *inside(make_cgroup(outer / "inner")),
                         lab.program("limited"), "forks", 25)
    path, = {row["pids_cgroup"] for row in report.tasks(name="limited")}
    cgroup = cgroup_row(report.summary, path)
    assert (Path(path).name, cgroup["pids_limit"], cgroup["forks_refused"]) == (outer.name, 4, 25)


def test_an_io_limit_has_its_device_and_its_use(make_cgroup, lab):  # noqa: F811
    lab.require_source("bpf")
    cgroup = make_cgroup(own_place("blkio") / f"ratetop-io-{os.getpid()}")
    number = lab.directory.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")
    if not device.exists() or (device / "partition").exists():
        pytest.skip("needs the temporary folder on a whole block device")
    (cgroup / "blkio.throttle.write_bps_device").write_text(f"{device.name} {8 * MIB}")
    report = lab.measure(*QUICKLY, "--", *inside(cgroup), "dd", "if=/dev/zero", "of=written",
                         "bs=64k", "count=32", "oflag=direct")
    limit, = cgroup_row(report.summary, report.task(name="dd")["io_cgroup"])["io_limits"]
    assert (limit["device"], limit["limit"]) == (device.resolve().name, f"wbps={8 * MIB}")
    assert limit["used"] == approx(2 * MIB, rel=0.1)
    assert limit["allowed"] <= 8 * MIB * report.summary["elapsed_ns"] / 1e9 + 100


def test_a_quota_names_the_ancestor_that_has_it(make_cgroup, lab):  # noqa: F811
    outer = make_cgroup(own_place("cpu") / f"ratetop-outer-{os.getpid()}")
    (outer / "cpu.cfs_quota_us").write_text("50000")
    holder = lab.workload("limited", "hold", 3, 64, 0, prefix=inside(make_cgroup(outer / "inner")))
    report = lab.measure(*QUICKLY, "-n", 1, "-p", holder.pid)
    path = report.task(pid=holder.pid)["quota_cgroup"]
    assert (Path(path).name, cgroup_row(report.summary, path)["quota_cpus"]) == (outer.name, 0.5)
