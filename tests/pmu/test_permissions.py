"""An ordinary user at each paranoid level. The advice given at one level is the next one tried."""

import pytest
from emulator import boot
from harness.report import count

LEVELS = [3, 2, 1, 0]


@pytest.fixture(scope="module")
def results():
    script = "cat /proc/sys/kernel/perf_event_paranoid >/out/default\n"
    return boot(script + "".join(f"""
        echo {level} >/proc/sys/kernel/perf_event_paranoid
        keep launch-{level} as_nobody ratetop -j -- loop -s 40 50000000
        keep machine-{level} as_nobody ratetop -j -I 50 -n 1
        keep cycles-{level} as_nobody ratetop -j -e cycles -- loop 1000000
        keep foreign-{level} as_nobody ratetop -j -I 50 -n 1 -p 1
    """ for level in LEVELS) + """
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        keep profile as_nobody ratetop -j -e instructions -c 250000 -- loop 100000000
        keep versus as_nobody "ratetop -j --summary -r 3 -e instructions \\
            --versus 'loop 5000000' -- loop 10000000"
    """)


def notes(report):
    return " ".join(report.summary["notes"])


def test_debians_default_gives_the_proc_source_and_advice(results):
    assert results.files["default"] == "3\n"
    launch, machine = results.report("launch-3"), results.report("machine-3")
    assert launch.header["source"] == machine.header["source"] == "proc"
    assert "perf_event_paranoid is 3" in notes(launch)
    assert "kernel.perf_event_paranoid=2" in notes(launch)
    assert "kernel.perf_event_paranoid=" in notes(machine)
    assert launch.summary["total"]["cpu_ns"] == pytest.approx(50e6, rel=0.1)
    assert launch.summary["total"]["counts"].get("instructions") is None
    assert results.status("cycles-3") == 1
    assert "perf_event_paranoid is 3" in results.stderr("cycles-3")


def test_level_2_counts_own_tasks_in_user_mode(results):
    report = results.report("launch-2")
    total = report.summary["total"]
    assert report.header["source"] == "task"
    assert count(total, "instructions") == pytest.approx(50e6, rel=0.001)
    assert total["quality"]["instructions"] == "user-only"
    assert "perf_event_paranoid is 2" in notes(report)
    assert "kernel.perf_event_paranoid=1" in notes(report)


def test_level_2_samples_cycles_in_user_mode(results):
    profile = results.report("profile").summary["profile"]
    assert profile["event"] == "cycles"
    assert profile["samples"] == pytest.approx(400, rel=0.04)
    assert profile["symbols"][0]["symbol"] == "hot_a"
    assert profile["symbols"][0]["share"] == pytest.approx(0.75, abs=0.04)


def test_level_2_compares_repeated_runs(results):
    summary = results.report("versus").summary
    compared = summary["comparison"]["values"]["instructions"]
    assert summary["runs"]["count"] == 3
    assert compared["change"] == pytest.approx(1, abs=0.01) and compared["verdict"] == "higher"


def test_level_1_adds_the_kernel(results):
    total = results.report("launch-1").summary["total"]
    assert 50.1e6 < count(total, "instructions") < 55e6
    assert "instructions" not in total["quality"]
    assert "kernel.perf_event_paranoid=0" in notes(results.report("machine-1"))


def test_level_0_gives_the_whole_machine(results):
    report = results.report("machine-0")
    assert report.header["source"] == "cpu"
    assert "paranoid" not in notes(report)


@pytest.mark.parametrize("level", LEVELS)
def test_switches_are_never_a_false_zero(results, level):
    assert 40 <= count(results.report(f"launch-{level}").summary["total"], "context-switches") < 80


@pytest.mark.parametrize("level", [3, 2, 1])
def test_another_users_task_is_named_as_the_cause(results, level):
    report = results.report(f"foreign-{level}")
    assert report.header["source"] == "proc"
    assert "pid 1 belongs to another user" in notes(report)
