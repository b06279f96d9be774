"""What only the bpf source does: exact rows in a storm, its ways of reading, its refusals."""

import ctypes
import os
import platform
import re
import resource
import signal
import struct
from pathlib import Path

import pytest
from pytest import approx

from harness import (
    NOBODY, Report, count, needs_bpf, needs_root, paranoid_level, rate,
    wait_until,
)
from harness.machine import BPF
from harness.report import check_sums

pytestmark = needs_bpf
SWITCHES = "context-switches"
BPF_PROG_GET_FD_BY_ID = 13


def rows_of(interval, **fields):
    return [row for row in interval["tasks"] if fields.items() <= row.items()]


def descriptors(process, field):
    """The values of that field among the process's descriptors."""
    values = set()
    for path in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        try:
            values.update(re.findall(rf"^{field}:\s*(\S+)", path.read_text(), re.M))
        except FileNotFoundError:
            continue
    return values


def kernel_totals(pid):
    """Switches and CPU time."""
    status = Path(f"/proc/{pid}/status").read_text()
    return (sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", status))),
            int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]))


def halt(process):
    process.signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{process.pid}/stat").read_text(), "it to stop")


def test_a_storms_rows_are_the_kernels_own_totals(lab):
    storm = lab.workload("pingpong")
    halt(storm)
    ratetop = lab.start("-j", "-I", "50ms")
    assert ratetop.header()["source"] == "bpf"
    ratetop.interval()
    before = kernel_totals(storm.pid)
    storm.signal(signal.SIGCONT)
    for _ in range(4):
        ratetop.interval(lambda interval: rows_of(interval, pid=storm.pid))
    halt(storm)
    ratetop.interval(lambda interval: not rows_of(interval, pid=storm.pid))
    report = ratetop.stop().report
    check_sums(report)
    switches, cpu_ns = (now - then for now, then in zip(kernel_totals(storm.pid), before))
    row = report.task(pid=storm.pid)
    assert switches > 100 and count(row, SWITCHES) == approx(switches, abs=1)
    assert row["cpu_ns"] == approx(cpu_ns, rel=0.001, abs=1e5)


def test_a_running_tasks_time_does_not_wait_for_a_tick(lab):
    cpu = max(os.sched_getaffinity(0))
    lab.workload("spin", prefix=["taskset", "-c", cpu])
    report = lab.measure("--source", "bpf", "--no-profile", "-C", cpu, "-I", "11ms", "-n", 30)
    check_sums(report)
    # Ticks of 4 ms would make each 73% or 109%. A hypervisor takes a little from some.
    errors = sorted(abs(interval["total"]["cpu_pct"] - 100) for interval in report.intervals)
    assert errors[len(errors) // 3] < 2


@pytest.mark.parametrize("beside_a_storm", [False, True])
def test_all_four_sources_agree(lab, beside_a_storm):
    faulter = lab.workload("faulter", 2000, 200)
    if beside_a_storm:
        lab.workload("pingpong")
    runs = {source: lab.start("-j", "--source", source, "--no-profile", "-p", faulter.pid,
                              "--duration", "700ms") for source in ("bpf", "cpu", "task", "proc")}
    for source, run in runs.items():
        report = run.finish().report
        check_sums(report)
        row = report.task(pid=faulter.pid)
        assert rate(row) == approx(2000, rel=0.05), source
        assert rate(row, SWITCHES) == approx(200, rel=0.25), source


def test_among_many_sleepers_only_those_that_wake_are_read_and_none_is_missed(lab):
    lab.workload("threads", 3000)
    faulter, spawner = lab.workload("faulter", 1000), lab.workload("spawner", "-s", 100, 400)
    ratetop = lab.start("-j", "--no-profile", "-I", "100ms")
    ratetop.header()
    ratetop.interval(lambda _: "sched_wakeup" in descriptors(ratetop, "tp_name"))
    ratetop.interval()
    spawner.signal(signal.SIGUSR1)
    spin = lab.workload("spin", "-d", 0.3)
    ratetop.interval(lambda _: spawner.popen.poll() is not None and spin.popen.poll() is not None)
    ratetop.interval()
    report = ratetop.stop().report
    check_sums(report)
    children = report.tasks(name="spawned", ppid=spawner.pid)
    assert sum(row.get("folded") or 1 for row in children) == 100
    assert 40_000 <= sum(map(count, children)) <= 45_000
    assert rate(report.task(pid=faulter.pid)) == approx(1000, rel=0.05)
    assert sum(bool(rows_of(interval, pid=spin.pid)) for interval in report.intervals) >= 3


def test_a_small_target_among_many_sleepers_needs_no_marks(lab):
    lab.workload("threads", 3000)
    ratetop = lab.start("-j", "-I", "30ms", "--", lab.program("spawner"), "-r", 400, 100, 400)
    for _ in range(3):
        ratetop.interval()
        assert "sched_wakeup" not in descriptors(ratetop, "tp_name")
    report = ratetop.finish().report
    check_sums(report)
    assert 40_000 <= count(report.summary["total"]) <= 46_000


def test_memory_and_state_are_what_proc_shows(lab):
    faulter = lab.workload("faulter", 2000)
    ratetop = lab.start("-j", "--source", "bpf", "-p", faulter.pid, "-I", "30ms")
    first = ratetop.interval()["tasks"][0]
    ratetop.interval()
    halt(faulter)
    row, = ratetop.interval(lambda interval: interval["tasks"][0]["state"] == "T")["tasks"]
    mapped = Path(f"/proc/{faulter.pid}/smaps_rollup").read_text()
    resident = re.search(r"^Rss: *(\d+)", mapped, re.M)
    assert row["rss_bytes"] == 1024 * int(resident[1])
    summary = ratetop.stop().report.summary
    grown = row["rss_bytes"] - first["rss_bytes"] + first["rss_change_bytes"]
    assert summary["total"]["rss_change_bytes"] == summary["tasks"][0]["rss_change_bytes"] == grown


def test_work_counts_for_the_cpu_that_did_it(lab):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    if first == last:
        pytest.skip("needs two CPUs")
    script = (f"{lab.program('spawner')} 10 400; taskset -p -c {last} $$ >/dev/null; "
              f"exec {lab.program('spawner')} 30 400")
    command = ["taskset", "-c", first, "sh", "-c", script]
    summary = lab.measure("--source", "bpf", "--", *command).summary
    faults = {row["cpu"]: count(row) for row in summary["cpus"]}
    assert 4000 <= faults[first] <= 5200 and 12_000 <= faults[last] <= 13_500
    assert sum(faults.values()) == count(summary["total"])


def test_other_events_get_their_rows_from_the_switch_hook(lab):
    faulter = lab.workload("faulter", 2000)
    report = lab.measure("--source", "bpf", "-e", "faults,faults:u", "--duration", "300ms")
    check_sums(report)
    row = report.task(pid=faulter.pid)
    assert count(row, "faults:u") == approx(count(row, "faults"), abs=20)
    assert count(row, "faults") > 400


def test_events_come_and_go_without_a_gap(lab):
    faulter, control = lab.workload("faulter", 2000), lab.control()
    ratetop = lab.start("-j", "--source", "bpf", "-e", "faults", "-I", "50ms", "-p", faulter.pid,
                        control.option)
    for event in ("minor-faults", "faults:u", "minor-faults:u"):
        ratetop.interval()
        control.send(f"add-event {event}")
        ratetop.interval(lambda interval: event in interval["total"]["counts"])
        row, = ratetop.interval()["tasks"]
        assert count(row, event) == approx(count(row, "faults"), abs=20)
        control.send(f"drop-event {event}")
    assert not any("CPU" in note for note in ratetop.stop().report.summary["notes"])


def test_a_storm_suspends_counter_reads_unless_exact_is_asked_for(lab):
    lab.workload("pingpong")
    events = ["-e", "cs,cs:k,faults:u,faults:k,minor-faults:u,minor-faults:k", "-I", "100ms"]
    governed, exact = lab.start("-j", *events), lab.start("-j", "--exact", *events)
    interval = governed.interval(
        lambda interval: "--exact" in str(interval["notes"]) and rows_of(interval, name="pong"))
    row, = rows_of(interval, name="pong")
    assert count(row, "cs:k") is None and count(row, "cs") > 100
    assert count(interval["total"], "cs:k") >= count(row, "cs")
    rows = [rows_of(exact.interval(lambda interval: rows_of(interval, name="pong")), name="pong")[0]
            for _ in range(3)]
    assert sorted(abs(count(row, "cs:k") - count(row, "cs")) for row in rows)[1] <= 1


def stall_during(lab, spawner, *options):
    """Stops ratetop for all of the spawner's work. Returns its summary, and the true faults."""
    ratetop = lab.start("-j", "-o", "out", "-I", "50ms", *options)
    output = lab.directory / "out"
    wait_until(lambda: output.exists() and '"interval"' in output.read_text(), "an interval")
    halt(ratetop)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    before += int(Path(f"/proc/{spawner.pid}/stat").read_text().split()[9])
    spawner.signal(signal.SIGUSR1)
    spawner.finish()
    faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before
    ratetop.signal(signal.SIGCONT)
    ratetop.stop()
    report = Report(output.read_text())
    assert any("lost" in note for note in report.summary["notes"])
    return report.summary, faults


@pytest.mark.parametrize("children, options", [
    (900, ["--syscalls"]), (900, ["--waits"]), (6000, ["-e", "page-faults,page-faults:u"]),
], ids=["syscalls", "waits", "counter"])
def test_a_full_ring_moves_work_to_unattributed_and_keeps_the_total(lab, children, options):
    spawner = lab.workload("spawner", "-s", children, 100)
    bystander = lab.workload("spawner", "-r", 200, 1 << 30, 1000)
    summary, faults = stall_during(lab, spawner, "-p", spawner.pid, *options)
    total = summary["total"]
    assert bystander.popen.poll() is None
    assert count(total) == approx(faults, abs=300)
    assert "page-faults" not in total["quality"]
    assert 0 < count(summary["unattributed"]) < count(total)
    if "-e" in options:
        assert count(total, "page-faults:u") == approx(faults, rel=0.05)
    else:
        field = {"--syscalls": "syscalls", "--waits": "asleep_in"}[options[0]]
        assert total["quality"][field] == "estimated"


@needs_root
def test_a_full_ring_keeps_a_users_total(lab):
    spawner = lab.workload("spawner", "-s", 900, 100, user=NOBODY)
    lab.workload("spawner", "-r", 200, 1 << 30, 1000)
    summary, faults = stall_during(lab, spawner, "-u", "nobody", "--waits")
    assert count(summary["total"]) == approx(faults, rel=0.02)


def test_hooks_are_there_only_while_wanted_and_nothing_outlives_a_kill(lab):
    def is_loaded(program_id):
        attributes = struct.pack("I", int(program_id)).ljust(128, b"\0")
        call = BPF[platform.machine()]
        fd = ctypes.CDLL(None).syscall(call, BPF_PROG_GET_FD_BY_ID, attributes, 128)
        return fd >= 0 and not os.close(fd)

    control = lab.control()
    ratetop = lab.start("-j", "--waits", "--syscalls", "-I", "50ms", control.option)
    ratetop.interval()
    costly = {"sched_switch", "sys_enter", "sys_exit"}
    assert costly <= descriptors(ratetop, "tp_name")
    control.send("disable")
    wait_until(lambda: not costly & descriptors(ratetop, "tp_name"), "the hooks to go")
    programs = descriptors(ratetop, "prog_id")
    assert programs and all(map(is_loaded, programs))
    ratetop.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_loaded, programs)), "the programs to go")


def test_two_capabilities_are_enough_and_each_refusal_names_its_fix(lab):
    def having(names):
        return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                f"--inh-caps={names}", f"--ambient-caps={names}"]

    brief = ["-n", 1, "-I", "10ms"]
    if paranoid_level() <= 2:
        assert lab.measure(*brief, prefix=having("+bpf,+perfmon")).header["source"] == "bpf"
    for how, cause in (({"prefix": having("+perfmon")}, "needs CAP_BPF;"),
                       ({"user": NOBODY}, "sudo"),
                       ({"prefix": ["prlimit", "--nofile=30"]}, "ulimit -n")):
        refused = lab.run("--source", "bpf", *brief, **how)
        assert refused.status == 1 and cause in refused.stderr
        assert "BPF" not in lab.run(*brief, **how).stderr


def test_a_user_namespace_and_missing_types_are_named(lab):
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
    for prefix, cause in ((["unshare", "-Ur"], "user namespace; run as root"), (hidden, "_BTF")):
        if lab.spawn(*prefix, "true").finish().status != 0:
            pytest.skip("needs namespaces")
        refused = lab.run("--source", "bpf", "true", prefix=prefix)
        assert refused.status == 1 and cause in refused.stderr
        assert lab.measure("true", prefix=prefix).header["source"] != "bpf"
