"""Signals, terminals that go away, and pipes and disks that refuse."""

import fcntl
import os
import pty
import resource
import select
import signal
import time
from pathlib import Path

import pytest

from harness import Report, count, is_running, rate, wait_until


def wakeups(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(line.split()[1]) for line in status.split("\n") if "ctxt_switches" in line)


def wait_until_asleep(pid):
    """A busy loop, or a timer that serves nothing, never lets this return."""
    def slept_throughout():
        before = wakeups(pid)
        time.sleep(0.3)
        return wakeups(pid) == before and Path(f"/proc/{pid}/stat").read_text().split()[2] == "S"

    wait_until(slept_throughout, "ratetop to sleep", timeout_s=10)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP])
def test_a_signal_gets_a_last_interval_and_the_summary(lab, number):
    process = lab.start("-j", "-I", "1h", prefix=["env", "--default-signal"])
    process.header()
    result = process.stop(number)
    assert result.status == 0
    last, = result.report.intervals
    assert last["elapsed_ns"] == result.report.summary["elapsed_ns"] > 0


def test_ctrl_c_that_also_ends_the_command_is_no_failure(lab):
    process = lab.start("-j", "-I", 20, "sleep", 60, prefix=["env", "--default-signal"])
    process.interval()
    os.killpg(process.pid, signal.SIGINT)
    result = process.finish()
    assert result.status == 0 and result.report.intervals


def test_under_nohup_it_goes_on(lab):
    control = lab.control()
    process = lab.start("-j", control.option, prefix=["nohup"])
    process.header()
    process.signal(signal.SIGHUP)
    control.send("enable")
    control.send("enable")  # in a later turn of the loop than the signal
    assert is_running(process.pid)


def test_a_stop_gives_one_long_interval_and_no_spike(lab):
    target = lab.workload("faulter", 1000)
    process = lab.start("-j", "-I", 100, "-p", target.pid)
    process.interval()
    process.signal(signal.SIGSTOP)
    time.sleep(1.5)
    process.signal(signal.SIGCONT)
    long = process.interval(lambda interval: interval["elapsed_ns"] > 1.3e9)
    assert rate(long["total"]) == pytest.approx(1000, rel=0.1)
    assert sum(process.interval()["elapsed_ns"] for _ in range(4)) > 2e8


def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(lab):
    terminal = lab.terminal("bash", "--norc", env={"PS1": "ready> "})
    terminal.wait_for("ready>")
    terminal.type(lab.programs.ratetop() + "\n")
    terminal.wait_for("CPU%")
    terminal.keys("C-z")
    terminal.wait_for("Stopped")
    assert terminal.query("alternate_on") == "0"
    terminal.type("fg\n")
    terminal.wait_for("CPU%")
    terminal.keys("?")
    terminal.wait_for("─ help")
    terminal.keys("C-c")
    wait_until(lambda: terminal.query("alternate_on") == "0", "the terminal to be restored")
    terminal.type("echo status $?\n")
    terminal.wait_for("status 0")


def test_in_the_background_it_leaves_the_terminal_to_the_shell_and_can_be_ended(lab):
    terminal = lab.terminal("bash", "--norc", env={"PS1": "ready> "})
    terminal.wait_for("ready>")
    terminal.type(f"set -b; {lab.programs.ratetop()} & echo $! >pid\n")
    terminal.wait_for("Stopped")
    assert terminal.query("alternate_on") == "0"
    terminal.type("clear; fg\n")
    terminal.wait_for("CPU%")
    terminal.keys("C-z")
    terminal.wait_for("Stopped")
    # The second line waits in the terminal, where ratetop sees it too.
    terminal.type("bg; sleep 0.3\nkill %1\n")
    pid = int((lab.directory / "pid").read_text())
    wait_until(lambda: not is_running(pid), "ratetop to end")


@pytest.mark.parametrize("sighup", ["--default-signal=HUP", "--ignore-signal=HUP"])
def test_a_hang_up_ends_the_screen_and_its_command(lab, sighup):
    master, slave = pty.openpty()
    process = lab.start("-I", "1h", "sh", "-c", "echo $$ >pid; exec sleep 60",
                        prefix=["env", sighup], stdin=slave, stdout=slave)
    os.close(slave)
    pid_file = lab.directory / "pid"
    pid = int(wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the command"))
    assert select.select([master], [], [], 10)[0]
    os.close(master)
    assert process.finish().status == 0 and not is_running(pid)


def test_keys_come_from_the_terminal_when_stdin_is_not_one(lab):
    terminal = lab.terminal("sh", "-c", 'exec "$0" true </dev/null', lab.programs.ratetop())
    terminal.wait_for("exited")
    wait_until_asleep(terminal.pid)
    terminal.keys("q")
    assert terminal.wait_for_exit() == 0


def test_it_sleeps_while_stopped_with_a_fifo_whose_writer_left(lab):
    os.mkfifo(lab.directory / "fifo")
    process = lab.start("-j", "-I", 10, "--control=fifo:fifo", "-p", lab.workload("threads", 1).pid)
    process.interval()
    (lab.directory / "fifo").write_text("disable\n")
    wait_until_asleep(process.pid)


@pytest.mark.parametrize("term", [["-u", "TERM"], ["TERM=xterm-nosuch"], ["TERM=dumb"]], ids=str)
def test_an_unknown_terminal_falls_back_and_says_so(lab, term):
    terminal = lab.terminal("sh", "-c", 'exec "$@" 2>errors', "sh", "env", *term,
                            lab.programs.ratetop(), "-I", 100, "--top", 2, size=(120, 40))
    terminal.wait_for("CPU%")
    os.kill(terminal.pid, signal.SIGTERM)
    assert terminal.wait_for_exit() == 0
    assert (lab.directory / "errors").read_text().count("TERM") >= 1


@pytest.mark.parametrize("form", ["-b", "-j", "-x,", "--record=-"])
def test_a_closed_pipe_ends_it_quietly(lab, form):
    reader, writer = os.pipe()
    process = lab.start(form, "-I", 10, "-e", "cs", stdout=writer)
    os.close(writer)
    assert os.read(reader, 10)
    os.close(reader)
    result = process.finish()
    assert result.status == 0 and "pipe" not in result.stderr.lower()


@pytest.mark.parametrize("form", ["-b", "-j", "--record=-", "--help"])
def test_a_full_disk_is_a_failure(lab, form):
    with open("/dev/full", "wb") as full:
        result = lab.run(form, "-I", 10, stdout=full)
    assert result.status == 1 and result.stderr.count("No space left") == 1


def test_when_one_output_fails_the_others_are_completed(lab):
    result = lab.run("-j", "-I", 10, "--record", "run", prefix=["prlimit", "--fsize=3000"])
    assert result.status == 1 and "File too large" in result.stderr
    assert count(Report(result.stdout).summary["total"]) is not None


def start_with_full_pipe(lab, *arguments):
    process = lab.start(*arguments)
    reader = process.popen.stdout
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    wait_until(lambda: any("pipe_write" in path.read_text()
                           for path in Path(f"/proc/{process.pid}/task").glob("*/wchan")),
               "the pipe to fill")
    return process


@pytest.mark.parametrize("form", ["-j", "--record=-"])
def test_a_reader_that_stalls_holds_up_nothing_and_loses_nothing(lab, form):
    control = lab.control()
    process = start_with_full_pipe(lab, form, "-I", 10, control.option, "--prometheus", "metrics")
    versions = set()
    wait_until(lambda: versions.add((lab.directory / "metrics").read_text()) or len(versions) > 5,
               "more intervals", timeout_s=5)
    control.send("quit")
    result = process.finish()
    assert result.status == 0
    if form != "-j":
        (lab.directory / "run").write_bytes(result.raw_stdout)
    report = result.report if form == "-j" else lab.measure("--replay", "run")
    assert report.summary["elapsed_ns"] == sum(each["elapsed_ns"] for each in report.intervals)


def test_a_signal_ends_the_replay_of_a_huge_tail_of_zeros(lab):
    lab.measure("-n", 2, "-I", 10, "--record", "run")
    os.truncate(lab.directory / "run", (lab.directory / "run").stat().st_size - 5)
    os.truncate(lab.directory / "run", 1 << 40)
    process = lab.start("-j", "--replay", "run")
    process.interval(lambda interval: interval["seq"] == 2)
    process.signal(signal.SIGTERM)
    assert len(process.finish(5).report.intervals) == 2


def test_without_memory_it_restores_the_terminal_keeps_the_recording_and_says_why(lab):
    terminal = lab.screen("-I", 50, "--record", "run", "sh", "-c",
                          "while [ ! -e go ]; do sleep 0.02; done; exec yes")
    terminal.wait_for("CPU%")
    wait_until(lambda: lab.run("-j", "--replay", "run").stdout.count('"interval"') > 1, "a frame")
    resource.prlimit(terminal.pid, resource.RLIMIT_DATA, (1 << 20, 1 << 20))
    (lab.directory / "go").touch()
    assert terminal.wait_for_exit() == 1
    terminal.wait_for("out of memory.*ulimit -v")
    assert terminal.query("alternate_on") == "0"
    assert lab.measure("--replay", "run").intervals


def test_sigterm_ends_it_even_when_nobody_reads(lab):
    process = start_with_full_pipe(lab, "-j", "-I", 10)
    process.signal(signal.SIGTERM)
    assert process.popen.wait(30) == -signal.SIGALRM
