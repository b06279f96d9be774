"""Seeded walks through stops, starts, changes of events, forks and exits, on the real kernel.

BPF cannot run on the scripted kernel of test_collector_states.c. tests/pmu adds hotplug.
"""

import random
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import Report, check_rows_add_up, count

MOVES = 60
VERBS = ["self", "thread", "child", "spawn", "reap"]
EVENTS = ["minor-faults", "cpu-migrations", "alignment-faults"]


def faults_of_init():
    return Path("/proc/1/stat").read_text().rpartition(")")[2].split()[7]


class Puppet:
    def __init__(self, lab):
        self.process = lab.workload("puppet", stdin=subprocess.PIPE)
        self.faults = 0
        for verb in VERBS:  # so that its own code has had its faults
            self.do(verb, 1)

    def do(self, verb, amount):
        """Returns how many faults the kernel has charged for it."""
        # After a fork, answering makes faults too, which only a second answer has.
        self.process.popen.stdin.write(f"{verb} {amount}\nself 0\n".encode())
        self.process.popen.stdin.flush()
        self.process.line()
        before, self.faults = self.faults, int(self.process.line())
        return self.faults - before


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("source", ["bpf", "cpu", "task", "proc"])
def test_totals_are_the_kernels_own_in_every_state(lab, source, seed):
    lab.require_source(source)
    dice, puppet, control = random.Random(seed), Puppet(lab), lab.control()
    ratetop = lab.start("-j", "-o", "out", "-I", "20ms", "--source", source, "-e", "page-faults",
                        "-p", puppet.process.pid, control.option)
    init_before = faults_of_init()
    control.send("enable")
    running, added, truth = True, set(), 0
    for _ in range(MOVES):
        faults = puppet.do(dice.choice(VERBS), dice.randrange(200, 2000))
        truth += faults if running else 0
        choice, event = dice.randrange(6), dice.choice(EVENTS)
        if choice < 2:
            running = not running
            control.send("enable" if running else "disable")
        elif choice == 2:
            control.send(f"{'drop' if event in added else 'add'}-event {event}")
            added ^= {event}
        elif choice == 3:
            control.send(f"waits {dice.choice(['on', 'off'])}")
    assert ratetop.stop().status == 0
    report = Report((lab.directory / "out").read_text())
    for interval in report.intervals:
        check_rows_add_up(interval)
    totals = [interval["total"] for interval in report.intervals]
    marked = sum(count(total) for total in totals if "page-faults" in total.get("quality", {}))
    assert count(report.summary["total"]) == approx(truth, abs=truth / 1000 + marked / 10)
    # Where the kernel hides init from BPF, its faults are charged to nobody, which marks their CPU.
    if source == "cpu" or (source == "bpf" and faults_of_init() == init_before):
        assert marked == 0
