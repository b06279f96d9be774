"""Event names of every kind, mistakes in them, and --list, on the real kernel."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness.machine import (NOBODY, has_pmu, needs_cpu_wide, needs_perf, needs_root,
                             paranoid_level)
from harness.report import check_rows_add_up, count, parse_line, rate

GETPPID = "syscalls:sys_enter_getppid"
TRACING = "/sys/kernel/tracing"

needs_tsc = pytest.mark.skipif(not Path("/sys/bus/event_source/devices/msr/events/tsc").exists(),
                               reason="this machine has no msr/tsc/ event")
without_pmu = pytest.mark.skipif(has_pmu(), reason="this machine has a PMU")


def in_mount_namespace(script):
    """A prefix that changes the mounts for one command alone."""
    prefix = ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"cannot run `{script}` in a private mount namespace")
    return prefix


@pytest.fixture(scope="module")
def tracefs():
    return in_mount_namespace(
        f"{{ test -d {TRACING}/events || mount -t tracefs nodev {TRACING}; }}"
        f" && test -d {TRACING}/events/syscalls")


@pytest.fixture(scope="module")
def no_tracefs():
    if "tracefs" not in (mounts := Path("/proc/mounts").read_text()) and "debugfs" not in mounts:
        return []
    return in_mount_namespace("umount --all --lazy --types tracefs,debugfs")


def listing(lab, *pattern, **how):
    result = lab.run("-j", "--list", *pattern, **how)
    assert result.status == 0, result.stderr
    return {entry["name"]: entry for entry in map(parse_line, result.stdout.splitlines())}


@pytest.mark.parametrize("source", ["task", "cpu"])
def test_a_tracepoint_counts_exactly(lab, tracefs, source):
    lab.require_source(source)
    report = lab.measure("--source", source, "-e", GETPPID, "--", lab.program("caller"), 12345,
                         prefix=tracefs)
    assert count(report.summary["total"], GETPPID) == 12345
    assert count(report.task(name="caller"), GETPPID) == 12345


@needs_perf
def test_a_glob_gives_each_tracepoint_a_column(lab, tracefs):
    report = lab.measure("-e", " SYSCALLS:sys_*_getppid ", "--", lab.program("caller"), 77,
                         prefix=tracefs)
    assert report.summary["total"]["counts"] == {GETPPID: 77, "syscalls:sys_exit_getppid": 77}


@needs_perf
def test_sched_switch_agrees_with_context_switches(lab, tracefs):
    report = lab.measure("-e", "sched:sched_switch,cs", "--", lab.program("faulter"), "-d", 0.3, 0,
                         prefix=tracefs)
    total = report.summary["total"]
    assert count(total, "cs") > 10
    assert count(total, "sched:sched_switch") == pytest.approx(count(total, "cs"), abs=2)


@needs_root
def test_the_io_preset_sees_every_kind_of_write_and_sync(lab, tracefs, tmp_path):
    script = ("import os, sys\nfd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)\n"
              "for _ in range(30): os.pwrite(fd, b'x', 0); os.writev(fd, [b'x'])\n"
              "os.fdatasync(fd); os.fdatasync(fd); os.fsync(fd)")
    summary = lab.measure("--preset", "io", "--", sys.executable, "-Bc", script, tmp_path / "file",
                          prefix=tracefs).summary
    seconds, metrics = summary["elapsed_ns"] / 1e9, summary["total"]["metrics"]
    assert count(summary["total"], "syscalls:sys_enter_pwrite64") == 30
    assert metrics["writes_per_s"] * seconds == pytest.approx(60, rel=0.001)
    assert metrics["syncs_per_s"] * seconds == pytest.approx(3, rel=0.001)


# Each tick starts its timer anew, in the interrupt; each sleep starts one in the task.
TIMER_STARTS = "timer:hrtimer_start"
RECEIVED = "net:netif_receive_skb"
each_perf_source = pytest.mark.parametrize("source", ["bpf", "cpu", "task"])


@each_perf_source
@pytest.mark.parametrize("target", [[], ["-a"]])
def test_what_interrupts_do_is_not_charged_to_the_running_task(lab, tracefs, source, target):
    lab.require_source(source)
    # It lives for over a second, or its row would be folded with others of its name.
    script = ("import os, time\nopen('pid', 'w').write(str(os.getpid()))\n"
              "for _ in range(20): time.sleep(0.04)\nwhile time.process_time() < 0.5: pass")
    report = lab.measure("--source", source, *target, "-e", f"{TIMER_STARTS},cs", "--",
                         sys.executable, "-Sc", script, prefix=tracefs)
    check_rows_add_up(report.summary)
    row = report.task(pid=int((lab.directory / "pid").read_text()))
    # A switch that arms a scheduler's timer does so in the task.
    assert 20 <= count(row, TIMER_STARTS) <= 20 + 2 * count(row, "cs") + 10
    ticks = count(report.summary["unattributed"], TIMER_STARTS)
    assert ticks >= 40 if target else ticks < 10


@each_perf_source
def test_received_packets_have_a_total_and_no_task(lab, tracefs, source):
    lab.require_source(source)
    script = ("import socket\nend = socket.socket(type=socket.SOCK_DGRAM)\n"
              "end.bind(('127.0.0.1', 0))\n"
              "for _ in range(300): end.sendto(b'x', end.getsockname()); end.recv(1)")
    command = ["-e", f"{RECEIVED},net:net_dev_xmit", "--", sys.executable, "-Sc", script]
    machine = lab.measure("--source", source, "-a", *command, prefix=tracefs)
    check_rows_add_up(machine.summary)
    assert count(machine.summary["total"], RECEIVED) >= 300
    assert {count(row, RECEIVED) for row in machine.tasks()} == {None}
    chosen = lab.measure("--source", source, *command, prefix=tracefs)
    assert chosen.summary["total"]["counts"] == {RECEIVED: None, "net:net_dev_xmit": 300}
    assert "interrupts" in chosen.header["events"][0]["why"]


@without_pmu
@pytest.mark.parametrize("option", ["--topdown", "-M TopdownL1", "--preset topdown"])
def test_top_down_without_a_pmu_says_so(lab, option):
    result = lab.run("-j", *option.split(), "-n", 1)
    assert (result.status, result.stdout) == (1, "")
    assert "top-down is not available" in result.stderr and "no PMU" in result.stderr


def test_without_tracefs_the_rest_goes_on_and_the_fix_is_given(lab, no_tracefs):
    report = lab.measure("-e", "sched:sched_switch,page-faults", "--", "true", prefix=no_tracefs)
    assert count(report.summary["total"], "sched:sched_switch") is None
    assert count(report.summary["total"]) > 0
    assert "mount -t tracefs" in report.header["events"][0]["why"]
    alone = lab.run("-j", "-e", "sched:sched_switch", "--", "true", prefix=no_tracefs)
    assert alone.status == 1 and "mount -t tracefs" in alone.stderr


def test_another_cpus_event_is_not_blamed_on_tracefs_alone(lab, no_tracefs):
    result = lab.run("-j", "-e", "NO_SUCH_UOPS:ANY", "--", "true", prefix=no_tracefs)
    assert result.status == 1 and "no such event for this CPU" in result.stderr


@needs_root
def test_a_closed_tracefs_is_a_matter_of_permission(lab, tracefs):
    report = lab.measure("-e", "sched:sched_switch,page-faults", "--", "true", prefix=tracefs,
                         user=NOBODY)
    assert report.header["events"][0]["state"] == "denied"
    assert report.summary["total"]["quality"]["sched:sched_switch"] == "denied"


@needs_tsc
@needs_cpu_wide
def test_msr_tsc_reads_the_frequency_of_the_tsc(lab):
    hz = float(lab.spawn(lab.program("tsc")).finish().stdout)
    report = lab.measure("-e", "msr/tsc/", "-I", 500, "-n", 2)
    for row in report.summary["cpus"]:
        assert rate(row, "msr/tsc/") == pytest.approx(hz, rel=0.01)
    check_rows_add_up(report.summary)
    for source in "task", "cpu":
        summary = lab.measure("--source", source, "-e", "tsc", "--", lab.program("spin"), "-d",
                              0.3).summary
        total = summary["total"]
        # The TSC runs on while a hypervisor has the CPU, which is neither CPU time nor a wait.
        on_cpu_ns = summary["elapsed_ns"] - total["runq_ns"]
        assert 0.98 * total["cpu_ns"] <= count(total, "tsc") / hz * 1e9 <= 1.02 * on_cpu_ns


@needs_perf
@pytest.mark.skipif(not has_pmu(), reason="no PMU here; make test-pmu covers hardware counters")
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_instructions_agree_with_perf_stat(lab):
    command = [lab.program("caller"), 2000000]
    result = lab.spawn("perf", "stat", "-x,", "--no-scale", "-e", "instructions:u", "--",
                       *command).finish()
    # A hybrid CPU has a line for each kind of core.
    values = [line.split(",")[0] for line in result.stderr.splitlines() if "instructions" in line]
    expected = sum(int(value) for value in values if value.isdigit())
    if not expected:
        pytest.skip(f"perf counts no instructions here: {result.stderr}")
    total = lab.measure("-e", "instructions:u", "--", *command).summary["total"]
    assert count(total, "instructions:u") == pytest.approx(expected, rel=0.01)


@without_pmu
@needs_perf
def test_without_a_pmu_only_an_explicit_request_fails(lab):
    report = lab.measure("-I", 50, "-n", 1)
    assert count(report.summary["total"]) is not None
    assert "no PMU" in " ".join(report.summary["notes"])
    result = lab.run("-j", "-e", "cycles", "-n", 1)
    assert (result.status, result.stdout) == (1, "")
    assert "cycles" in result.stderr and "no PMU" in result.stderr
    mixed = lab.measure("-e", "cycles,page-faults", "--", "true").summary["total"]
    assert count(mixed, "cycles") is None and mixed["quality"]["cycles"] == "unsupported"


@pytest.mark.parametrize("typed, expected", [
    ("page-fautls", "did you mean page-faults"),
    ("cs,instrucitons:u", "did you mean instructions"),
    ("cycles:z", "no modifier"),
    ("{cs,faults", "closing }"),
    ("\x1b[31mred", "unknown event"),
])
def test_a_mistake_is_a_usage_error(lab, typed, expected):
    result = lab.run("-j", "-e", typed, "-n", 1)
    assert (result.status, result.stdout) == (2, "")
    assert expected in result.stderr and "\x1b" not in result.stderr


def test_without_libpfm_only_its_own_names_are_missing(lab):
    (lab.directory / "libpfm.so.4").write_text("not a library")
    broken = {"LD_LIBRARY_PATH": lab.directory}
    report = lab.measure("-e", "page-faults", "--", "true", env=broken)
    assert count(report.summary["total"], "page-faults") > 0
    for name in "UOPS_ISSUED.ANY", "UOPS_ISSUED:ANY":
        result = lab.run("-j", "-e", name, "-n", 1, env=broken)
        assert result.status != 0 and "need libpfm4: install it" in result.stderr
    assert "libpfm4" not in lab.run("-j", "-e", "no-such-event", "-n", 1).stderr


@needs_cpu_wide
def test_the_listing_marks_what_opens(lab):
    entries = listing(lab)
    assert entries["page-faults"]["state"] == "ok"
    assert all(entry["description"] for entry in entries.values())
    assert all(entry["why"] for entry in entries.values() if entry["state"] != "ok")
    assert not [name for name in entries if "unknown event" in (entries[name]["why"] or "")]
    if not has_pmu():
        assert entries["cycles"]["state"] == "unsupported"


@needs_root
@pytest.mark.skipif(paranoid_level() != 2, reason="needs perf_event_paranoid at 2")
def test_the_listing_is_for_the_user_who_asks(lab):
    entries = listing(lab, "software", user=NOBODY)
    assert entries["page-faults"]["state"] == "user-only"
    assert entries["cgroup-switches"]["state"] == "denied"
    assert "/proc" in entries["context-switches"]["why"]


@needs_perf
def test_the_listing_has_tracepoints(lab, tracefs):
    entries = listing(lab, "syscalls:*", prefix=tracefs)
    assert len(entries) > 200 and entries[GETPPID]["state"] == "ok"


def test_the_text_listing_filters_and_suggests(lab):
    result = lab.run("--list", "MAJOR")
    assert result.status == 0
    assert "major-faults" in result.stdout and "cpu-clock" not in result.stdout
    result = lab.run("--list", "majro-faults")
    assert result.status == 1 and "did you mean major-faults" in result.stderr
