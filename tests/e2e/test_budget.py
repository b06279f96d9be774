"""What a screen and a recorder measure by themselves. test_budget.c has the budget's decisions."""

import os
import re
import signal
from pathlib import Path

from harness import needs_bpf, wait_until
from harness.storms import THREADS, check_storm, rows_of

# As collect/budget.c and the probes' costs give them, for each CPU.
MOST_CALLS_IN_A_TURN = 2_700_000 // 330
MOST_TIMED_SWITCHES = 6_000_000 // 490


def calls_in(interval):
    return sum(call["calls"] for call in interval["total"].get("syscalls") or [])


def causes_in(interval):
    return {finding["cause"] for finding in interval["findings"]}


@needs_bpf
def test_the_screen_finds_a_deadlock_and_a_spin_with_no_key(lab):
    lab.workload("jams", "cycle")
    spinner = lab.spawn("sh", "-c", "exec </dev/null; while :; do read -r line; done")
    terminal = lab.screen("--record", "run.rec", size=(160, 40))
    screen = terminal.wait_for(rf"deadlock[\s\S]*\({spinner.pid}\) spins")
    heading = re.search(r"^ +PID .*", screen, re.MULTILINE)[0]
    assert not re.search("SYSCALL|ERRORS|NETTX|LOCK|ASLEEP", heading)
    assert "frequency 199 Hz" in screen
    terminal.keys("q")
    terminal.wait_for_exit()

    first, *later = lab.measure("--replay", "run.rec").intervals
    assert not {"waits", "syscalls", "waits_for"} & first["total"].keys()
    turn = next(filter(calls_in, later))
    assert MOST_CALLS_IN_A_TURN <= calls_in(turn) <= MOST_CALLS_IN_A_TURN * os.cpu_count()
    assert turn["total"]["quality"]["syscalls"] == "estimated"


@needs_bpf
def test_the_recorder_records_more_for_a_finding_and_a_storm_cuts_waits_off(lab):
    recorder = lab.start("-j", "--record", "store/")
    assert "waits" not in recorder.interval()["total"]
    lab.workload("jams", "cycle")
    lab.workload("spin")
    recorder.interval(lambda interval: "deadlock" in causes_in(interval))
    recorder.interval(lambda interval: "waits" in interval["total"]
                      and "inclusive_share" in str(interval["profile"]))

    lab.workload("pingpong")
    storm = recorder.interval(lambda interval: interval["total"]["counts"]["context-switches"]
                              > 2 * MOST_TIMED_SWITCHES * os.cpu_count())
    assert "waits" not in storm["total"]
    assert "deadlock" in causes_in(storm)


@needs_bpf
def test_a_storm_of_threads_and_faults_is_counted_past_the_allowances(lab):
    churn = lab.workload("churn", "threads", THREADS,
                         prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
    recorder = lab.start("-j", "-H", "-I", "100ms", "--no-profile", "--record", "store/")
    for _ in range(3):
        recorder.interval()
    recorder.signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text(), "the stop")
    churn.signal(signal.SIGUSR1)
    faults = int(churn.line().split()[0])
    recorder.signal(signal.SIGCONT)
    recorder.interval(lambda interval: any(row["name"] == "(ended threads)" and row["cpu_ns"]
                                           for row in rows_of(churn.pid, interval)))
    recorder.interval()
    check_storm(recorder.stop().report, churn.pid, faults)
