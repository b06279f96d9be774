"""Counts against workloads whose counts are known, under each source and as each kind of user."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import (
    NOBODY, ROOT, Report, count, needs_cpu_wide, needs_perf, needs_root,
    paranoid_level, perf_allowed, rate, wait_until,
)
from harness.report import check_sums

SOURCES = [("cpu", ROOT), ("task", ROOT), ("proc", ROOT), ("task", NOBODY), ("proc", NOBODY),
           ("bpf", ROOT)]
each_source = pytest.mark.parametrize("source, user", SOURCES)
each_root_source = pytest.mark.parametrize("source", ["bpf", "cpu", "task", "proc"])
each_machine_source = pytest.mark.parametrize("source", ["bpf", "cpu"])
SWITCHES = "context-switches"
OWN_PIDS = ["unshare", "-pf", "--mount-proc"]


def own_faults(pid):
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[7])


def start_steady(lab, *arguments, **how):
    """A faulter that is past its start-up."""
    faulter = lab.workload(*arguments, **how)
    before = own_faults(faulter.pid)
    wait_until(lambda: own_faults(faulter.pid) > before + 20, "steady faults")
    return faulter


def median(values):
    return sorted(values)[len(values) // 2]


def rows_of(interval, **fields):
    return [row for row in interval["tasks"] if fields.items() <= row.items()]


@each_source
def test_a_known_rate_reads_so(lab, source, user):
    lab.require_source(source, user)
    faulter = start_steady(lab, "faulter", 1000, 200, user=user)
    report = lab.measure("--source", source, "-p", faulter.pid, "--duration", "2s", user=user)
    assert report.header["source"] == source
    check_sums(report)
    for row in (report.summary["total"], report.task(pid=faulter.pid)):
        assert rate(row) == approx(1000, rel=0.01)
        assert rate(row, SWITCHES) == approx(200, rel=0.05)
        assert 0 < row["cpu_pct"] < 50


def watch_a_thousand_children(lab, source, interval):
    """Returns the report and the children's rows."""
    lab.require_source(source)
    spawner = lab.workload("spawner", "-s", 1000, 400)
    ratetop = lab.start("-j", "--source", source, "-I", interval)
    ratetop.interval()
    spawner.signal(signal.SIGUSR1)
    # A full pipe would hold ratetop up until its rings overflowed.
    ratetop.interval(lambda _: spawner.popen.poll() is not None)
    spawner.finish()
    report = ratetop.stop().report
    return report, report.tasks(name="spawned", ppid=spawner.pid)


@each_machine_source
def test_a_thousand_short_children_are_all_accounted_for(lab, source):
    report, children = watch_a_thousand_children(lab, source, "200ms")
    check_sums(report)
    assert sum(row.get("folded") or 1 for row in children) == 1000
    assert len(children) < 10
    # A forked child also faults on the few pages of code and stack that it uses.
    assert 400_000 <= sum(map(count, children)) <= 450_000
    assert report.summary["spawns"] >= 1000


@each_machine_source
def test_a_child_born_during_a_read_is_counted_once(lab, source):
    """Short intervals, so that many reads meet a birth."""
    _, children = watch_a_thousand_children(lab, source, "10ms")
    assert sum(row.get("folded") or 1 for row in children) == 1000
    assert all(row["exited"] for row in children)


@each_source
def test_a_launch_totals_its_short_children(lab, source, user):
    lab.require_source(source, user)
    report = lab.measure("--source", source, "--", lab.program("spawner"), 200, 400, user=user)
    check_sums(report, unattributed=1 if source in ("task", "proc") else 0.02)  # no rows for them
    assert 80_000 <= count(report.summary["total"]) <= 92_000


@needs_cpu_wide
def test_a_task_that_never_yields_has_all_of_its_cpu_in_every_interval(lab):
    cpu = max(os.sched_getaffinity(0))
    spin = lab.workload("spin", prefix=["taskset", "-c", cpu])
    report = lab.measure("--source", "cpu", "-C", cpu, "-I", "50ms", "-n", 20)
    check_sums(report)
    for interval in report.intervals:
        slack = 0.1 + 200 * interval["read_error_ns"] / interval["elapsed_ns"]
        assert [row["cpu"] for row in interval["cpus"]] == [cpu]
        # Whatever else runs there has its own row, so nothing is idle or unattributed.
        assert sum(row["cpu_pct"] for row in interval["tasks"]) == approx(100, abs=slack + 1)
        assert rows_of(interval, pid=spin.pid)[0]["cpu_pct"] <= 100 + slack


@needs_cpu_wide
def test_a_brief_task_that_runs_across_a_read_has_no_false_zero(lab):
    cpu = max(os.sched_getaffinity(0))
    lab.spawn("sh", "-c", f'while :; do taskset -c {cpu} "$0" -d 0.003; sleep 0.002; done',
              lab.program("spin"))
    report = lab.measure("--source", "cpu", "-C", cpu, "-I", "10ms", "-n", 150)
    for interval in report.intervals:
        for row in rows_of(interval, name="spin"):
            # It is listed only because a record saw it there.
            assert row["cpu_ns"] != 0 or "cpu_ns" in row["quality"], row
    assert report.tasks(name="spin")


@each_root_source
def test_cpu_time_matches_the_tasks_own_clock(lab, source):
    lab.require_source(source)
    result = lab.run("-j", "--source", source, "--", "bash", "-c",
                     f"{lab.program('spin')} -d 0.5; times >&2")
    user, system = re.findall(r"0m([0-9.]+)s", result.stderr)[-2:]
    seconds = float(user) + float(system)
    total = result.report.summary["total"]
    assert source != "proc" or "cpu_ns" not in total["quality"]
    # perf's clock runs on while a hypervisor has the CPU; the scheduler's may not.
    assert seconds * 0.97 <= total["cpu_ns"] / 1e9 <= seconds * 1.15 + 0.02


@each_source
@pytest.mark.parametrize("kind", ["thread", "child"])
def test_a_task_born_after_the_attach_has_its_own_row_and_counts_once(lab, source, user, kind):
    lab.require_source(source, user)
    as_child = ["-c"] if kind == "child" else []
    target = lab.workload("threads", "-f", 1000, "-s", *as_child, 2, user=user)
    ratetop = lab.start("-j", "-H", "--source", source, "-p", target.pid, "-I", "250ms", user=user)
    ratetop.header()
    ratetop.interval(lambda interval: interval["seq"] == 1)
    target.signal(signal.SIGUSR1)
    ratetop.interval(lambda interval: rows_of(interval, name="worker"))
    steady = [ratetop.interval() for _ in range(3)]
    check_sums(ratetop.stop().report)
    workers = [rows_of(interval, name="worker")[0] for interval in steady]
    assert (workers[0]["pid"] == target.pid) == (kind == "thread")
    assert workers[0]["tid"] != target.pid
    assert median([rate(row) for row in workers]) == approx(1000, rel=0.05)
    assert median([rate(interval["total"]) for interval in steady]) == approx(1000, rel=0.05)


@each_root_source
def test_children_are_left_out_with_no_inherit(lab, source):
    lab.require_source(source)
    report = lab.measure("--source", source, "--no-inherit", "--", lab.program("spawner"), 50, 400)
    assert not report.tasks(name="spawned")
    assert 0 < count(report.summary["total"]) < 2000


@pytest.mark.parametrize("sleepers, source", [(2, "auto"), (600, "auto"), (600, "task")])
def test_a_worker_is_seen_beside_sleeping_threads(lab, sleepers, source):
    lab.require_source("task" if source == "task" else "proc")
    target = start_steady(lab, "threads", "-f", 1000, sleepers)
    report = lab.measure("-H", "--source", source, "-p", target.pid, "--duration", "1s")
    assert rate(report.task(name="worker")) == approx(1000, rel=0.03)
    assert rate(report.summary["total"]) == approx(1000, rel=0.03)


@each_root_source
def test_one_thread_can_be_watched_alone(lab, source):
    lab.require_source(source)
    target = start_steady(lab, "threads", "-f", 1000, 1)
    names = {int(path.parent.name): path.read_text().strip()
             for path in Path(f"/proc/{target.pid}/task").glob("*/comm")}
    for tid, name in names.items():
        if tid != target.pid:
            report = lab.measure("--source", source, "-t", tid, "--duration", "400ms")
            expected = approx(1000, rel=0.06) if name == "worker" else 0
            assert rate(report.summary["total"]) == expected


@needs_root
@each_root_source
def test_a_user_is_watched_without_the_others(lab, source):
    lab.require_source(source)
    uid = 40000 + os.getpid() % 20000
    theirs = start_steady(lab, "faulter", 1000,
                          prefix=["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"])
    start_steady(lab, "faulter", 3000)
    report = lab.measure("--source", source, "-u", uid, "--duration", "500ms")
    assert [row["pid"] for row in report.summary["tasks"]] == [theirs.pid]
    assert rate(report.summary["total"]) == approx(1000, rel=0.05)


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    places = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    if not places or not os.access(places[0], os.W_OK):
        pytest.skip("needs a writable cgroup v2 tree")
    path = places[0] / f"ratetop-test-{os.getpid()}.scope"
    path.mkdir()
    yield path
    wait_until(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
    path.rmdir()


@each_root_source
def test_a_cgroup_is_watched_without_the_others(cgroup, lab, source):
    lab.require_source(source)
    inside = start_steady(lab, "faulter", 1000)
    start_steady(lab, "faulter", 3000)
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    name = {"bpf": cgroup, "cpu": cgroup.stem,
            "task": cgroup, "proc": f"/{cgroup.name}"}[source]
    report = lab.measure("--source", source, "-G", name, "--duration", "500ms")
    assert [row["pid"] for row in report.summary["tasks"]] == [inside.pid]
    assert rate(report.summary["total"]) == approx(1000, rel=0.05)


def test_a_cgroup_that_a_namespace_hides_is_refused_rather_than_idle(cgroup, lab):
    (cgroup / "cgroup.procs").write_text(str(lab.workload("faulter", 1000).pid))
    enter = ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh"]
    for prefix, cause in ((OWN_PIDS, "outside this pid namespace"),
                          ([*enter, "unshare", "--cgroup"], "outside this cgroup namespace")):
        lab.require_prefix(prefix, "namespaces")
        result = lab.run("-n", 1, "-G", cgroup, prefix=prefix)
        assert result.status == 1 and cause in result.stderr


@each_machine_source
def test_short_lived_tasks_are_grouped_under_their_cgroup(cgroup, lab, source):
    lab.require_source(source)
    script = f"echo $$ >{cgroup}/cgroup.procs; exec {lab.program('spawner')} 100 400"
    report = lab.measure("--source", source, "-a", "--group-by", "cgroup", "--", "sh", "-c", script)
    rows = [row for row in report.summary["tasks"] if cgroup.stem in row["name"]]
    assert 40_000 <= sum(map(count, rows)) <= 48_000


@each_source
def test_a_targets_last_interval_is_counted_once(lab, source, user):
    lab.require_source(source, user)
    report = lab.measure("--source", source, "-I", "200ms", "--", lab.program("faulter"), "-d", 0.5,
                         10_000, user=user)
    check_sums(report)
    # Its own start-up leaves the workload time for 99 steps, each a sleep and 50 faults.
    assert 4950 <= count(report.summary["total"]) <= 5100
    assert report.task(name="faulter")["exited"]
    assert count(report.summary["total"], SWITCHES) >= 99


@pytest.mark.parametrize("source", ["bpf", "cpu", "proc"])
def test_odd_names_do_not_change_the_numbers(lab, source):
    lab.require_source(source)
    names = ["a) R 1 (b", "", "a\nnr_switches 9", "plain"]
    tasks = [start_steady(lab, "named", name) for name in names]
    report = lab.measure("--source", source, "--duration", "500ms")
    for name, task in zip(names, tasks):
        row = report.task(pid=task.pid)
        assert (row["name"], row["ppid"]) == (name, os.getpid())
        assert rate(row) == approx(1000, rel=0.08)
        assert rate(row, SWITCHES) == approx(100, rel=0.15)


@needs_root
def test_an_ordinary_user_sees_the_whole_machine_and_is_told_what_is_missing(lab):
    if perf_allowed(NOBODY, cpu_wide=True):
        pytest.skip("an ordinary user is refused nothing here")
    tasks = [start_steady(lab, "faulter", 1000, user=user) for user in (ROOT, NOBODY)]
    result = lab.run("-j", "--duration", "1s", user=NOBODY)
    check_sums(result.report, unattributed=1)  # others' short-lived tasks
    assert result.report.header["source"] == ("task" if perf_allowed(NOBODY) else "proc")
    for task in tasks:
        assert rate(result.report.task(pid=task.pid)) == approx(1000, rel=0.03)
        assert rate(result.report.task(pid=task.pid), SWITCHES) == approx(200, rel=0.08)
    assert "perf_event_paranoid" in result.stderr and str(paranoid_level()) in result.stderr


@needs_root
def test_another_users_process_is_read_from_proc(lab):
    faulter = start_steady(lab, "faulter", 1000)
    result = lab.run("-j", "-p", faulter.pid, "--duration", "500ms", user=NOBODY)
    if perf_allowed(NOBODY, cpu_wide=True):
        pytest.skip("an ordinary user is refused nothing here")
    assert result.report.header["source"] == "proc"
    assert rate(result.report.summary["total"]) == approx(1000, rel=0.05)
    assert "reading /proc" in result.stderr


@needs_root
@needs_cpu_wide
def test_cap_perfmon_is_enough_for_the_cpu_source(lab):
    if paranoid_level() > 2:
        pytest.skip("this kernel asks for CAP_SYS_ADMIN above level 2")
    prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
              "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
    assert lab.measure("-n", 1, "-I", "50ms", prefix=prefix).header["source"] == "cpu"


@needs_perf
def test_too_few_descriptors_leave_the_numbers_right(lab):
    target = start_steady(lab, "threads", "-f", 1000, 200)
    arguments = ["-j", "-H", "--source", "task", "-p", target.pid, "-I", "250ms", "-n", 4]
    raised = lab.run(*arguments, prefix=["prlimit", "--nofile=64:8192"])
    assert "descriptors" not in raised.stderr
    short = lab.run(*arguments, prefix=["prlimit", "--nofile=64:64"])
    assert " of 202 threads watched" in short.stderr and "ulimit -n " in short.stderr
    for result in (raised, short):
        check_sums(result.report)
        assert rate(result.report.task(name="worker")) == approx(1000, rel=0.05)
        assert rate(result.report.summary["total"]) == approx(1000, rel=0.05)


@needs_root
@each_root_source
def test_a_reused_pid_is_another_task(lab, source):
    lab.require_source(source)
    lab.require_prefix(OWN_PIDS, "a pid namespace")
    faulter, ratetop = lab.program("faulter"), lab.programs.ratetop()
    script = f"""
        {faulter} -d 0.5 1000 & first=$!
        {ratetop} -j --source {source} -I 100 >machine.json & machine=$!
        {ratetop} -j --source {source} -I 100 -p $first >attached.json & attached=$!
        wait $first
        echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
        {lab.program("named")} second 0.5 & second=$!
        wait $second $attached; kill $machine; wait; echo $first $second"""
    result = lab.spawn(*OWN_PIDS, "sh", "-c", script).finish()
    first, second = map(int, result.stdout.split())
    assert first == second
    machine, attached = (Report((lab.directory / f"{name}.json").read_text())
                         for name in ("machine", "attached"))
    check_sums(machine, unattributed=1)  # all outside the namespace
    assert {row["name"] for row in machine.tasks(pid=first)} == {"faulter", "second"}
    assert 350 <= count(machine.task(name="second")) <= 700
    assert [row["name"] for row in attached.summary["tasks"]] == ["faulter"]


@needs_root
@each_machine_source
def test_work_outside_a_pid_namespace_is_not_taken_for_idle(lab, source):
    lab.require_source(source)
    lab.require_prefix(OWN_PIDS, "a pid namespace")
    lab.workload("spin")
    result = lab.run("-j", "--source", source, "--duration", "500ms", prefix=OWN_PIDS)
    check_sums(result.report, unattributed=1)
    outside = result.report.summary["unattributed"]
    assert outside["cpu_pct"] > 60
    assert outside["quality"]["cpu_ns"] == "estimated"
    by_user = lab.run("-u", 0, "--duration", "20ms", prefix=OWN_PIDS)
    assert "outside this pid namespace" in by_user.stderr


@needs_root
@pytest.mark.parametrize("source, user", SOURCES[:2] + SOURCES[3:])
def test_a_setuid_exec_is_no_exit_and_no_false_zero(lab, source, user):
    lab.require_source(source, user)
    program = lab.directory / "setuid"
    shutil.copy(lab.program("faulter"), program)
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")
    result = lab.run("-j", "--source", source, "-I", "200ms", "--", program, "-d", 1, 1000,
                     user=user)
    middle = result.report.intervals[1:4]
    assert ("setuid" in result.stderr) == ((source, user) == ("task", NOBODY))
    assert median([rate(interval["total"]) for interval in middle]) == approx(1000, rel=0.06)
    assert not rows_of(middle[1], name="setuid")[0]["exited"]


@needs_cpu_wide
def test_the_governor_estimates_a_storm_and_returns_to_exact_rows(lab):
    def pong_quality(interval):
        return [row["quality"].get("cpu_ns") for row in rows_of(interval, name="pong")]

    ratetop = lab.start("-j", "--source", "cpu", "-I", "250ms")
    ratetop.header()
    storm = lab.workload("pingpong")
    cpu = next(iter(os.sched_getaffinity(storm.pid)))
    governed = ratetop.interval(lambda interval: pong_quality(interval) == ["estimated"])
    assert any("--exact" in note for note in governed["notes"])
    assert all(SWITCHES not in row["quality"] for row in governed["cpus"])
    storm.close()

    faulter = start_steady(lab, "faulter", 1000, prefix=["taskset", "-c", cpu])
    ratetop.interval(lambda interval: [row for row in rows_of(interval, pid=faulter.pid)
                                       if SWITCHES not in row["quality"]])
    calm = [rows_of(ratetop.interval(), pid=faulter.pid)[0] for _ in range(3)]
    assert median([rate(row) for row in calm]) == approx(1000, rel=0.05)
    assert median([rate(row, SWITCHES) for row in calm]) == approx(200, rel=0.1)
    check_sums(ratetop.stop().report, unattributed=1)  # the storm is reaped unread


@needs_cpu_wide
@pytest.mark.parametrize("arguments", [["-a", "--exact"], []])
def test_a_storm_is_not_estimated_where_it_is_asked_for(lab, arguments):
    """The storm shares ratetop's CPU and yields to it, so the ring cannot fill unread."""
    result = lab.run("-j", "--source", "cpu", "-o", "out", *arguments, "--",
                     "chrt", "--idle", 0, lab.program("pingpong"), "-d", 0.5,
                     prefix=["taskset", "-c", max(os.sched_getaffinity(0))])
    report = Report((lab.directory / "out").read_text())
    check_sums(report)
    assert not any("--exact" in note or "lost" in note for note in report.summary["notes"])
    assert SWITCHES not in report.task(name="pong")["quality"]
    assert count(report.task(name="pong"), SWITCHES) >= float(result.stdout) * 0.5 * 0.99


@needs_cpu_wide
def test_what_lost_records_hide_is_unattributed(lab):
    ratetop = lab.start("-j", "--source", "cpu", "--exact", "-I", "200ms")
    ratetop.header()
    ratetop.interval()
    ratetop.signal(signal.SIGSTOP)
    switches = float(lab.spawn(lab.program("pingpong"), "-d", 0.5).finish().stdout)
    ratetop.signal(signal.SIGCONT)
    ratetop.interval(lambda interval: any("lost" in note for note in interval["notes"]))
    report = ratetop.stop().report
    check_sums(report, unattributed=1)
    assert count(report.summary["total"], SWITCHES) >= switches * 0.99
    # One end is reaped unread. The other is an orphan, whose account may still be there.
    [lost] = [interval for interval in report.intervals
              if count(interval["total"], SWITCHES) > switches / 2]
    for row in rows_of(lost, name="pingpong") + rows_of(lost, name="pong"):
        assert count(row, SWITCHES) in (None, approx(switches / 2, rel=0.05))
    assert count(lost["unattributed"], SWITCHES) >= switches / 2 * 0.95


@pytest.mark.parametrize("clock", ["monotonic", "monotonic_raw"])
def test_intervals_tile_the_chosen_clock(lab, clock):
    def now():
        return time.clock_gettime_ns(getattr(time, f"CLOCK_{clock.upper()}"))

    before = now()
    report = lab.measure("-k", clock, "-I", "20ms", "-n", 15)
    ends = [interval["start_ns"] + interval["elapsed_ns"] for interval in report.intervals]
    assert [interval["start_ns"] for interval in report.intervals[1:]] == ends[:-1]
    assert before < report.intervals[0]["start_ns"] and ends[-1] < now()
    assert all(interval["read_error_ns"] > 0 for interval in report.intervals)
    for interval in report.intervals:
        total = interval["total"]
        assert rate(total) == approx(count(total) * 1e9 / interval["elapsed_ns"], rel=1e-5)
