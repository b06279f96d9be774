"""When counting starts and ends: the delay, the limits and the control fifo."""

import contextlib
import time

import pytest

from harness import count, needs_cpu_wide, needs_perf, wait_until
from harness.fuse import OneFileMount

MS = 1_000_000


def test_the_delay_holds_back_the_counters_but_not_the_command(lab):
    result = lab.run("-j", "-D", 1000, lab.program("faulter"), "-w", 10000, "-d", 2, "-x", 7, 1000)
    assert result.status == 7
    summary = result.report.summary
    assert summary["elapsed_ns"] == pytest.approx(1000 * MS, rel=0.4)
    assert count(summary["total"]) == pytest.approx(1000, rel=0.4)


def test_a_command_that_ends_during_the_delay_is_explained(lab):
    result = lab.run("-j", "-D", "1h", "sh", "-c", "exit 7")
    assert result.status == 7 and "during the delay" in result.stderr
    assert result.report.intervals == []
    assert lab.run("-D", "1h", "--expect", "cpu% < 50", "true").status == 3


def test_an_attached_target_that_ends_during_the_delay_ends_the_run(lab):
    target = lab.workload("faulter", 1000)
    process = lab.start("-j", "-D", "1h", "-p", target.pid)
    process.header()
    target.close()
    result = process.finish()
    assert result.status == 0 and "during the delay" in result.stderr


def test_n_gives_that_many_intervals_without_gaps(lab):
    report = lab.measure("-n", 20, "-I", 10)
    assert [interval["seq"] for interval in report.intervals] == list(range(1, 21))
    assert report.summary["elapsed_ns"] == sum(each["elapsed_ns"] for each in report.intervals)


def test_a_duration_cuts_the_last_interval_short(lab):
    report = lab.measure("--duration", "150ms", "-I", "1h")
    assert len(report.intervals) == 1 and report.summary["elapsed_ns"] >= 149 * MS


def test_stopped_time_is_in_no_interval(lab):
    control = lab.control()
    process = lab.start("-j", "-D", -1, "-I", "1h", control.option, sanitized=True)
    spans = []
    for _ in range(2):
        control.send("disable")
        time.sleep(0.1)
        before_ns = time.monotonic_ns()
        control.send("enable")
        control.send("enable")
        time.sleep(0.05)
        control.send("disable")
        spans.append((before_ns, time.monotonic_ns()))
    control.send("quit")
    report = process.finish().report
    assert len(report.intervals) == 2
    for interval, (before_ns, after_ns) in zip(report.intervals, spans):
        assert interval["elapsed_ns"] >= 49 * MS
        assert before_ns <= interval["start_ns"] <= after_ns - interval["elapsed_ns"]
    assert report.summary["elapsed_ns"] == sum(each["elapsed_ns"] for each in report.intervals)


def test_a_bad_line_is_answered_and_changes_nothing(lab):
    control = lab.control()
    process = lab.start("-j", "-I", 20, control.option, sanitized=True)
    for line, words in [("jump", "unknown command"), ("frequency", "needs a value"),
                        ("frequency lots", "lots"), ("enable now", "takes no value"),
                        ("toggle-sampling", "no profile"), ("interval 1ms", "least interval"),
                        ("add-event page-fautls", "page-faults"), ("drop-event x", "not being"),
                        ("x" * 3000, "longer than"), ("\x1b[2J", "unknown command")]:
        answer = control.ask(line)
        assert answer.startswith("error: ") and words in answer and "\x1b" not in answer
    control.send("  ENABLE \r")
    process.interval()
    assert process.stop().status == 0


def test_writers_may_come_and_go_and_send_half_lines(lab):
    control = lab.control()
    process = lab.start("-j", "-D", -1, "-n", 1, "-I", 10, f"--control=fifo:{control.path}")
    process.header()
    for piece in ("nonsense\n", "ena", "ble\n"):
        control.path.write_text(piece)
    wait_until(lambda: "unknown command 'nonsense'" in process.stderr, "the error on stderr")
    assert len(process.finish().report.intervals) == 1


def test_events_and_presets_change_live(lab):
    control = lab.control()
    process = lab.start("-j", "-I", 20, "-e", "cs", "-M", "x=minor-faults", control.option,
                        sanitized=True)

    def wait_for_events(*names):
        return process.interval(lambda interval: tuple(interval["total"]["counts"]) == names)

    control.send("add-event major-faults")
    wait_for_events("cs", "minor-faults", "major-faults")
    control.send("drop-event minor-faults")
    wait_for_events("cs", "major-faults")
    control.send("next-preset")
    process.interval(lambda interval: "cpu-migrations" in interval["total"]["counts"])
    assert process.stop().status == 0


@needs_perf
def test_sampling_starts_and_changes_by_command(lab):
    control = lab.control()
    process = lab.start("-j", "-I", 20, control.option, lab.program("spin"), sanitized=True)
    for line, wanted in [("sample-event cpu-clock", {"event": "cpu-clock"}),
                         ("frequency 500", {"mode": "frequency", "value": 500}),
                         ("sparser", {"value": 250}),
                         ("toggle-sampling", {"mode": "period", "value": 4 * MS}),
                         ("denser", {"value": 2 * MS}),
                         ("period 3ms", {"value": 3 * MS}),
                         ("sample-event page-faults", {"event": "page-faults", "mode": "period"})]:
        control.send(line)
        process.interval(lambda interval: wanted.items() <= (interval["profile"] or {}).items())
    assert "no clock" in control.ask("period 3ms")
    assert process.stop().status == 0


@needs_perf
def test_after_a_delay_many_threads_start_clean_and_earlier_mappings_resolve(lab):
    script = '"$0" 500 & "$1" -w 20000 -d 0 0; touch warm; exec "$2"'
    control = lab.control()
    process = lab.start("-j", "-D", -1, "-I", 200, "-F", 997, "--sample-event", "cpu-clock",
                        control.option, "sh", "-c", script,
                        *map(lab.program, ("threads", "faulter", "spin")))
    wait_until((lab.directory / "warm").exists, "the warm-up to end")
    control.send("enable")
    first = process.interval()
    assert count(first["total"]) < 5000
    process.interval(lambda interval: interval["profile"]["samples"] > 20)
    assert process.stop().report.summary["profile"]["symbols"][0]["symbol"] == "hot_a"


def test_a_change_of_events_does_not_make_n_overshoot(lab):
    control = lab.control()
    process = lab.start("-j", "-n", 2, "-I", "1h", "-e", "cs", control.option)
    control.send("add-event page-faults")
    control.send("add-event major-faults")
    assert len(process.finish(10).report.intervals) == 2


@needs_cpu_wide
def test_a_flame_graph_can_be_saved_and_off_cpu_returns_to_the_event_before(lab):
    control = lab.control()
    process = lab.start("-j", "-I", 20, "--sample-event", "page-faults", "-c", 3, control.option,
                        "-p", lab.workload("faulter", 5000).pid)
    process.interval(lambda interval: interval["profile"]["samples"])
    for saved in (1, 2):
        control.send("save-flamegraph")
        wait_until(lambda: process.stderr.count("saved a flame graph") == saved, "the file")
    assert ["<svg" in path.read_text() for path in lab.directory.glob("*.svg")] == [True, True]
    control.send("off-cpu on")
    process.interval(lambda interval: interval["profile"]["event"] == "off-cpu")
    control.send("off-cpu off")
    profile = process.interval(lambda each: each["profile"]["event"] == "page-faults")["profile"]
    assert (profile["mode"], profile["value"]) == ("period", 3)


@needs_perf
def test_measuring_goes_on_while_a_flame_graph_waits_for_a_hung_mount(lab):
    control, directory = lab.control(), lab.directory / "mount"
    directory.mkdir()
    with contextlib.closing(OneFileMount(directory, b"")) as mount:
        process = lab.start("-j", "-I", 20, "-F", 500, control.option,
                            "-p", lab.workload("spin").pid, prefix=["env", "-C", directory])
        process.interval(lambda interval: interval["profile"]["samples"])
        mount.hung.set()
        control.send("save-flamegraph")
        assert "still being saved" in control.ask("save-flamegraph")
        control.send("add-event major-faults")
        process.interval(lambda interval: "major-faults" in interval["total"]["counts"])
    wait_until(lambda: "cannot save ratetop-" in process.stderr, "the word that it failed")
    assert process.stop().status == 0


def test_each_interval_has_the_metrics_of_its_preset_also_in_a_replay(lab):
    (lab.directory / "mine.ini").write_text("[preset one]\nevents = cs\na = cs * 2\n"
                                            "[preset two]\nevents = cs,faults\nb = faults * 3\n")
    control = lab.control()
    process = lab.start("-j", "-I", "1h", "--config", "mine.ini", "--preset", "one", "--record",
                        "run", control.option)
    control.send("next-preset")
    control.send("quit")
    live = process.finish().report
    replay = lab.measure("--replay", "run", "-M", "c=7")
    for report, added in [(live, {}), (replay, {"c": 7})]:
        first, second = (interval["total"] for interval in report.intervals)
        assert first["metrics"] == {"a": 2 * first["counts"]["cs"], **added}
        assert second["metrics"] == {"b": 3 * second["counts"]["faults"], **added}


def test_waits_can_be_switched_on_and_off(lab):
    control = lab.control()
    process = lab.start("-j", "-I", 20, control.option, "-p", lab.workload("faulter", 1000).pid)
    assert "waits" not in process.interval()["total"]
    control.send("waits on")
    process.interval(lambda interval: interval["total"].get("waits", {}).get("running"))
    control.send("waits off")
    process.interval(lambda interval: "waits" not in interval["total"])
    assert control.ask("waits maybe").startswith("error: ")


def test_system_calls_that_cannot_be_had_are_an_error_unless_the_config_file_asked(lab):
    quick = ("-j", "-n", 1, "-I", 10, "--source", "proc")
    result = lab.run(*quick, "--syscalls")
    assert result.status == 1 and "cannot count system calls" in result.stderr
    (lab.directory / "mine.ini").write_text("syscalls = yes\n")
    result = lab.run(*quick, "--config", "mine.ini")
    assert result.status == 0 and "cannot count system calls" in result.stderr
