"""The screen over real workloads: keys that change the measurement, and the terminal's state."""

import os
import re
import signal
import subprocess

import pytest

from harness import NOBODY, needs_cpu_wide, needs_perf, needs_root, wait_until

FAST = ("-I", "200ms")
WIDE = (120, 40)


def watch(lab, workload, *options, **how):
    return lab.screen("-p", workload.pid, *FAST, *options, size=WIDE, **how)


@pytest.mark.parametrize("option", ["--idle", "--tree"])
def test_a_sleeper_is_found_when_the_screen_starts_with_idle_tasks(lab, option):
    sleeper = lab.workload("threads", 1)
    terminal = lab.screen(option, *FAST, "--no-profile", size=WIDE)
    terminal.wait_for("total")
    terminal.type(f"/{sleeper.pid}")
    terminal.keys("Enter")
    terminal.wait_for(rf"{sleeper.pid} +\S*threads")


@needs_perf
def test_keys_change_the_sampling(lab):
    terminal = watch(lab, lab.workload("spin"), "--sample-event", "cpu-clock")
    terminal.wait_for(r"profile.*frequency 997 Hz[\s\S]*hot_a")
    terminal.keys("F", "5", "0", "0", "Enter")
    terminal.wait_for("profile.*frequency 500 Hz")
    terminal.keys("m")
    terminal.wait_for("profile.*period 2ms")
    terminal.keys("c", "4", "m", "s", "Enter")
    terminal.wait_for("profile.*period 4ms")
    terminal.keys("m", "+")
    terminal.wait_for(r"profile.*frequency (?!250 )\d+ Hz")
    terminal.keys("-")
    terminal.wait_for("profile.*frequency 250 Hz")
    terminal.keys("F", "x", "Enter")
    assert "frequency 250 Hz" in terminal.wait_for("'x'")
    terminal.keys("d", ".", "3", "Enter")
    terminal.wait_for("every 300ms")


def count_descriptors(pid):
    """Without those of BPF, which come and go with the automatic probes."""
    listing = subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True).stdout
    return sum(" -> " in line and not re.search("anon_inode:(bpf|btf)", line)
               for line in listing.splitlines())


@needs_perf
def test_holding_the_toggles_gives_no_absurd_value_and_leaks_no_descriptor(lab):
    terminal = watch(lab, lab.workload("spin"), "--sample-event", "cpu-clock")
    terminal.wait_for("hot_a")
    descriptors = []
    for _ in range(12):
        for mode in "period", "frequency":
            terminal.keys("H", "m")
            screen = terminal.wait_for(f"profile.*{mode}")
            end = re.search(r"^ +[PT]ID .*CPU%", screen, re.MULTILINE)[0]
            row = re.search(r"^.? +\d+ +spin .*", screen, re.MULTILINE)[0]
            assert float(row[:len(end)].split()[-1].lstrip("~")) < 110, screen
        descriptors.append(count_descriptors(terminal.pid))
    assert min(descriptors[-4:]) <= max(descriptors[:4])


def test_a_delay_counts_down_and_s_ends_it(lab):
    terminal = lab.screen("-D", "60s", *FAST, lab.program("faulter"), 1000)
    first = float(re.search(r"starts in ([\d.]+)s", terminal.wait_for(r"WAITING.*\ds"))[1])
    terminal.wait_for(lambda screen: any(
        float(left) < first for left in re.findall(r"starts in ([\d.]+)s", screen)))
    terminal.keys("S")
    terminal.wait_for(r"LIVE[\s\S]* \d+ +faulter")
    terminal.keys("S")
    terminal.wait_for("STOPPED")


@needs_perf
def test_annotate_points_to_the_hot_line(lab):
    terminal = watch(lab, lab.workload("spin"))
    terminal.wait_for(r"\d{3} samples[\s\S]*FUNCTION.*\n.*hot_a")
    terminal.keys("a")
    terminal.wait_for(r"HOTTEST SOURCE LINES\n.*% +spin.c:\d+ +(for \(uint64_t i|state = state \*)")


@needs_perf
def test_call_stacks_can_be_turned_on_from_the_flame_graph(lab):
    terminal = watch(lab, lab.workload("spin"))
    terminal.wait_for("hot_a")
    terminal.keys("f")
    terminal.wait_for("Call stacks are off")
    terminal.keys("C", "C")
    terminal.wait_for(r"▏main\b[\s\S]*hot_a")
    terminal.keys("v")
    named = re.search(r"saved (\S+)", terminal.wait_for(r"saved ratetop-\S+svg|still saving"))
    wait_until(lambda: any("hot_a" in path.read_text() for path in lab.directory.glob("*.svg")),
               "the flame graph's file")
    assert not named or "hot_a" in (lab.directory / named[1]).read_text()


@needs_perf
def test_the_browser_adds_a_column_and_p_profiles_it(lab):
    terminal = watch(lab, lab.workload("faulter", 1000), "-e", "cs")
    terminal.wait_for("faulter")
    terminal.keys("e")
    terminal.type("page-faults")
    terminal.wait_for("page-faults +(opens|user only)")
    terminal.keys("Enter")
    terminal.wait_for("● page-faults")
    terminal.keys("Escape")
    terminal.wait_for("PID.*FAULTS/s")
    terminal.keys(*"<" * 6)
    terminal.wait_for("FAULTS/s▼")
    terminal.keys("p")
    terminal.wait_for(r"profile.*page-faults, period[\s\S]*EVENTS/s")


@needs_cpu_wide
def test_the_browser_profiles_waiting(lab):
    terminal = watch(lab, lab.workload("faulter", 1000))
    terminal.wait_for("faulter")
    terminal.keys("e")
    terminal.type("off-cpu\t")
    terminal.wait_for(r"profile.*off-cpu[\s\S]*WAIT%")


@pytest.mark.parametrize("user", [None, NOBODY])
def test_a_sleeping_target_keeps_its_row(lab, user):
    sleeper = lab.workload("threads", 2, user=user)
    terminal = watch(lab, sleeper, user=user)
    row = rf"{sleeper.pid} +threads \(3 threads\)"
    terminal.wait_for(row)
    terminal.keys("T")
    terminal.wait_for(r"totals of [1-9][\d.]*s")
    terminal.keys("T")
    terminal.wait_for(rf"CPU%[\s\S]*{row}.* 0\.0 ")


def test_a_commands_output_has_a_pane_and_the_screen_outlives_it(lab):
    terminal = lab.screen(*FAST, "sh", "-c", r"seq 100; printf '\033[1mdone\033[0m\n'; exit 4")
    assert "[1m" not in terminal.wait_for(r"ENDED[\s\S]*^ done\n.*status 4").split("\n", 1)[1]
    terminal.keys("o", "Home")
    terminal.wait_for(r"^ 1\n 2\n")
    terminal.keys("q")
    assert terminal.wait_for_exit() == 4


@pytest.mark.parametrize(
    "ending", ["q", "F10", signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT, signal.SIGRTMIN])
def test_the_terminal_is_restored(lab, ending):
    script = ('ulimit -c 0; stty -g >before; "$0" -p $$ </dev/tty & echo $! >pid; '
              'wait; stty -g >after')
    terminal = lab.terminal("sh", "-c", script, lab.programs.ratetop())
    terminal.wait_for("CPU%")
    modes = ("alternate_on", "cursor_flag", "mouse_any_flag", "keypad_cursor_flag")
    assert [terminal.query(mode) for mode in modes] == ["1", "0", "1", "1"]
    if isinstance(ending, str):
        terminal.keys(ending)
    else:
        os.kill(int((lab.directory / "pid").read_text()), ending)
    terminal.wait_for_exit()
    wait_until(lambda: [terminal.query(mode) for mode in modes] == ["0", "1", "0", "0"],
               "the terminal's modes to be restored")
    assert (lab.directory / "after").read_text() == (lab.directory / "before").read_text()


@pytest.mark.parametrize("setting, said, full_screen", [
    ("-uTERM", "TERM is not set", True),
    ("TERM=xterm-nosuch", "TERM=xterm-nosuch is unknown", True),
    ("TERM=dumb", "TERM=dumb cannot show", False),
])
def test_an_odd_term_falls_back_and_says_so(lab, setting, said, full_screen):
    terminal = watch(lab, lab.workload("threads", 0), "-I", "30s", prefix=["env", setting])
    if full_screen:
        terminal.wait_for("q quit")
        terminal.keys("q")
    terminal.wait_for(said)
    assert terminal.query("alternate_on") == "0"


def test_a_terminal_that_stops_reading_holds_up_neither_command_nor_measuring(lab):
    script = "until [ -e go ]; do sleep 0.05; done; seq 200000; touch done; sleep 60"
    terminal = lab.screen("-I", "20ms", "--record", "run.rec", "sh", "-c", script)
    terminal.wait_for("CPU%")
    terminal.keys("C-s", "C-l", "?")

    sizes = set()
    wait_until(lambda: sizes.add((lab.directory / "run.rec").stat().st_size) or len(sizes) > 5,
               "more intervals to be recorded")
    (lab.directory / "go").touch()
    wait_until((lab.directory / "done").exists, "the command to write all its output")
    assert "Moving around" not in terminal.screen()
    terminal.keys("C-q")
    terminal.wait_for("Moving around")


def test_the_keypad_types_digits_and_chords_and_pastes_press_no_key(lab):
    terminal = watch(lab, lab.workload("threads", 0), prefix=["env", "TERM=xterm-256color"])
    terminal.wait_for("CPU%")
    terminal.tmux("set-buffer", "q\n")
    terminal.keys("M-q")
    terminal.tmux("paste-buffer", "-p")
    terminal.wait_for("pasted text was ignored")
    terminal.keys("d", "KP.", "KP1", "KP5", "KPEnter")
    terminal.wait_for("every 150ms")
    terminal.keys("/")
    terminal.tmux("paste-buffer", "-p")
    terminal.wait_for("filter: q .*Enter keeps")


def test_a_sleeping_process_is_found_by_its_arguments_and_signalled(lab):
    with subprocess.Popen(["sleep", "59.0125"]) as sleeper:
        terminal = lab.screen(*FAST, "--no-profile", size=WIDE)
        terminal.wait_for("CPU%")
        terminal.keys("/")
        terminal.keys(*"59.0125")  # typed whole, it would be in the arguments of tmux too
        terminal.wait_for(rf"{sleeper.pid} +sleep 59.0125")
        terminal.keys("Enter", "F9", "Enter")
        terminal.wait_for(rf"send SIGTERM to {sleeper.pid} \(sleep\)\?")
        assert sleeper.poll() is None
        terminal.keys("y")
        assert sleeper.wait() == -signal.SIGTERM


@pytest.mark.parametrize("user", [None, NOBODY])
def test_a_small_screen_has_room_for_tasks_and_takes_htops_keys(lab, user):
    for _ in range(14):
        lab.workload("threads", 0, user=user)
    terminal = lab.screen(*FAST, "--idle", size=(80, 24), user=user)
    screen = terminal.wait_for(r"total.*\n(. +×?\d+ .*\n){10}")  # under three of findings
    assert "PMU" not in screen
    for key, shown in ("F2", "─ columns"), ("F6", "─ sort by"), ("u", "all users"):
        terminal.keys(key)
        terminal.wait_for(shown)
    terminal.keys("F4")
    terminal.wait_for("filter:")


@needs_root
def test_f8_renices_every_thread_and_a_refusal_is_explained(lab):
    own, others = lab.workload("threads", 2, user=NOBODY), lab.workload("threads", 0)
    nice = os.getpriority(os.PRIO_PROCESS, own.pid)
    terminal = lab.screen(*FAST, "--no-profile", size=WIDE, user=NOBODY)
    terminal.wait_for("CPU%")

    def renice(process, key):
        terminal.keys("F3")
        terminal.type(str(process.pid))
        terminal.wait_for(rf"▸ +{process.pid} ")
        terminal.keys("Enter", key)

    renice(own, "F8")
    terminal.wait_for(f"now has nice {min(nice + 1, 19)}")
    assert [os.getpriority(os.PRIO_PROCESS, int(tid))
            for tid in os.listdir(f"/proc/{own.pid}/task")] == [min(nice + 1, 19)] * 3
    terminal.keys("F7")
    terminal.wait_for("lowering a nice value needs sudo")
    renice(others, "F8")
    terminal.wait_for("another user's: use sudo")
    assert os.getpriority(os.PRIO_PROCESS, others.pid) == nice


def test_the_memory_preset_repeats_no_column(lab):
    assert "MINFLT" not in lab.screen("--preset", "memory", size=(200, 24)).wait_for("MAJFLT")
    assert "minor-faults" not in lab.run("-j", "--preset", "memory", "true").stdout
