"""The bpf source's hooks load in every combination, count rightly, and harm no kernel."""

from itertools import product

import pytest
from pytest import approx

from debian import BPF_KERNELS, boot, on_each_bpf_kernel, parameters
from harness import count

# The second event is one that only the hook on switches can give to a task.
COUNTER = "-e page-faults,page-faults:u"
COMBINATIONS = [" ".join(filter(None, words))
                for words in product(["", "--waits"], ["", "--syscalls"], ["", COUNTER])]
# The shell would become its last command, whose row would then have the shell's waits too.
COMMAND = "sh -c 'syscalls known 500; work 5000 1; napper 10; true'"
LATE = f"""
threads 1500 &
run=late
start -I 300ms --no-profile -e page-faults
flags_wakeups() {{ [ "$(cat /proc/$started/fdinfo/* | grep -c 'tp_name:.sched_wakeup')" -gt 0 ]; }}
until_true flags_wakeups
work 3000 1
pass_intervals 2
tell add-event page-faults:u
tell waits on
tell syscalls on
pass_intervals 2
{COMMAND}
pass_intervals 2
stop
"""


@pytest.fixture(scope="module", params=parameters(BPF_KERNELS, "hooks"))
def guest(request):
    return boot(request.param, "".join(
        f"keep {index} ratetop -j --no-profile {options} -- {COMMAND}\n"
        for index, options in enumerate(COMBINATIONS)) + LATE)


def check_fields(rows, options):
    def row(name):
        return [row for row in rows if row["name"] == name][-1]

    assert 5000 <= count(row("work")) <= 5200
    if COUNTER in options:
        assert 5000 <= count(row("work"), "page-faults:u") <= count(row("work"))
    if "--syscalls" in options:
        calls = {call["name"]: call["calls"] for call in row("syscalls")["syscalls"]}
        assert calls["getppid"] == 500
    if "--waits" in options:
        waits = row("napper")["waits"]
        assert waits["timer"] == approx(200e6, rel=0.05), waits
        # A nap's timer also runs while a guest's CPU stands still under the task.
        assert waits["timer"] + waits["running"] + waits["queued"] >= 200e6, waits


@pytest.mark.parametrize("options", COMBINATIONS)
def test_every_combination_loads_and_counts(guest, options):
    report = guest.report(str(COMBINATIONS.index(options)))
    assert report.header["source"] == "bpf"
    check_fields(report.summary["tasks"], options)


def test_hooks_that_are_loaded_late_count_as_well(guest):
    rows = guest.report("late").summary["tasks"]
    assert sorted(count(row) // 1000 for row in rows if row["name"] == "work") == [3, 5]
    check_fields(sorted(rows, key=count), COMBINATIONS[-1])


@on_each_bpf_kernel
def test_the_machine_lives_through_births_at_ratetops_memory_limit(kernel):
    results = boot(kernel, f"""
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/monitor
echo -1000 >/proc/self/oom_score_adj
in_cgroup monitor ratetop -j --no-profile --waits --syscalls {COUNTER} -o /tmp/json &
started=$!
until_true grep -q '"type":"interval"' /tmp/json
kill -STOP $started
echo $(($(cat /sys/fs/cgroup/monitor/memory.current) + 200000)) >/sys/fs/cgroup/monitor/memory.max
has_threads() {{ [ "$(ls /proc/$1/task | wc -l)" -gt 400 ]; }}
for _ in 1 2 3 4; do
    threads 400 &
    until_true has_threads $!
done
cp /sys/fs/cgroup/monitor/memory.events /out/events
cat /sys/fs/cgroup/monitor/memory.current /sys/fs/cgroup/monitor/memory.max >/out/usage
echo max >/sys/fs/cgroup/monitor/memory.max
kill -CONT $started
stop
cp /tmp/json /out/run.stdout
""", cpus=1)
    summary = results.report().summary
    assert sum(row["threads"] for row in summary["tasks"] if row["name"] == "threads") == 1604
    # A real-time kernel's tables are set aside beforehand, so nothing there meets the limit.
    # Linux 7.2 counts no event for a charge that cannot wait.
    current, limit = map(int, results.files["usage"].split())
    hit_limit = current >= limit or "max 0" not in results.files["events"].splitlines()
    assert hit_limit or kernel.endswith("-rt")
    assert not hit_limit or summary["total"]["quality"]["asleep_in"] == "estimated"


@on_each_bpf_kernel
def test_the_machine_lives_through_births_while_its_memory_runs_out(kernel):
    results = boot(kernel, f"""
echo -1000 >/proc/self/oom_score_adj
start -I 500ms --no-profile --waits --syscalls {COUNTER}
expendable() {{ echo 1000 >/proc/self/oom_score_adj; exec "$@"; }}
for _ in 1 2; do
    expendable threads 400 &
    expendable spawner 200 1 &
    (expendable tail /dev/zero) || true
done
pass_intervals 2
work 5000 1
pass_intervals 2
stop
cp /proc/vmstat /out/
""", memory_mib=256, expected="invoked oom-killer|page allocation failure")
    assert "oom_kill 0" not in results.files["vmstat"].splitlines()
    assert count(results.report().task(name="work")) == approx(5100, abs=100)
