"""Repeated runs, and comparisons with another command or a recording."""

import os
import signal
import subprocess

import pytest

from harness import NOBODY, PROJECT, ROOT, check_rows_add_up, count, wait_until

FIXTURES = PROJECT / "tests" / "fixtures"


def work(lab, pages, steps=0):
    return [str(lab.program("work")), str(pages), str(steps)]


def logged(lab):
    path = lab.directory / "log"
    return path.read_text().split() if path.exists() else []


@pytest.mark.parametrize("source, user", [("bpf", ROOT), ("cpu", ROOT), ("task", NOBODY),
                                          ("proc", NOBODY)])
def test_each_run_has_its_own_counts(lab, source, user):
    lab.require_source(source, user)
    summary = lab.measure("--source", source, "--warmup", 1, "-r", 4, "-M", "k=page-faults/1000",
                          "--versus", " ".join(work(lab, 2000)), *work(lab, 3000),
                          user=user).summary
    check_rows_add_up(summary)
    runs = summary["runs"]["values"]
    assert summary["runs"]["count"] == 4
    assert 3000 < runs["page-faults"]["min"] <= runs["page-faults"]["max"] < 3100
    assert 4 * runs["page-faults"]["mean"] == count(summary["total"])
    assert 4 * runs["elapsed_ns"]["mean"] == summary["elapsed_ns"]
    assert runs["k"]["mean"] == pytest.approx(runs["page-faults"]["mean"] / 1000)
    assert [(task["name"], task["folded"]) for task in summary["tasks"]] == [("work", 4)]

    faults = summary["comparison"]["values"]["page-faults"]
    assert (summary["comparison"]["basis"], faults["verdict"]) == ("run", "higher")
    assert faults["after"] - faults["before"] == pytest.approx(1000, abs=10)
    assert faults["low"] < faults["change"] < faults["high"]


def test_the_commands_take_turns_in_balanced_order(lab):
    result = lab.run("--warmup", 1, "-r", 4, "--versus", "sh -c 'echo A >>log'",
                     "sh", "-c", "echo B >>log")
    assert result.status == 0 and "from 4 pairs" in result.stdout and "\x1b" not in result.stderr
    assert "".join(logged(lab)) == "AB" + "ABBABAAB"


def test_every_run_starts_as_the_first(lab):
    awkward = ["prlimit", "--nofile=64:4096", "env", "--ignore-signal=CHLD,HUP",
               "--block-signal=USR2"]
    (lab.directory / "input").write_text("all of it\n")
    for probe in (["ls", "/proc/self/fd"], ["cat"],
                  ["grep", "-hE", "^Sig(Blk|Ign)|files", "/proc/self/status", "/proc/self/limits"]):
        with open(lab.directory / "input") as first, open(lab.directory / "input") as second:
            direct = lab.spawn(*probe, prefix=awkward, stdin=first).finish()
            repeated = lab.run("-r", 3, "-o", "out", *probe, prefix=awkward, stdin=second)
        assert (repeated.status, repeated.stdout) == (0, 3 * direct.stdout)


def test_a_run_that_fails_ends_it_and_is_left_out(lab):
    result = lab.run("-j", "-r", 9, "sh", "-c", "echo x >>log; [ $(wc -l <log) -lt 3 ] || exit 7",
                     sanitized=True)
    assert (result.status, len(logged(lab))) == (7, 3)
    assert result.report.summary["runs"]["count"] == 2
    assert "run 3 of 9" in result.stderr and "status 7" in result.stderr
    result = lab.run("-j", "--versus", "false", "true")
    assert result.status == 1 and "--versus" in result.stderr
    assert result.report.summary["runs"]["count"] == 0


def test_an_interrupt_reports_the_runs_that_finished(lab):
    process = lab.start("-j", "-r", 9, "-I", "20ms", "sh", "-c",
                        "echo x >>log; [ $(wc -l <log) -lt 3 ] || exec sleep 600")
    wait_until(lambda: len(logged(lab)) == 3, "the third run")
    os.killpg(process.pid, signal.SIGINT)
    result = process.finish()
    runs = result.report.summary["runs"]
    assert (result.status, runs["count"]) == (0, 2) and "interrupted" in result.stderr
    assert 2 * runs["values"]["elapsed_ns"]["mean"] == result.report.summary["elapsed_ns"]


def test_a_terminal_shows_the_progress(lab):
    terminal = lab.screen("-r", 2, "head", "-n1", size=(100, 50))
    terminal.wait_for(r" run 1 of 2$")
    terminal.keys("Enter")
    terminal.keys("Enter")
    assert terminal.wait_for_exit() == 0
    terminal.wait_for("For each run, from 2 runs")


def test_the_functions_that_gained_are_named(lab):
    lab.require_source("task")
    report = lab.measure("-r", 2, "-F", 2000, "--flamegraph", "change.svg", "--versus",
                         " ".join(work(lab, 0, 1000)), *work(lab, 0, 30_000_000), sanitized=True)
    first = report.summary["comparison"]["symbols"][0]
    assert (first["symbol"], first["object"]) == ("compute", "work")
    weight = next(symbol["weight"] for symbol in report.summary["profile"]["symbols"]
                  if symbol["symbol"] == "compute")
    assert first["before"] < first["after"] == weight / 2
    assert "baseline" in (lab.directory / "change.svg").read_text()


def test_a_gate_against_a_recording_live_and_replayed(lab):
    gate = ("--baseline", "old.rec", "--expect", "change(page-faults) < 5%")
    old = lab.measure("-r", 4, "--record", "old.rec", *work(lab, 2000))
    assert lab.measure("--replay", "old.rec").summary == old.summary
    assert lab.run(*gate, *work(lab, 2000)).status == 0

    live = lab.run("-j", *gate, "-r", 3, "--record", "new.rec", *work(lab, 2400), sanitized=True)
    assert live.status == 3 and "FAILED" in live.stderr
    assert live.report.summary["comparison"]["values"]["page-faults"]["verdict"] == "higher"
    replayed = lab.run("-j", *gate, "--replay", "new.rec")
    assert (replayed.status, replayed.stdout) == (3, live.stdout)
    assert "higher" in lab.run("-x,", *gate, "--replay", "new.rec").stderr


def test_a_recording_of_format_1_is_compared_by_the_second(lab):
    recording = FIXTURES / "format-1.rec"
    summary = lab.measure("--replay", recording, "--baseline", recording, sanitized=True).summary
    faults = summary["comparison"]["values"]["page-faults"]
    assert summary["comparison"]["basis"] == "second" and "runs" not in summary
    assert faults["before"] == summary["total"]["rates"]["page-faults"]
    assert (faults["change"], faults["verdict"]) == (0, "no-evidence")

    comparison = lab.measure("--baseline", recording, *work(lab, 10)).summary["comparison"]
    assert any("testhost" in note for note in comparison["notes"])
    assert comparison["values"]["power/energy-pkg/"]["after"] is None
    assert {task["name"]: task.get("only") for task in comparison["tasks"]}["work"] == "after"


def test_a_launch_of_format_1_is_compared_by_the_run(lab):
    comparison = lab.measure("--baseline", FIXTURES / "format-1-work-2000.rec",
                             *work(lab, 3000)).summary["comparison"]
    faults = comparison["values"]["page-faults"]
    assert comparison["basis"] == "run" and (faults["low"], faults["high"]) == (None, None)
    assert faults["change"] == pytest.approx(0.49, abs=0.03)
    assert "had not ended" not in str(comparison["notes"])
    cut_short = lab.measure("--baseline", FIXTURES / "format-1-work-2000.rec", "--duration", "30ms",
                            "sleep", 600)
    assert "had not ended" in str(cut_short.summary["comparison"]["notes"])


def test_piped_input_is_warned_of(lab):
    process = lab.spawn("echo", "once")
    process.popen.wait()
    assert "only one run" in lab.run("-r", 2, "cat", stdin=process.popen.stdout).stderr
    assert "only one run" not in lab.run("-r", 2, "true", stdin=subprocess.PIPE).stderr


@pytest.mark.parametrize("options, status, words", [
    (["--baseline", "missing"], 1, "No such file"),
    (["--baseline", "cut.rec"], 1, "must be whole"),
    (["--baseline", "out"], 2, "another option"),
    (["--baseline", "/etc/passwd"], 1, "recording"),
    (["--versus", "make | tail"], 2, "sh -c"),
    (["--versus", "ls *.c"], 2, "sh -c"),
    (["--versus", "no-such-program"], 127, "--versus"),
    (["-r", 2, "--expect", "change(cpu_ns) < 5%"], 2, "--baseline"),
])
def test_errors_come_before_anything_runs(lab, options, status, words):
    (lab.directory / "cut.rec").write_bytes((FIXTURES / "format-1.rec").read_bytes()[:-40])
    (lab.directory / "out").write_bytes(kept := (FIXTURES / "format-1.rec").read_bytes())
    result = lab.run(*options, "-o", "out", "sh", "-c", "echo x >>log")
    assert result.status == status and words in result.stderr
    assert not logged(lab) and (lab.directory / "out").read_bytes() == kept
