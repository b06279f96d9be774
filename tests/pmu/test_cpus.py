"""CPUs that are offline, leave and return, or are many.

The virtual CPUs share one instruction clock, so a loop is measured while the others are quiet.
"""

import pytest
from emulator import boot
from harness.report import check_rows_add_up, count

EVENTS = "-e instructions:u,instructions,context-switches"


def cpu_row(interval, cpu):
    return next((row for row in interval["cpus"] if row["cpu"] == cpu), None)


def check_no_spike(report):
    """An emulated CPU runs one instruction a nanosecond at most."""
    for interval in report.intervals:
        check_rows_add_up(interval)
        longest_ns = interval["elapsed_ns"] * 1.02 + 2 * interval["read_error_ns"]
        for row in interval["cpus"]:
            assert (row["cpu_ns"] or 0) <= longest_ns
            assert (count(row, "instructions") or 0) <= longest_ns


def check_counted_on(report, name, cpu):
    assert count(report.task(name=name), "instructions:u") == pytest.approx(50e6, rel=0.02)
    assert count(cpu_row(report.summary, cpu), "instructions:u") >= 49.9e6


def test_a_cpu_that_leaves_and_returns_is_counted_again():
    report = boot(f"""
        start -I 100 -F 2000 {EVENTS}
        sleep 0.5
        on_cpus 2 loop -n before 50000000
        sleep 0.2
        set_online 1 0
        sleep 0.4
        set_online 1 1
        sleep 0.3
        on_cpus 2 ticker loop -n after 50000000
        stop
    """, cpus=2).report()
    check_no_spike(report)
    check_counted_on(report, "before", 1)
    check_counted_on(report, "after", 1)
    rows = [cpu_row(interval, 1) for interval in report.intervals]
    gone = [row for row in rows if row and row.get("offline")]
    assert gone and count(gone[len(gone) // 2], "instructions") is None
    sampled = sum(entry["weight"] for entry in report.summary["profile"]["symbols"]
                  if entry["object"] == "loop")
    assert sampled == pytest.approx(100e6, rel=0.1)


def test_a_cpu_that_returns_within_one_interval_is_counted_again():
    report = boot(f"""
        start -I 1000 {EVENTS}
        sleep 1.1
        set_online 1 0
        set_online 1 1
        sleep 1.1
        on_cpus 2 loop -n after 50000000
        stop
    """, cpus=2).report()
    check_no_spike(report)
    check_counted_on(report, "after", 1)
    assert "instructions" in cpu_row(report.intervals[1], 1)["quality"]


def test_a_cpu_that_is_offline_at_the_start_joins_later():
    results = boot(f"""
        set_online 1 0
        keep task taskset 4 ratetop -j --source task -F 1000 {EVENTS} -- loop 50000000
        keep absent ratetop -j -C 1 -n 1
        start -I 100 {EVENTS}
        on_cpus 4 loop -n sparse 50000000
        sleep 0.1
        set_online 1 1
        sleep 0.3
        on_cpus 2 loop -n added 50000000
        stop
    """, cpus=3)
    report = results.report()
    assert [row["cpu"] for row in report.intervals[0]["cpus"] if not row.get("offline")] == [0, 2]
    check_no_spike(report)
    check_counted_on(report, "sparse", 2)
    check_counted_on(report, "added", 1)
    total = results.report("task").summary["total"]
    assert count(total, "instructions:u") == pytest.approx(50e6, rel=0.02)
    assert results.status("absent") != 0 and "online" in results.stderr("absent")


@pytest.fixture(scope="module")
def many():
    return boot(f"""
        keep run taskset 80000000 ratetop -j -a {EVENTS} -- loop 50000000
        grep arch_timer /proc/interrupts >/out/before
        keep idle taskset 1 ratetop -j -n 2 {EVENTS}
        grep arch_timer /proc/interrupts >/out/after
    """, cpus=32)


def test_idle_cpus_are_not_woken_all_the_time(many):
    before, after = (map(int, many.files[name].split()[1:33]) for name in ("before", "after"))
    interrupts = sorted(late - early for early, late in zip(before, after))
    assert many.report("idle").header["source"] == "cpu"
    assert interrupts[16] < 40, interrupts  # a timer that never rested would give 200


def test_32_cpus(many):
    report = many.report()
    assert [row["cpu"] for row in report.summary["cpus"]] == list(range(32))
    assert all(count(row, "instructions") is not None for row in report.summary["cpus"])
    check_rows_add_up(report.summary)
    check_counted_on(report, "loop", 31)
