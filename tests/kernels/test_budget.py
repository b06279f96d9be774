"""The probes that a recorder starts by itself, and the allowance that cuts one off."""

import pytest

from debian import BPF_KERNELS, boot, parameters
from harness.storms import THREADS, check_storm, rows_of

# What one CPU may have in a turn: see collect/bpf/automatic.c. The interval is the longest with
# this allowance, since attaching a hook takes a slow guest most of a second.
ALLOWANCE = 2_700_000 // 330
SCRIPT = f"""
WORKLOAD_SAYS_READY=1 taskset 1 churn threads {THREADS} >/out/churn.stdout &
churn=$!
echo $churn >/out/churn.pid
until_true grep -q ready /out/churn.stdout
run=storm
start -H -I 500ms --no-profile --record /tmp/storm/
pass_intervals 2
freeze $started frozen
kill -USR1 $churn
until_true grep -q '^[0-9]' /out/churn.stdout
kill -CONT $started
pass_intervals 4
stop
kill $churn

run=run
nproc >/out/cpus
dd if=/dev/zero of=/dev/null bs=1 &
start -I 2700ms --no-profile --record /tmp/store/
until_true grep -q '"syscalls":' /out/run.stdout
pass_intervals 2
stop
"""


@pytest.fixture(scope="module", params=parameters(BPF_KERNELS, "budget"))
def guest(request):
    return boot(request.param, SCRIPT)


def test_a_storm_of_calls_is_cut_off_at_the_allowance(guest):
    turn, after = next(pair for pair in zip(guest.report().intervals, guest.report().intervals[1:])
                       if "syscalls" in pair[0]["total"])
    calls = sum(call["calls"] for call in turn["total"]["syscalls"])
    assert ALLOWANCE <= calls <= ALLOWANCE * int(guest.files["cpus"])
    assert turn["total"]["quality"]["syscalls"] == "estimated"
    assert "syscalls" not in after["total"]


def test_the_other_probes_take_their_turn_with_no_note(guest):
    for field in "waits", "net_sent_bytes":
        assert any(field in interval["total"] for interval in guest.report().intervals)
    assert "refused" not in guest.stderr()


def test_a_storm_of_threads_and_faults_is_counted_past_the_allowances(guest):
    report, pid = guest.report("storm"), int(guest.files["churn.pid"])
    faults, cpu_ns = map(int, guest.stdout("churn").split()[1:3])
    check_storm(report, pid, faults)
    # The process's own total lacks the last moments of each thread.
    assert 0.95 < sum(row["cpu_ns"] for row in rows_of(pid, *report.intervals)) / cpu_ns < 1.5
