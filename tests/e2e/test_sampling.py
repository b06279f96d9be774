"""The sampler: both modes, the toggle between them, losses and waiting time."""

import os
import re
import signal

import pytest
from pytest import approx

from harness import (
    NOBODY, ROOT, count, needs_bpf, needs_cpu_wide, needs_perf, needs_root, paranoid_level,
    stolen_ns,
)

each_source = pytest.mark.parametrize(
    "source, user", [("bpf", ROOT), ("cpu", ROOT), ("task", ROOT), ("task", NOBODY)])
CLOCK = ["--sample-event", "cpu-clock"]


def share(profile, name):
    return sum(symbol["share"] for symbol in profile["symbols"] if symbol["symbol"] == name)


def weight(profile):
    return sum(symbol["weight"] for symbol in profile["symbols"])


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


@each_source
@pytest.mark.parametrize(
    "option, mode, value", [("-F", "frequency", 4000), ("-c", "period", 250000)])
def test_a_split_of_three_to_one_reads_so(lab, source, user, option, mode, value):
    lab.require_source(source, user)
    report = lab.measure("--source", source, *CLOCK, option, value, "--", lab.program("spin"),
                         "-d", 0.7, user=user)
    profile = report.summary["profile"]
    assert (profile["mode"], profile["value"], profile["lost"]) == (mode, value, 0)
    assert share(profile, "hot_a") == approx(0.75, abs=0.06)
    assert share(profile, "hot_b") == approx(0.25, abs=0.06)


@each_source
def test_toggles_lose_and_double_nothing(lab, source, user):
    lab.require_source(source, user)
    spin = lab.workload("spin", user=user)
    control = lab.control()
    ratetop = lab.start("-j", "--source", source, "-p", spin.pid, *CLOCK, "-F", 2000, "-I", "50ms",
                        control.option, user=user)
    ratetop.header()
    steps = [("toggle-sampling", "period", 500_000), ("toggle-sampling", "frequency", 2000),
             ("period 1000000", "period", 1_000_000), ("frequency 4000", "frequency", 4000),
             ("frequency 2000", "frequency", 2000)]
    seen = []
    for command, mode, value in steps * 4:
        control.send(command)
        ratetop.interval(lambda interval: (interval["profile"]["mode"],
                                           interval["profile"]["value"]) == (mode, value))
        seen.append(descriptors(ratetop))
    report = ratetop.stop().report
    assert min(seen[-5:]) <= max(seen[:5])
    ends = [interval["start_ns"] + interval["elapsed_ns"] for interval in report.intervals]
    assert [interval["start_ns"] for interval in report.intervals[1:]] == ends[:-1]
    summary = report.summary
    cpu_ns = summary["total"]["cpu_ns"]
    assert weight(summary["profile"]) == approx(
        cpu_ns, abs=0.04 * cpu_ns + stolen_ns(*report.intervals))
    assert share(summary["profile"], "hot_a") == approx(0.75, abs=0.06)


@needs_perf
def test_a_toggle_reaches_a_thread_born_after_the_attach(lab):
    target = lab.workload("threads", "-f", 20_000, "-s", 2)
    control = lab.control()
    ratetop = lab.start("-j", "-p", target.pid, "--sample-event", "page-faults", "-c", 1,
                        "-I", "100ms", control.option)
    ratetop.header()
    target.signal(signal.SIGUSR1)
    for _ in range(8):
        control.send("period 1")
        ratetop.interval(lambda interval: interval["profile"]["samples"])
    summary = ratetop.stop().report.summary
    assert summary["profile"]["samples"] == approx(count(summary["total"]), rel=0.01)


@each_source
def test_faults_at_period_100_give_one_sample_per_100(lab, source, user):
    lab.require_source(source, user)
    summary = lab.measure("--source", source, "--sample-event", "page-faults", "-c", 100, "--",
                          lab.program("bursts"), 25, 2000, user=user).summary
    profile = summary["profile"]
    assert profile["samples"] == approx(count(summary["total"]) / 100, rel=0.02)
    assert weight(profile) == 100 * profile["samples"]
    assert share(profile, "fault_a") == approx(0.75, abs=0.03)


@each_source
def test_frequency_mode_weighs_each_sample_by_its_own_period(lab, source, user):
    lab.require_source(source, user)
    summary = lab.measure("--source", source, "--sample-event", "page-faults", "-F", 2000, "--",
                          lab.program("bursts"), 60, 0, user=user).summary
    assert summary["profile"]["samples"] < count(summary["total"]) / 4
    assert weight(summary["profile"]) == approx(count(summary["total"]), rel=0.1)


@needs_perf
def test_a_software_event_is_sampled_by_period_unless_told_otherwise(lab):
    report = lab.measure("--sample-event", "page-faults", "--", lab.program("bursts"), 1, 0)
    assert report.summary["profile"]["mode"] == "period"


@needs_perf
def test_lost_samples_are_counted(lab):
    faulter = lab.workload("spawner", "-s", 1, 50_000)
    ratetop = lab.start("-j", "-p", faulter.pid, "--sample-event", "page-faults", "-c", 1, "-m", 1,
                        "-I", "50ms", "--source", "task")  # CPU-wide, others' losses count too
    ratetop.header()
    ratetop.interval()
    ratetop.signal(signal.SIGSTOP)
    faulter.signal(signal.SIGUSR1)
    faulter.finish()
    ratetop.signal(signal.SIGCONT)
    summary = ratetop.finish().report.summary
    assert summary["profile"]["lost"] > 49_000
    assert summary["profile"]["samples"] + summary["profile"]["lost"] == approx(
        count(summary["total"]), abs=5)


@needs_perf
def test_records_that_straddle_the_end_of_a_small_ring_are_whole(lab):
    summary = lab.measure("--source", "task", "--sample-event", "page-faults", "-c", 1, "-m", 1,
                          "-g", "--", lab.program("faulter"), "-d", 0.5, 2000).summary
    profile = summary["profile"]
    assert profile["samples"] + profile["lost"] == approx(count(summary["total"]), abs=5)
    # Its own start-up leaves the workload time for 99 steps of 10 faults.
    assert round(share(profile, "touch_pages") * profile["samples"]) >= 990 - profile["lost"]


@needs_perf
def test_a_frequency_above_the_kernels_limit_is_lowered_and_shown(lab):
    limit = int(open("/proc/sys/kernel/perf_event_max_sample_rate").read())
    result = lab.run("-j", *CLOCK, "-F", limit * 2, "--", "true")
    assert result.report.summary["profile"]["value"] <= limit
    assert result.report.summary["profile"]["asked"] == limit * 2


def test_rings_shrink_to_the_locked_memory_limit(lab):
    lab.require_source("task", NOBODY)
    if paranoid_level() < 0:
        pytest.skip("there is no limit on rings at this paranoid level")
    result = lab.run("-j", *CLOCK, "-m", 1024, "--", lab.program("spin"), "-d", 0.2, user=NOBODY,
                     prefix=["prlimit", "--memlock=0:0"])
    assert "ulimit -l" in result.stderr and "perf_event_mlock_kb" in result.stderr
    assert share(result.report.summary["profile"], "hot_a") > 0.5


@pytest.mark.parametrize("source", ["bpf", "cpu", "task"])
@needs_cpu_wide
def test_waiting_time_matches_the_sleeps(lab, source):
    lab.require_source(source)
    result = lab.run("-j", "--source", source, "--sample-event", "off-cpu", "-I", "90ms", "--",
                     lab.program("napper"), 40)
    away_ns = int(re.search(r"away (\d+)", result.stderr)[1])
    profile = result.report.summary["profile"]
    assert weight(profile) == approx(away_ns, rel=0.05)
    assert "nanosleep" in profile["symbols"][0]["symbol"]
    for interval in result.report.intervals:
        assert weight(interval["profile"]) <= interval["elapsed_ns"]


@needs_bpf
@pytest.mark.parametrize("rival", [(), ("chrt", "-f", 1)], ids=["short waits", "one long wait"])
def test_time_ready_to_run_is_not_charged_to_the_sleep(lab, rival):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2 or lab.spawn(*rival, "true").finish().status != 0:
        pytest.skip("needs two CPUs, and leave to run a real-time task")
    pinned = ("taskset", "-c", min(cpus))
    napper = lab.spawn(*pinned, "chrt", "-i", 0, lab.program("napper"), 1000)
    ratetop = lab.start("-j", "--sample-event", "off-cpu", "-I", "50ms", "-p", napper.pid,
                        prefix=("taskset", "-c", max(cpus)))
    ratetop.interval(lambda interval: interval["profile"]["samples"])  # only new waits are seen
    for _ in range(3):
        lab.spawn(*pinned, *rival, lab.program("spin"), "-d", 0.3 if rival else 60)
    queued_ns = apart_ns = 0

    def has_queued_enough(interval):
        nonlocal queued_ns, apart_ns
        runnable_ns = sum(entry["weight"] for entry in interval["profile"]["symbols"]
                          if entry["symbol"] == "[runnable]")
        queued_ns += interval["total"]["runq_ns"]
        apart_ns += abs(runnable_ns - interval["total"]["runq_ns"])
        return queued_ns >= 0.25e9

    ratetop.interval(has_queued_enough)
    assert apart_ns < 0.2 * queued_ns


@needs_root
@pytest.mark.parametrize("event, function", [
    ("raw_syscalls:sys_enter", "getppid|syscall"), ("sched:sched_process_exec", "exec"),
])
def test_a_tracepoint_shows_the_code_that_hit_it(lab, event, function):
    tracefs = ("unshare", "-m", "sh", "-c",
               'mount -t tracefs none /sys/kernel/tracing; test -d /sys/kernel/tracing/events &&'
               ' exec "$@"', "sh")
    if lab.spawn("true", prefix=tracefs).finish().status != 0:
        pytest.skip("tracefs cannot be mounted here")
    profile = lab.measure("--sample-event", event, "-c", 1, "--", "env", lab.program("caller"),
                          2000, prefix=tracefs).summary["profile"]
    top = profile["symbols"][0]
    assert re.search(function, top["symbol"]) and "trace" not in top["symbol"], profile


def test_waiting_time_says_that_it_needs_kernel_permission(lab):
    lab.require_source("task", NOBODY)
    if paranoid_level() < 2:
        pytest.skip("an ordinary user may count the kernel here")
    result = lab.run("-j", "--sample-event", "off-cpu", "--", "true", user=NOBODY)
    assert "off-cpu" in result.stderr and "perf_event_paranoid" in result.stderr
    assert result.report.summary["profile"] is None
