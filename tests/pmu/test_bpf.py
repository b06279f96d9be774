"""The bpf source on a second kernel and architecture, with hardware rows."""

import random
import statistics

import pytest
from emulator import boot
from harness.report import check_rows_add_up, count

INSTRUCTIONS = "instructions:u"
TAKING_TURNS = [f"cpu/event=8,config2={i}/u" for i in range(1, 9)]


def walk(seed, moves):
    """A script of stops, starts, event changes and hotplug, with a loop after each; and which
    loops ran while counting was on."""
    dice, lines, counted = random.Random(seed), [], {}
    running, online, added = True, True, False
    for number in range(moves):
        choice = dice.randrange(3)
        if choice == 0:
            running = not running
            lines.append("tell " + ("enable" if running else "disable"))
        elif choice == 1:
            added = not added
            lines.append(f"tell {'add' if added else 'drop'}-event cycles:u")
        else:
            online = not online  # a CPU that returns is counted from the next interval
            lines.append(f"set_online 1 {int(online)}; sleep 0.5")
        lines.append(f"on_cpus {dice.choice([1, 2]) if online else 1} loop -n w{number} 2000000")
        counted[f"w{number}"] = running
    lines += ["tell enable", "tell drop-event cycles:u", "set_online 1 1", "sleep 0.5"]
    return "\n".join(lines), counted


WALK, COUNTED_IN_WALK = walk(seed=1, moves=20)


@pytest.fixture(scope="module")
def results():
    """A load is slow, so one run does it all. The virtual CPUs are busy one at a time."""
    return boot(f"""
        allow_bpf
        start -I 200 --waits --syscalls -e {INSTRUCTIONS},page-faults
        on_cpus 1 sh -c 'loop -n one -s 20 10000000 & loop -n two 20000000; wait'
        set_online 1 0
        set_online 1 1
        sleep 0.5
        on_cpus 2 loop -n returned 10000000
        sleep 0.3
        {WALK}
        tell interval 10s # so that none ends in the middle of the next loop
        tell "add-event {",".join(TAKING_TURNS)}"
        on_cpus 1 loop -n crowded 60000000
        stop
    """, cpus=2)


def test_auto_takes_it_and_charges_each_task_its_own(results):
    report = results.report()
    assert report.header["source"] == "bpf"
    for name, instructions in ("one", 10e6), ("two", 20e6):
        assert count(report.task(name=name), INSTRUCTIONS) == pytest.approx(instructions, rel=0.005)
    for interval in report.intervals:
        check_rows_add_up(interval)


def test_waits_and_calls_have_this_architectures_names(results):
    row = results.report().task(name="one")
    assert {call["name"]: call["calls"] for call in row["syscalls"]}["clock_nanosleep"] == 20
    assert row["waits"]["timer"] == pytest.approx(20e6, rel=0.15)


def test_a_task_that_ends_without_a_switch_on_a_cpu_that_returned(results):
    row = results.report().task(name="returned")
    assert count(row, INSTRUCTIONS) == pytest.approx(10e6, rel=0.005)


def test_counts_are_right_in_every_state(results):
    rows = [row for interval in results.report().intervals for row in interval["tasks"]]
    found = {name: sum(count(row, INSTRUCTIONS) for row in rows if row["name"] == name)
             for name in COUNTED_IN_WALK}
    # Each process also runs the shell and taskset before it is the loop: some 19,000 instructions.
    usual = statistics.median(filter(None, found.values()))
    assert 2e6 < usual < 2.02e6
    for name, counted in COUNTED_IN_WALK.items():
        assert found[name] == pytest.approx(usual * counted, rel=0.0025), name


def test_events_that_take_turns_have_scaled_rows(results):
    row, = [row for interval in results.report().intervals for row in interval["tasks"]
            if row["name"] == "crowded"]
    # An event that missed the whole of a task's first report is an estimate, short by that much.
    tolerances = {"scaled": 0.04, "estimated": 0.1}
    qualities = [row["quality"][name] for name in TAKING_TURNS]
    assert qualities.count("scaled") >= 5
    for name, quality in zip(TAKING_TURNS, qualities):
        assert count(row, name) == pytest.approx(60e6, rel=tolerances[quality])
