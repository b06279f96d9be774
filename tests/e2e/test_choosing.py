"""Choosing processes: by long names, by command lines, and with their children."""

import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until

BRIEFLY = ("--duration", "100ms")


def pids(report):
    return {row["pid"] for row in report.summary["tasks"]}


def test_a_name_longer_than_the_kernel_keeps_chooses_only_its_process(lab):
    stem = lab.directory.name[-8:] + "-billing"
    started = {}
    for role in ("reader", "writer"):
        program = shutil.copy(lab.program("faulter"), lab.directory / f"{stem}-{role}")
        started[role] = lab.spawn(program, 1000, env={"WORKLOAD_SAYS_READY": 1})
        started[role].line()
    assert pids(lab.measure("-p", f"{stem}-reader", *BRIEFLY)) == {started["reader"].pid}
    result = lab.run("-p", f"{stem}-nosuch", *BRIEFLY)
    assert result.status == 1 and "no process is named" in result.stderr


def test_a_command_line_is_searched_but_not_that_of_ratetop_or_its_shell(lab):
    mark = lab.directory.name
    (lab.directory / mark).symlink_to(lab.program("faulter"))
    wanted = lab.spawn(f"./{mark}", 1001, env={"WORKLOAD_SAYS_READY": 1})
    wanted.line()
    lab.spawn(f"./{mark}", 2002)

    def search(text):
        return lab.spawn("sh", "-c", f'"$0" -j -f -p "{text}" --duration 100ms; exit $?',
                         lab.programs.ratetop()).finish()

    report = search(f"{mark} 1001").report
    assert pids(report) == {wanted.pid} and report.header["target"].startswith("pid ")
    result = search(f"{mark} 3003")
    assert result.status == 1 and "in its command line" in result.stderr


@pytest.mark.parametrize("source", ["bpf", "cpu", "task", "proc"])
def test_descendants_that_already_run_are_taken_in_for_every_output(lab, source):
    lab.require_source(source)
    master = lab.spawn("sh", "-c", '("$0" 1000 & echo $! >pid; wait) & wait',
                       lab.program("faulter"))
    path = lab.directory / "pid"
    worker = int(wait_until(lambda: path.exists() and path.read_text(), "the worker"))
    watch = ("--source", source, "-p", master.pid)
    assert worker in pids(lab.measure(*watch, "--record", "run", *BRIEFLY))
    assert worker in pids(lab.measure("--replay", "run"))
    for refusal in ("--no-children", "--no-inherit"):
        assert worker not in pids(lab.measure(*watch, refusal, *BRIEFLY))
    lab.screen(*watch).wait_for(rf"{worker} .*faulter")


def test_idle_tasks_and_command_lines_are_there_as_asked(lab):
    sleeper = lab.spawn("sleep", "60.125")
    wait_until(lambda: " (sleep) S " in Path(f"/proc/{sleeper.pid}/stat").read_text(), "its sleep")
    assert sleeper.pid not in pids(lab.measure(*BRIEFLY))
    process = lab.start("-j", "--idle", "--record", "run", "-I", 30)
    process.interval(lambda each: any(row["command"] == "sleep 60.125" for row in each["tasks"]))
    intervals = len(process.stop().report.intervals)
    for source in (("-I", 30, "-n", intervals + 2), ("--replay", "run")):
        result = lab.run("-j", "--idle", "--no-commands", *source)
        assert sleeper.pid in pids(result.report) and "60.125" not in result.stdout


def test_descendants_that_end_during_the_start_do_not_fail_it(lab):
    shell = lab.spawn("sh", "-c", "while :; do /bin/true; done")
    for _ in range(20):
        lab.measure("-p", shell.pid, "--children", "--source", "proc", "--duration", "1ms")


@pytest.mark.parametrize("source", ["auto", "task", "proc"])
def test_descendants_that_are_born_during_the_start_are_not_missed(lab, source):
    if source != "auto":
        lab.require_source(source)
    shell = lab.spawn("sh", "-c", "while [ ! -e enough ]; do sleep 60 & echo $!; sleep 0.003; done;"
                                  "echo end; wait")
    process = lab.start("-j", "--idle", "--children", "-p", shell.pid, "-I", 20,
                        "--source", source)
    process.header()
    (lab.directory / "enough").touch()
    born = set(map(int, iter(shell.line, "end")))
    process.interval(lambda interval: born <= {row["pid"] for row in interval["tasks"]})


def test_a_title_that_a_server_rewrites_is_followed(lab):
    server = lab.spawn("perl", "-e", """
        $0 = "worker: idle"; $SIG{USR1} = sub { $0 = "worker: busy" };
        $| = 1; print "ready\\n"; select(undef, undef, undef, 0.01) while 1""")
    server.line()
    ratetop = lab.start("-j", "-I", "100ms", "-p", server.pid)
    for title in ("worker: idle", "worker: busy"):
        ratetop.interval(lambda interval: [row for row in interval["tasks"]
                                           if (row["command"] or "").startswith(title)])
        server.signal(signal.SIGUSR1)
    assert ratetop.stop().status == 0
