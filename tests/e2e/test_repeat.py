"""Repeated runs, and comparisons with another command or a recording."""

import os
import re
import shlex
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


def forking(lab, rounds):
    """A shell's script that waits for each of its short-lived children."""
    return f"for i in $(seq {rounds}); do {' '.join(work(lab, 2000))}; done; "


def is_exact(summary):
    return "cpu_ns" not in summary["total"]["quality"]


@pytest.mark.parametrize("interval", ["1m", "100ms"])
@pytest.mark.parametrize("source", ["task", "proc"])
def test_a_user_can_gate_the_cpu_time_of_a_forking_command(lab, source, interval):
    lab.require_source(source, NOBODY)
    light, heavy = forking(lab, 4), forking(lab, 24)
    gate = ("-j", "--expect", "change_low(cpu_ns) < 2%")

    def compare(before, after, *options):
        return lab.run(*gate, *options, "--source", source, "-I", interval, "-r", 6, "--versus",
                       shlex.join(["sh", "-c", before]), "--", "sh", "-c", after, user=NOBODY)

    faster = compare(heavy, light)
    assert faster.status == 0, faster.stderr
    slower = compare(light, heavy)
    assert slower.status == 3 and "FAILED" in slower.stderr
    assert is_exact(slower.report.summary)
    check_rows_add_up(slower.report.summary)


@pytest.mark.parametrize("source, interval", [("task", "100ms"), ("proc", "20ms")])
def test_a_forking_commands_cpu_time_is_the_kernels(lab, source, interval):
    lab.require_source(source, NOBODY)
    script = ("import os, resource, subprocess, sys; subprocess.run(['sh', '-c', sys.argv[1]]);"
              "used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN));"
              "os.write(2, b'used %d' % (1e9 * sum(u[0] + u[1] for u in used))); os._exit(0)")
    run = lab.run("-j", "--source", source, "-I", interval, "--record", "run.rec", "--",
                  "/usr/bin/python3", "-c", script, forking(lab, 60), user=NOBODY)
    summary = run.report.summary
    used_ns = int(re.search(r"used (\d+)", run.stderr)[1])
    assert is_exact(summary)
    assert summary["total"]["cpu_ns"] == pytest.approx(used_ns, rel=0.02)
    check_rows_add_up(summary)
    assert lab.measure("--replay", "run.rec").summary["total"] == summary["total"]


@pytest.mark.parametrize("source", ["task", "proc"])
@pytest.mark.parametrize("script", [
    "(WORK &) | cat",
    "WORK | (cat; exec true) & exec /usr/bin/python3 -c "
    "'import os; os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)'",
    "exec /usr/bin/python3 -c 'import os, signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); "
    "os.system(\"WORK\")'",
], ids=["orphan", "zombie", "ignored"])
def test_cpu_time_is_an_estimate_if_a_child_was_not_waited_for(lab, source, script):
    lab.require_source(source, NOBODY)
    script = forking(lab, 2) + script.replace("WORK", " ".join(work(lab, 100)))
    summary = lab.measure("--source", source, "-I", "1m", "--", "sh", "-c", script,
                          user=NOBODY).summary
    assert not is_exact(summary)


def test_adopted_orphans_are_reaped(lab):
    script = 'pid=$(true & echo $!); while [ -e /proc/$pid ]; do sleep 0.01; done'
    assert lab.run("--source", "proc", "-r", 2, "--", "sh", "-c", script).status == 0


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
