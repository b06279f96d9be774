"""What a row holds besides counts, against workloads that are known, under every source."""

import os
import pwd
import resource
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import NOBODY, bpf_allowed, needs_root, perf_allowed, stolen_pct, wait_until

MIB = 1 << 20


def available():
    """Several sources watch one workload at once, so that a test takes the time of one."""
    return [*[("bpf", None)] * bpf_allowed(), *[("cpu", None)] * perf_allowed(cpu_wide=True),
            *[("task", NOBODY)] * perf_allowed(NOBODY), ("proc", NOBODY)]


def watch_all(lab, *arguments):
    runs = {source: lab.start("-j", "--source", source, *arguments, user=user)
            for source, user in available()}
    return {source: run.finish().report for source, run in runs.items()}


@pytest.fixture
def quota():
    """A function that puts a process in a cgroup whose parent has a quota of 0.2 CPUs."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    v1 = [Path(mount[1]) for mount in mounts
          if mount[2] == "cgroup" and "cpu" in mount[3].split(",")]
    v2 = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"
          and "cpu" in Path(mount[1], "cgroup.subtree_control").read_text().split()]
    if not (v1 or v2) or not os.access((v1 or v2)[0], os.W_OK):
        pytest.skip("needs a writable cgroup tree with the cpu controller")
    parent = (v1 or v2)[0] / f"ratetop-test-{os.getpid()}"
    (child := parent / "inner").mkdir(parents=True)
    (parent / ("cpu.cfs_quota_us" if v1 else "cpu.max")).write_text("20000")
    yield lambda pid: (child / "cgroup.procs").write_text(str(pid))
    wait_until(lambda: not (child / "cgroup.procs").read_text(), "the cgroup to empty")
    child.rmdir()
    parent.rmdir()


def test_spinners_on_one_cpu_run_or_are_queued(lab):
    cpu = max(os.sched_getaffinity(0))
    pids = [lab.workload("spin", prefix=["taskset", "-c", cpu], user=NOBODY).pid for _ in range(3)]
    for source, report in watch_all(lab, "-p", ",".join(map(str, pids)), "-n", 1).items():
        for pid in pids:
            row = report.task(pid=pid)
            assert row["runq_pct"] > 60 and row["state"] == "R", source
            stolen = stolen_pct(*report.intervals)
            assert 95 - stolen <= row["cpu_pct"] + row["runq_pct"] <= 101.5 + stolen, source
            assert row["throttled_pct"] is None or row["throttled_pct"] == 0, source
        assert report.summary["total"]["runq_ns"] == sum(
            row["runq_ns"] for row in report.summary["tasks"])


def test_an_ancestors_quota_shows_on_the_row_in_every_interval(quota, lab):
    spin = lab.workload("spin", user=NOBODY)
    quota(spin.pid)
    for source, report in watch_all(lab, "-p", spin.pid, "-I", "450ms", "-n", 2).items():
        for interval in report.intervals:
            [row] = interval["tasks"]
            assert row["throttled_pct"] >= 60, source
            stolen = stolen_pct(interval)
            assert 94 - stolen <= row["cpu_pct"] + row["runq_pct"] <= 102 + stolen, source


def test_memory_threads_and_the_command_line_are_the_processes(lab):
    script = ("import sys, threading\n"
              "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
              "print('ready', flush=True); sys.stdin.readline()\n"
              "kept = b'x' * (32 << 20); print('grown', flush=True); sys.stdin.readline()")
    target = lab.spawn("/usr/bin/python3", "-c", script, "a b", user=NOBODY, stdin=subprocess.PIPE)
    assert target.line() == "ready"
    runs = {source: lab.start("-j", "--source", source, "-p", target.pid, "-I", "50ms", user=user)
            for source, user in available()}
    for run in runs.values():
        run.interval()
    os.write(target.popen.stdin.fileno(), b"\n")
    assert target.line() == "grown"
    resident = int(Path(f"/proc/{target.pid}/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGESIZE")
    for source, run in runs.items():
        summary = run.stop().report.summary
        for row in (summary["tasks"][0], summary["total"]):
            assert row["rss_bytes"] == approx(resident, abs=MIB), source
            assert row["rss_change_bytes"] == approx(32 * MIB, abs=MIB), source
            assert row["threads"] == 2, source
        assert summary["tasks"][0]["command"] == f"/usr/bin/python3 -c {script} a b", source


def test_a_launch_totals_the_writes_of_a_child_without_giving_them_to_its_parent(lab):
    write = "dd if=/dev/zero of=$$ bs=1M count=4 status=none; true"
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    subprocess.run(["sh", "-c", write], cwd=lab.directory, check=True)
    if resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock == before:
        pytest.skip("the temporary directory is not on a disk")
    for source, report in watch_all(lab, "--", "sh", "-c", write).items():
        assert report.summary["total"]["write_bytes"] == approx(4 * MIB, rel=0.05), source
        assert report.task(name="sh")["write_bytes"] in (None, 0), source


@needs_root
def test_a_new_user_and_command_label_the_interval_in_which_they_work(lab):
    target = lab.spawn("sh", "-c", f'echo ready; read go; exec setpriv --reuid=1 '
                       f'{lab.program("faulter")} 1000', stdin=subprocess.PIPE)
    assert target.line() == "ready"
    runs = {source: lab.start("-j", "--source", source, "-p", target.pid, "-I", "100ms")
            for source, _ in available()}
    for run in runs.values():
        run.interval()
    target.popen.stdin.close()
    for source, run in runs.items():
        run.interval(lambda interval: "faulter" in [row["name"] for row in interval["tasks"]])
        [row] = run.interval()["tasks"]
        assert row["user"] == pwd.getpwuid(1).pw_name, source
        assert row["command"] == f"{lab.program('faulter')} 1000", source


def test_the_machine_block_agrees_with_proc(lab):
    machine = lab.measure("-n", 1, "-I", "100ms").intervals[0]["machine"]
    total_kib = int(Path("/proc/meminfo").read_text().split()[1])
    assert machine["memory_total_bytes"] == total_kib * 1024
    assert 0 < machine["memory_available_bytes"] < machine["memory_total_bytes"]
    assert machine["load"][2] == approx(os.getloadavg()[2], abs=0.5)
    has_pressure = subprocess.run(["cat", "/proc/pressure/cpu"], capture_output=True).stdout
    assert (machine["pressure"]["cpu"] is not None) == bool(has_pressure)


def test_a_launch_grows_from_nothing(lab):
    for source, report in watch_all(lab, "--duration", "200ms", "--", "sleep", 5).items():
        row = report.task(name="sleep")
        assert row["rss_change_bytes"] == row["rss_bytes"] > 0, source


def test_a_group_has_the_memory_and_threads_of_its_sleepers(lab):
    twin = lab.directory / "twin"
    twin.write_bytes(Path("/bin/sh").read_bytes())
    twin.chmod(0o755)
    pids = [lab.spawn(twin, "-c", script, stdin=subprocess.PIPE).pid
            for script in ("while :; do :; done", "read line", "read line")]
    wait_until(lambda: all(") S " in Path(f"/proc/{pid}/stat").read_text() for pid in pids[1:]),
               "two sleepers")
    for source, user in available():
        report = lab.measure("--source", source, "--group-by", "name", "-I", "100ms", "-n", 2,
                             user=user)
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
        for rows in report.intervals[1]["tasks"], report.tasks():
            [row] = [row for row in rows if row["name"] == "twin"]
            assert (row["processes"], row["threads"]) == (3, 3), source
            assert row["rss_bytes"] == approx(pages * resource.getpagesize(), rel=0.25), source
