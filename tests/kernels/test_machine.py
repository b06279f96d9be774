"""What only a guest lets a test do or have: a quota, paranoid 3, hotplug, another scheduler."""

import pytest
from pytest import approx

from debian import (
    KERNELS, WITHOUT_BPF, boot, kernel_totals, near, on_each_bpf_kernel, parameters,
)
from harness import count

QUOTA = """
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/slow
echo '20000 100000' >/sys/fs/cgroup/slow/cpu.max
in_cgroup slow spin & spinner=$!
until_true grep -q spin /proc/$spinner/comm
run=quota
freeze $spinner quota.spin && cat /sys/fs/cgroup/slow/cpu.stat >/out/quota.stat
start -I 500ms --waits -G slow
pass_intervals 1
kill -CONT $spinner
pass_intervals 6
freeze $spinner quota.spin
pass_intervals 2
stop
cat /sys/fs/cgroup/slow/cpu.stat >>/out/quota.stat
kill -KILL $spinner
"""
PARANOID = """
echo 3 >/proc/sys/kernel/perf_event_paranoid
keep refused as_nobody ratetop -j -- work 5000 1
keep privileged ratetop -j -- work 5000 1
"""
HOTPLUG = """
set_online 1 0
run=hotplug
start -I 2s --no-profile
pass_intervals 1
set_online 1 1
taskset -c 1 work 8000 1
pass_intervals 2
set_online 1 0
set_online 1 1
taskset -c 1 work 6000 1
pass_intervals 2
stop
"""


@pytest.fixture(scope="module", params=parameters(KERNELS, "machine"))
def guest(request):
    return request.param, boot(request.param, QUOTA + PARANOID + HOTPLUG)


def test_a_quota_is_what_the_cgroup_says(guest):
    kernel, results = guest
    row = results.report("quota").task(name="spin")

    def growth(name):
        before, after = [int(line.split()[1]) for line in results.files["quota.stat"].splitlines()
                         if line.split()[0] == name]
        return after - before

    throttled_ns = growth("throttled_usec") * 1000
    assert row["cpu_ns"] == near(row, "cpu_ns", kernel_totals(results, "quota.spin")["cpu_ns"])
    assert row["quota_cpus"] == 0.2
    assert throttled_ns > 2 * row["cpu_ns"]
    assert row["throttled_periods"] == approx(growth("nr_throttled"), abs=6)
    if kernel in WITHOUT_BPF or kernel in ("6.1", "6.1-rt"):
        assert row["waits"]["throttled"] is None
        assert row["waits"]["queued"] > 0.9 * throttled_ns
    else:
        assert row["waits"]["throttled"] == approx(throttled_ns, rel=0.1)


def test_at_paranoid_3_a_user_gets_proc_and_root_loses_nothing(guest):
    kernel, results = guest
    refused, privileged = results.report("refused"), results.report("privileged")
    assert refused.header["source"] == "proc"
    assert "perf_event_paranoid" in results.stderr("refused")
    assert privileged.header["source"] == ("cpu" if kernel in WITHOUT_BPF else "bpf")
    for report in (refused, privileged):
        assert 5000 <= count(report.summary["total"]) <= 5400


def test_faults_on_a_cpu_that_has_just_come_online_are_counted(guest):
    kernel, results = guest
    report = results.report("hotplug")
    if kernel in WITHOUT_BPF:  # a task that has ended leaves nothing to ask
        assert report.summary["total"]["quality"]["page-faults"] == "estimated"
        return
    assert sorted(count(row) // 1000 for row in report.tasks(name="work")) == [6, 8]
    for interval in report.intervals:
        assert count(interval["total"]) >= sum(count(row) or 0 for row in interval["tasks"])
        assert count(interval["total"]) > 0


@on_each_bpf_kernel
def test_bpf_shows_no_sleep_as_a_wait_for_a_cpu(kernel):
    results = boot(kernel, """
spin &
sleeper dozers 84 &
start --no-profile
pass_intervals 12
# A task that a walk finds just woken, from a sleep that began before the probe did, is rare.
tell interval 100ms
for _ in 1 2 3; do
    tell waits on
    sleep 3.5
    tell waits off
done
stop
""")
    assert results.report().header["source"] == "bpf"
    rows = [(row, interval) for interval in results.report().intervals
            for row in interval["tasks"] if row["name"] == "dozer"]
    assert len(rows) > 300
    # Each sleeps for 3 s, and waits for at most a dozen others' few milliseconds.
    assert max(row["runq_ns"] or 0 for row, _ in rows) < 0.8e9
    assert max((row.get("runq_latency") or {}).get("max_ns") or 0 for row, _ in rows) < 0.8e9
    late = [row for row, interval in rows if interval["seq"] > 10]
    guessed = [row for row in late if row["quality"].keys() & {"runq_ns", "cpu_ns"} == {"runq_ns"}]
    assert len(guessed) <= len(late) // 50
