"""What describes a task, under every source: its whole name, its command line and its user."""

import csv
import pwd
import shutil
import sys
from pathlib import Path

import pytest

from harness import needs_root, wait_until

BRIEFLY = ("--duration", "200ms")
READY = {"WORKLOAD_SAYS_READY": 1}
BUSY = "import time\nprint('ready', flush=True)\nwhile True: time.sleep(0.005)"


@pytest.fixture(params=["bpf", "cpu", "task", "proc"])
def source(request, lab):
    lab.require_source(request.param)
    return ("--source", request.param)


def start_python(lab, *arguments, script=BUSY):
    process = lab.spawn(sys.executable, "-c", script, *arguments)
    assert process.line() == "ready"
    return process


def test_a_long_command_line_is_whole_also_in_a_recording(lab, source):
    words = [f"word-{number:04}" for number in range(1000)]
    process = start_python(lab, *words)
    live = lab.measure(*source, "-p", process.pid, "--record", "run", *BRIEFLY)
    for report in (live, lab.measure("--replay", "run")):
        assert report.task(pid=process.pid)["command"].endswith(" ".join(words))


def test_a_huge_command_line_says_what_was_cut_and_is_searched_whole(lab, source):
    word = f"last-{lab.directory.name}"
    process = start_python(lab, "é" * 50000, "x" * 100000, word)
    real = Path(f"/proc/{process.pid}/cmdline").read_bytes()[:-1].replace(b"\0", b" ")
    for choice in (("-p", word), ("--filter", word)):
        row = lab.measure(*source, "-f", *choice, *BRIEFLY).task()
        kept, _, mark = row["command"].partition("...[")
        assert row["pid"] == process.pid and real.startswith(kept.encode())
        assert mark == f"{len(real) - len(kept.encode())} more bytes]"
    assert not lab.measure(*source, "-f", "--filter", word + "x", *BRIEFLY).tasks()


def test_a_process_whose_main_thread_has_exited_keeps_its_command_line(lab, source):
    script = (f"import ctypes, threading\nthreading.Thread(target=exec, args=({BUSY!r}, {{}}))"
              ".start()\nctypes.CDLL(None).pthread_exit(0)")
    word = f"word-{lab.directory.name}"
    process = start_python(lab, word, script=script)
    wait_until(lambda: ") Z " in Path(f"/proc/{process.pid}/stat").read_text(), "its exit")
    row = lab.measure(*source, "-f", "-p", word, *BRIEFLY).task(pid=process.pid)
    assert row["command"].endswith(word)


def test_a_name_that_is_only_in_the_programs_file_is_whole(lab, source):
    stem = lab.directory.name[-8:] + "-billing"
    started = {}
    for role in ("reader", "writer"):
        program = shutil.copy(lab.program("faulter"), lab.directory / f"{stem}-{role}")
        started[role] = lab.spawn("bash", "-c", 'exec -a other "$0" 1000', program, env=READY)
        started[role].line()
    report = lab.measure(*source, "-p", f"{stem}-reader", *BRIEFLY)
    assert report.task()["pid"] == started["reader"].pid
    assert report.task()["name"] == f"{stem}-reader" and f"{stem}-reader" in report.header["target"]


def long_kernel_threads():
    """By pid. The name of a worker changes with its work, so those are left out."""
    names = {}
    for child in Path("/proc/2/task/2/children").read_text().split():
        try:
            names[int(child)] = Path(f"/proc/{child}/comm").read_text().rstrip("\n")
        except OSError:
            continue
    return {pid: name for pid, name in names.items()
            if len(name) > 15 and (name.startswith("kworker/R-") or "kworker" not in name)}


@needs_root
def test_kernel_threads_have_their_whole_names(lab, source):
    names = Path("/proc/2/task/2/children").exists() and long_kernel_threads()
    if not names:
        pytest.skip("no kernel thread with a long name is in sight")
    rows = lab.measure(*source, "--idle", *BRIEFLY).tasks()
    assert {row["pid"]: row["name"] for row in rows if row["pid"] in names} == names
    pid, name = max(names.items(), key=lambda item: len(item[1]))
    for choice in (("-p", name), ("-f", "-p", name[1:])):
        assert lab.measure(*source, *choice, "--idle", *BRIEFLY).task(pid=pid)["name"] == name
    assert "no process is named" in lab.run("-p", name + "x", *BRIEFLY).stderr


@needs_root
def test_a_user_without_a_name_is_shown_by_number(lab, source):
    known = {entry.pw_uid for entry in pwd.getpwall()}
    uid = str(next(uid for uid in range(54321, 60000) if uid not in known))
    process = lab.workload("faulter", 1000, prefix=["setpriv", "--reuid", uid])
    watch = (*source, "-p", process.pid, "--summary", *BRIEFLY)
    assert lab.measure(*watch).task()["user"] == uid
    assert lab.measure(*watch, "--group-by", "user", "-f", "--filter", uid).task()["name"] == uid
    rows = csv.DictReader(lab.run("-x,", *watch).stdout.splitlines())
    assert [row["user"] for row in rows if row["row"] == "task"] == [uid]
    lines = lab.run("-b", *watch).stdout.splitlines()
    assert any("USER" in line for line in lines)
    assert any(uid in line.split() and "faulter" in line for line in lines)
