"""Work that may be the target's and that a source cannot count leaves a mark on the total."""

import os
import signal
import subprocess
import time

import pytest

from harness import needs_root


def tell(target, line):
    target.popen.stdin.write(f"{line}\n".encode())
    target.popen.stdin.flush()


def is_marked(interval):
    return "page-faults" in interval["total"]["quality"]


def next_whole_interval(ratetop):
    now_ns = time.monotonic_ns()
    return ratetop.interval(lambda interval: interval["start_ns"] > now_ns)


def test_proc_marks_the_total_for_as_long_as_a_daemon_works(lab):
    shell = lab.spawn("sh", "-c", 'echo ready; read _; ("$0" 1000 & echo $!); echo done; read _',
                      lab.program("faulter"), stdin=subprocess.PIPE)
    shell.line()
    ratetop = lab.start("-j", "--source", "proc", "-p", shell.pid, "-I", "100ms")
    ratetop.interval(lambda interval: not is_marked(interval))
    ratetop.signal(signal.SIGSTOP)  # so that it cannot see the daemon before that is an orphan
    tell(shell, "")
    daemon = int(shell.line())
    shell.line()
    ratetop.signal(signal.SIGCONT)
    for _ in range(3):
        interval = next_whole_interval(ratetop)
        assert is_marked(interval)
        assert any("may have started" in note for note in interval["notes"])
    os.kill(daemon, signal.SIGKILL)
    ratetop.interval(lambda interval: not is_marked(interval))


@pytest.mark.parametrize("order", ["spawn 500", "child 500", "thread 500"])
def test_proc_marks_what_a_chosen_thread_starts(lab, order):
    puppet = lab.workload("puppet", stdin=subprocess.PIPE)
    ratetop = lab.start("-j", "--source", "proc", "-t", puppet.pid, "-I", "1m", "-D", -1,
                        (control := lab.control()).option)
    control.send("enable")
    tell(puppet, order)
    puppet.line()
    assert is_marked(ratetop.stop().report.summary)


def test_proc_marks_the_total_of_a_parent_that_ignores_its_children(lab):
    script = ("import os, signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); print(); input();"
              "os.system('true'); print(); input()")
    parent = lab.spawn("/usr/bin/python3", "-uc", script, stdin=subprocess.PIPE)
    parent.line()
    ratetop = lab.start("-j", "--source", "proc", "-p", parent.pid, "-I", "1m", "-D", -1,
                        (control := lab.control()).option)
    control.send("enable")
    tell(parent, "")
    parent.line()
    assert is_marked(ratetop.stop().report.summary)


@needs_root
def test_cpu_marks_a_users_total_when_a_brief_process_may_have_become_that_user(lab):
    lab.require_source("cpu")
    uid = 20000 + os.getpid() % 20000
    ratetop = lab.start("-j", "--source", "cpu", "-u", uid, "-I", "1m", "-D", -1,
                        (control := lab.control()).option)
    control.send("enable")
    subprocess.run(["true"], user=uid, check=True)
    total = ratetop.stop().report.summary["total"]
    assert "page-faults" in total["quality"] or total["counts"]["page-faults"] > 0
