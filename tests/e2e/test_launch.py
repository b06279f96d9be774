"""Launched commands: what they inherit, how they end, and the exit status."""

import os
import signal
import subprocess

import pytest

from harness import count, is_running, wait_until


def shell(script):
    return ("-o", "/dev/null", "sh", "-c", script)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", 138),
                                            ("kill -TERM $$", 143)])
def test_the_commands_status_comes_through(lab, script, status):
    assert lab.run(*shell(script)).status == status


@pytest.mark.parametrize("condition", ["rss_bytes < 1k", "rss_change_bytes < 1k/s"])
@pytest.mark.parametrize("options", [["--source", "auto"], ["--source", "proc"], ["-r", 2]])
def test_the_memory_of_a_command_that_has_ended_passes_no_limit(lab, options, condition):
    result = lab.run("--summary", *options, "--expect", condition, "--", "sleep", 0.05)
    assert result.status == 3
    assert "CANNOT JUDGE" in result.stderr and "--duration" in result.stderr


def test_the_memory_of_a_command_that_still_runs_is_judged(lab):
    result = lab.run("--summary", "--duration", "200ms", "--expect", "rss_bytes > 1k",
                     "--expect", "rss_bytes < 1G", "--", "sleep", 30)
    assert result.status == 0 and result.stderr.count("ok: expected") == 2


def test_its_failure_outranks_an_expectation(lab):
    assert lab.run("--expect", "cpu% > 1M", *shell("exit 0")).status == 3
    assert lab.run("--expect", "cpu% > 1M", *shell("exit 5")).status == 5


def test_scripts_run_as_from_a_shell(lab):
    for name, text in [("plain", "exit 6\n"), ("broken", "#!/no/such/shell\n")]:
        (lab.directory / name).write_text(text)
        (lab.directory / name).chmod(0o755)
    assert lab.run("./plain").status == 6
    result = lab.run("./broken")
    assert result.status == 127 and "interpreter" in result.stderr


def test_it_inherits_our_streams_and_nothing_else_of_ours(lab):
    awkward = ["prlimit", "--nofile=64:4096", "env", "--ignore-signal=CHLD,HUP",
               "--block-signal=USR2"]
    for probe in (["ls", "/proc/self/fd"], ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
                  ["grep", "open files", "/proc/self/limits"]):
        direct = lab.spawn(*probe, prefix=awkward).finish()
        launched = lab.run("-o", "out", "--record", "run", "--force", "-F", 99,
                           lab.control().option, *probe, prefix=awkward)
        assert (launched.status, launched.stdout) == (0, direct.stdout)

    process = lab.start("-o", "/dev/null", "cat", stdin=subprocess.PIPE)
    process.popen.stdin.write(b"through\n")
    process.popen.stdin.close()
    assert process.finish().stdout == "through\n"


def test_a_recording_on_stdout_is_not_mixed_with_its_output(lab):
    result = lab.run("--record", "-", "echo", "hello")
    assert "hello" in result.stderr
    (lab.directory / "run").write_bytes(result.raw_stdout)
    replay = lab.run("-j", "--replay", "run")
    assert replay.status == 0 and replay.report.intervals


def test_a_launch_ends_with_the_command_and_spares_what_that_left_running(lab):
    result = lab.run(*shell("sleep 60 >/dev/null & echo $!"))
    assert result.status == 0 and is_running(int(result.stdout))


def test_ending_first_sends_sigterm_and_leaves_no_orphan(lab):
    process = lab.start(*shell("trap 'echo told; exit 9' TERM; sleep 60 & echo $!; wait"),
                        sanitized=True)
    grandchild = int(process.line())
    result = process.stop(signal.SIGTERM)
    assert result.status == 0 and "told" in result.stdout
    assert not is_running(grandchild)


def test_a_command_that_ignores_sigterm_is_killed(lab):
    process = lab.start(*shell("trap '' TERM; echo $$; exec sleep 60"))
    pid = int(process.line())
    assert process.stop().status == 0 and not is_running(pid)


def test_a_command_does_not_outlive_a_killed_ratetop(lab):
    process = lab.start(*shell("echo $$; exec sleep 60"))
    pid = int(process.line())
    process.signal(signal.SIGKILL)
    wait_until(lambda: not is_running(pid), "the command to end")


def test_an_attached_process_is_left_alone_and_a_command_only_sets_the_duration(lab):
    target = lab.workload("faulter", 1000)
    report = lab.measure("-p", target.pid, "sleep", 0.3)
    assert [row["pid"] for row in report.summary["tasks"]] == [target.pid]
    assert is_running(target.pid)


def test_an_attach_ends_with_its_target(lab):
    target = lab.workload("faulter", 1000)
    process = lab.start("-j", "-I", 50, "-p", target.pid)
    process.interval(lambda interval: count(interval["total"]))
    target.signal(signal.SIGKILL)
    result = process.finish()
    assert result.status == 0 and count(result.report.summary["total"]) > 0


def test_on_screen_it_stays_after_the_end_and_then_prints_the_output(lab):
    terminal = lab.screen("sh", "-c", "cat; echo to-$((1+1)); echo to-$((2+1)) >&2; exit 4")
    terminal.wait_for("exited with status 4")
    terminal.keys("q")
    assert terminal.wait_for_exit() == 4
    terminal.wait_for(r"^to-2\nto-3$")


TIDY = "trap 'echo INT >>log; sleep 0.5; echo done >>log; exit 0' INT; echo ready; sleep 60 & wait"


def test_ctrl_c_reaches_the_command_once_and_it_has_time_to_finish(lab):
    terminal = lab.screen(*shell(TIDY), prefix=["env", "--default-signal"])
    terminal.wait_for("ready")
    terminal.keys("C-c")
    assert terminal.wait_for_exit() == 0
    assert (lab.directory / "log").read_text() == "INT\ndone\n"


def test_so_does_a_sigint_that_a_script_sends_to_the_group(lab):
    process = lab.start(*shell(TIDY + " >/dev/null"), prefix=["env", "--default-signal"])
    process.line()
    os.killpg(process.pid, signal.SIGINT)
    assert process.popen.wait(20) == 0
    assert (lab.directory / "log").read_text() == "INT\ndone\n"


def test_a_second_ctrl_c_insists(lab):
    terminal = lab.screen(*shell("trap '' INT; echo pid $$; exec sleep 60"),
                          prefix=["env", "--default-signal"])
    pid = int(terminal.wait_for(r"pid \d+").split("pid ")[1].split()[0])
    terminal.keys("C-c")
    terminal.wait_for("Ctrl-C again")
    assert is_running(pid)
    terminal.keys("C-c")
    assert terminal.wait_for_exit() == 0 and not is_running(pid)


def test_quitting_the_screen_leaves_a_summary_of_the_whole_run(lab):
    terminal = lab.screen("-I", 20, "-e", "page-faults", lab.program("faulter"), "-w", 10000, "-d",
                          0.1, 10, size=(120, 40))
    terminal.wait_for("exited")
    terminal.keys("q")
    assert terminal.wait_for_exit() == 0
    terminal.wait_for(r"^ *page-faults +~?10,\d\d\d ")
