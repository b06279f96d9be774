"""Hardware counts against loops of known length."""

import re

import pytest
from emulator import boot
from harness.report import check_rows_add_up, count, parse_line

INSTRUCTIONS = "instructions:u"
SOURCES = ["task", "cpu"]


def about(instructions, within=0.001):
    return pytest.approx(instructions, rel=within)


def copies(number):
    """Distinct events that all count user instructions: the driver ignores config2."""
    return [f"cpu/event=8,config2={i}/u" for i in range(1, number + 1)]


def explanations(report):
    return " ".join(report.summary["notes"])


@pytest.fixture(scope="module")
def alone():
    """One boot for everything that has the PMU to itself."""
    script = "keep defaults ratetop -j -- loop 50000000\n"
    for source in SOURCES:
        run = f"ratetop -j -I 50 --source {source}"
        script += f"""
            keep loop-{source} {run} -e {INSTRUCTIONS},instructions:k,cycles -- loop 100000000
            keep three-{source} {run} -e {INSTRUCTIONS} -- sh -c '
                loop -n one -s 50 50000000 & loop -n two 100000000 & loop -n three 150000000; wait'
            keep names-{source} {run} -e 'INST_RETIRED:u,r8:u,armv8_pmuv3/inst_retired/u,r10' \\
                -- loop 50000000
        """
    return boot(script + f"""
        keep twelve-task ratetop -j --source task -e '{",".join(copies(12))}' -- loop 200000000
        keep twelve-cpu ratetop -j -a -e '{",".join(copies(12))}' -- loop 200000000
        keep ratio ratetop -j -e '{",".join(copies(8))}' -M 'ipc="instructions:u" / "cycles:u"' \\
            -- loop -s 90 100000000
        keep oversized ratetop -j -e '{{{",".join(copies(7))}}}' -- loop 100000000
        loop 100000000 &
        keep turns ratetop -j -I 10 --source task -e '{",".join(copies(12))}' -- loop 80000000
        wait
        keep doctor ratetop --doctor
        keep topdown ratetop -j --topdown -- true
        keep listing ratetop --list -j
        loop -n attached -s 97 100000000 &
        keep attach ratetop -j -I 50 -p $! -e {INSTRUCTIONS},cycles
        cd /sys/bus/event_source/devices/armv8_pmuv3
        mount -t tmpfs none caps
        mount -t tmpfs none events
        echo 0x5 >caps/slots
        echo event=0x11 >events/cpu_cycles
        echo event=0x10 >events/br_mis_pred
        for name in op_retired op_spec stall_slot_frontend stall_slot_backend; do
            echo event=0x8 >events/$name
        done
        for source in {" ".join(SOURCES)}; do
            keep shares-$source ratetop -j --source $source --topdown -- loop 5000000
        done
    """)


@pytest.mark.parametrize("source", SOURCES)
def test_a_loop_of_known_length(alone, source):
    report = alone.report(f"loop-{source}")
    assert report.header["source"] == source
    for row in report.summary["total"], report.task(name="loop"):
        assert count(row, INSTRUCTIONS) == about(100e6)
        assert 0 < count(row, "instructions:k") < 10e6
        assert count(row, "cycles") == about(100e6 + count(row, "instructions:k"), 0.002)
        assert not {INSTRUCTIONS, "instructions:k", "cycles", "IPC"} & set(row["quality"])


@pytest.mark.parametrize("source", SOURCES)
def test_three_tasks_on_one_cpu_are_each_charged_their_own(alone, source):
    report = alone.report(f"three-{source}")
    assert count(report.summary["total"], INSTRUCTIONS) == about(300e6)
    for name, instructions in ("one", 50e6), ("two", 100e6), ("three", 150e6):
        assert count(report.task(name=name), INSTRUCTIONS) == about(instructions)
    for interval in report.intervals:
        check_rows_add_up(interval)


@pytest.mark.parametrize("source", SOURCES)
def test_libpfm_raw_and_sysfs_names_count(alone, source):
    total = alone.report(f"names-{source}").summary["total"]
    for name in "INST_RETIRED:u", "r8:u", "armv8_pmuv3/inst_retired/u":
        assert count(total, name) == about(50e6)
    assert count(total, "r10") == 0  # QEMU does not count mispredictions: columns are not mixed up


@pytest.mark.parametrize("source", SOURCES)
def test_twelve_events_on_six_counters_are_scaled(alone, source):
    report = alone.report(f"twelve-{source}")
    total = report.summary["total"]
    for name in copies(12):
        own = sum(count(row, name) or 0 for row in report.tasks(name="ratetop"))  # under -a
        assert count(total, name) - own == about(200e6, 0.02)
        assert count(report.task(name="loop"), name) == about(200e6, 0.02)
    assert list(total["quality"].values()).count("scaled") >= 6


def test_a_turn_too_short_to_see_the_task_gives_no_false_zero(alone):
    totals = [interval["total"] for interval in alone.report("turns").intervals[1:-1]]
    assert sum(total["cpu_ns"] > 1e6 for total in totals) >= 10
    for total in totals:
        for name in copies(12):
            # The rival and ratetop can fill an interval, or leave only the time for a switch.
            is_true = total["cpu_ns"] < 200e3 and name not in total["quality"]
            assert count(total, name) != 0 or is_true, total


def test_the_events_of_a_ratio_share_their_time(alone):
    assert alone.report("ratio").summary["total"]["metrics"]["ipc"] == about(1)


def test_a_group_larger_than_the_pmu_gives_no_false_zero(alone):
    report = alone.report("oversized")
    counts = [count(report.summary["total"], name) for name in copies(7)]
    assert all(value is None or value == about(100e6, 0.05) for value in counts)
    assert None not in counts or "group" in explanations(report)


def test_default_events_include_what_the_cpu_has(alone):
    report = alone.report("defaults")
    total = report.summary["total"]
    assert count(total, "instructions") == about(50e6, 0.05)
    assert total["metrics"]["IPC"] == about(1, 0.01)
    assert total["metrics"]["GHz"] == about(1, 0.02)
    assert total["counts"].get("cache-misses") is None


def test_an_attached_task_runs_at_the_emulated_gigahertz(alone):
    row = alone.report("attach").task(name="attached")
    assert count(row, "cycles") == about(row["cpu_ns"], 0.01)
    assert 80e6 < count(row, INSTRUCTIONS) <= 100.1e6


def test_the_listing_marks_what_opens(alone):
    lines = alone.files["listing.stdout"].splitlines()
    states = {entry["name"]: entry["state"] for entry in map(parse_line, lines)}
    assert states["cycles"] == states["INST_RETIRED"] == states["armv8_pmuv3/cpu_cycles/"] == "ok"
    assert states["cache-misses"] == "unsupported"


def test_the_doctor_checks_the_counters_and_says_why_bpf_does_not_load(alone):
    report = alone.files["doctor.stdout"]
    assert alone.status("doctor") == 0, report
    assert "MIDR 0x411fd070; PMU armv8_pmuv3" in report
    assert re.search("no +BPF +BPF needs the kernel's types", report)
    hardware = report.split("Hardware counters on")[1]
    for source in "cpu", "task":
        assert re.search(rf"ok +source {source} +total ~?60,\d\d\d,\d+, task rows 60,", hardware)
    assert re.search("no +top-down", hardware)


def test_top_down_goes_from_sysfs_to_each_row(alone):
    """With its events mapped to instructions, a fifth of five slots is stalled at each end."""
    for source in SOURCES:
        metrics = alone.report(f"shares-{source}").task(name="loop")["metrics"]
        shares = [metrics[name] for name in
                  ("retiring", "bad_speculation", "frontend_bound", "backend_bound")]
        assert shares == pytest.approx([60, 0, 20, 20], abs=0.1)


def test_a_core_without_slot_events_has_no_top_down(alone):
    assert alone.status("topdown") == 1 and "stalled slots" in alone.stderr("topdown")


def test_a_cpu_unknown_to_libpfm_keeps_generic_and_sysfs_names():
    results = boot(f"""
        keep run ratetop -j -e {INSTRUCTIONS},inst_retired:u,cpu/event=8/u -- loop 50000000
    """, model="cortex-a72")
    assert list(results.report().summary["total"]["counts"].values()) == [about(50e6)] * 3


@pytest.fixture(scope="module")
def crowded():
    """Another program has pinned every counter, and later all but one."""
    group = "{" + ",".join(copies(2)) + "}"
    return boot(f"""
        holder=$(hog 6)
        keep full-cpu ratetop -j -a -I 50 -e {INSTRUCTIONS},page-faults -- loop -s 20 100000000
        keep full-task ratetop -j --source task -e {INSTRUCTIONS},page-faults -- loop 50000000
        keep sampled ratetop -j -I 50 -e page-faults -F 1000 -- loop 100000000
        start -I 100 -e {INSTRUCTIONS}
        sleep 0.25
        kill $holder
        sleep 2.5
        loop -n later 50000000
        stop
        hog 5
        keep group-cpu ratetop -j -a -e '{group},{INSTRUCTIONS}' -- loop 100000000
        keep group-task ratetop -j --source task -e '{group},{INSTRUCTIONS}' -- loop 100000000
    """)


@pytest.mark.parametrize("source", SOURCES)
def test_without_a_free_counter_the_rest_goes_on(crowded, source):
    report = crowded.report(f"full-{source}")
    total, loop = report.summary["total"], report.task(name="loop")
    for row in total, loop:
        assert count(row, INSTRUCTIONS) is None
        assert row["quality"][INSTRUCTIONS] == "not-counted"
    assert loop["cpu_ns"] == about(100e6 if source == "cpu" else 50e6, 0.05)
    assert count(loop, "page-faults") > 0
    assert "counters" in explanations(report)


def test_a_profile_without_a_counter_falls_back_to_the_clock(crowded):
    profile = crowded.report("sampled").intervals[-1]["profile"]
    assert profile["event"] == "cpu-clock"


def test_counting_resumes_when_the_counters_are_freed(crowded):
    report = crowded.report()
    assert count(report.intervals[0]["total"], INSTRUCTIONS) is None
    assert count(report.task(name="later"), INSTRUCTIONS) == about(50e6, 0.01)
    assert INSTRUCTIONS not in report.intervals[-1]["total"]["quality"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_group_that_never_ran_says_so(crowded, source):
    report = crowded.report(f"group-{source}")
    total = report.summary["total"]
    for name in copies(2):
        assert count(total, name) is None
        assert total["quality"][name] == "not-counted"
    assert count(total, INSTRUCTIONS) == about(100e6, 0.05)
    assert "counters" in explanations(report)
