"""Options, the config file, errors and the doctor."""

import re
import shutil
from pathlib import Path

import pytest

from harness import NOBODY, PROJECT, has_pmu, needs_perf, perf_allowed

QUICK = ("-n", 1, "-I", 10)

REFUSALS = [
    ("--intreval 1", 2, "did you mean --interval?"),
    ("-Z", 2, "unknown option -Z"),
    ("-I", 2, "needs a value: TIME"),
    ("--exact=1", 2, "takes no value"),
    ("-I 1", 2, "least interval is 10ms"),
    ("-d 0,5", 2, "0,5"),
    ("-D -2", 2, "-2"),
    ("-n 0", 2, "at least 1"),
    ("-F 99 -c 1000", 2, "cannot go with --frequency"),
    ("-F 99999999999999999999", 2, "--frequency"),
    ("-c 1ms --sample-event page-faults", 2, "no clock"),
    ("--sample-event cs,faults", 2, "one is sampled at a time"),
    ("--no-profile -g", 2, "cannot go with"),
    ("-j -x,", 2, "one format"),
    ("-p 1 -a", 2, "one thing to watch"),
    ("--replay x -e cs", 2, "what was recorded"),
    ("--replay x true", 2, "launches no command"),
    ("--record - -j", 2, "stdout to itself"),
    ("--record x -o x", 2, "choose another file"),
    ("-j -o a --record ./a", 2, "choose another file"),
    ("--source ebpf", 2, "auto, cpu, task, proc or bpf"),
    ("-C 3-1", 2, "not a list of CPUs"),
    ("-C 8000", 2, "no such CPU"),
    ("-e page-fautls", 2, "page-faults"),
    ("-M x=(cs", 2, "metric 'x'"),
    ("--preset nope", 2, "default, cpu"),
    ("--expect cs", 2, "--expect"),
    ("-s nope", 2, "nope"),
    ("-u no-such-user", 2, "no user 'no-such-user'"),
    ("-p 0", 2, "not an id"),
    ("-t x", 2, "not an id"),
    ("--control ctl", 2, "fifo:CTL"),
    ("--config missing", 2, "cannot read the config file missing"),
    ("-b -D -1", 2, "only --control"),
    ("-b -f", 2, "only changes what -p NAME"),
    ("-d true", 2, "--preset cache"),
    ("-ddd true", 2, "--preset cache"),
    ("--per-socket", 2, "-A gives"),
    ("-K", 2, "add :u"),
    ("-s comm,dso", 2, "--group-by name"),
    ("-M Summary", 2, "TopdownL1"),
    ("-p 2147483647", 1, "no process with pid 2147483647"),
    ("-p no-such-name", 1, "no process is named"),
    ("--control fifo:missing", 1, "mkfifo"),
    ("--control fifo:/dev/null", 1, "not a fifo"),
    ("--replay missing", 1, "missing"),
    ("-o missing/out", 1, "missing/out"),
    ("no-such-command", 127, "no such command"),
    ("/dev/null", 126, "Permission denied"),
    ("/", 126, "directory"),
]


@pytest.mark.parametrize("line, status, words", REFUSALS, ids=[case[0] for case in REFUSALS])
def test_bad_input_gets_one_line_and_its_status(lab, line, status, words):
    result = lab.run(*line.split())
    assert (result.status, result.stdout) == (status, "")
    assert re.fullmatch(r"ratetop: .*\n", result.stderr) and words in result.stderr
    assert not list(lab.directory.iterdir())


def test_an_error_comes_before_the_screen_is_touched(lab):
    terminal = lab.terminal("sh", "-c", 'echo before; exec "$0" -e page-fautls',
                            lab.programs.ratetop())
    assert terminal.wait_for_exit() == 2
    terminal.wait_for(r"\Abefore\nratetop: .*page-fautls")


def test_an_error_quotes_escape_sequences_as_text(lab):
    assert "\x1b" not in lab.run("-p", "\x1b[31mred").stderr


def test_a_refused_run_launches_nothing_and_keeps_the_output_file(lab):
    (lab.directory / "out").write_text("precious")
    assert lab.run("-o", "out", "-s", "nope", "touch", "ran", sanitized=True).status == 2
    assert (lab.directory / "out").read_text() == "precious"
    assert not (lab.directory / "ran").exists()


@pytest.mark.parametrize("rest", ["--prometheus -", "--folded missing/x", "--folded .",
                                  "--folded link", "--record new --folded dangling"])
def test_no_file_is_touched_until_all_are_known_to_be_good(lab, rest):
    (lab.directory / "old").write_text("precious")
    (lab.directory / "link").symlink_to("old")
    (lab.directory / "dangling").symlink_to("new")
    assert lab.run("-o", "old", *rest.split(), *QUICK).status in (1, 2)
    assert (lab.directory / "old").read_text() == "precious"
    assert not (lab.directory / "new").exists()


def test_a_file_behind_stdout_is_not_written_twice(lab):
    with open(lab.directory / "out", "w") as out:
        result = lab.run("-j", "--folded", "out", *QUICK, stdout=out)
    assert result.status == 2 and "through stdout" in result.stderr


def test_a_replay_never_overwrites_its_own_recording(lab):
    lab.measure(*QUICK, "--record", "run")
    before = (lab.directory / "run").read_bytes()
    assert lab.run("--replay", "run", "-o", "./run").status == 2
    assert (lab.directory / "run").read_bytes() == before


@pytest.mark.skipif(has_pmu(), reason="this machine can count cycles")
def test_it_is_an_error_only_if_nothing_asked_for_can_be_counted(lab):
    for option in (["-e", "cycles"], ["--preset", "cpu"], ["-M", "x=instructions/cycles"]):
        result = lab.run(*QUICK, *option)
        assert result.status == 1 and "cannot count" in result.stderr
    for option in (["-e", "cycles,page-faults"], []):
        events = lab.measure(*QUICK, *option).header["events"]
        states = {event["name"]: event["state"] for event in events}
        assert states["cycles"] != "ok" and states["page-faults"] in ("ok", "user-only")


def test_formulas_and_expectations_open_their_events(lab):
    report = lab.measure(*QUICK, "-e", "cs", "-M", "x=minor-faults*2",
                         "--expect", "major-faults>=0")
    total = report.summary["total"]
    assert list(total["counts"]) == ["cs", "minor-faults", "major-faults"]
    assert total["metrics"]["x"] == 2 * total["counts"]["minor-faults"]


def test_a_process_is_found_by_name_and_a_thread_is_not_taken_for_one(lab):
    name = lab.directory.name[-8:] + "-a-long-name"
    twins = {lab.workload("named", name).pid for _ in range(2)}
    report = lab.measure("-p", name, "--duration", "300ms")
    assert {row["pid"] for row in report.summary["tasks"]} == twins

    pid = lab.workload("threads", 1).pid
    tid, = {int(path.name) for path in Path(f"/proc/{pid}/task").iterdir()} - {pid}
    result = lab.run("-p", tid)
    assert result.status == 1 and f"use -t {tid}, or -p {pid}" in result.stderr


def test_the_example_config_file_works_from_its_usual_place(lab):
    place = lab.directory / ".config/ratetop"
    place.mkdir(parents=True)
    shutil.copy(PROJECT / "contrib/config.ini", place)
    summary = lab.measure(*QUICK).summary
    assert "faults-per-switch" in summary["total"]["metrics"] and summary["profile"] is None
    total = lab.measure(*QUICK, "--preset", "paging").summary["total"]
    assert list(total["counts"]) == ["page-faults", "major-faults"]
    assert list(total["metrics"]) == ["major%"]


def test_an_unknown_event_in_the_config_file_names_its_line(lab):
    (lab.directory / "mine.ini").write_text("[options]\n\nevent = page-fautls\n")
    result = lab.run("--config", "mine.ini")
    assert result.status == 2 and "mine.ini:3: event: " in result.stderr


@pytest.mark.parametrize("user", [None, NOBODY])
def test_the_doctor_calibrates_every_source_that_the_user_can_have(lab, user):
    result = lab.run("--doctor", user=user)
    assert result.status == 0, result.stdout
    verdicts = dict(reversed(pair) for pair in re.findall(r"^  (ok|no) +(\S+(?: \S+)?)",
                                                          result.stdout, re.MULTILINE))
    cpu_wide, own = perf_allowed(user, cpu_wide=True), perf_allowed(user)
    for subject, allowed in [("source cpu", cpu_wide), ("whole machine", cpu_wide),
                             ("source task", own), ("own tasks", own), ("source proc", True)]:
        assert verdicts[subject] == ("ok" if allowed else "no"), result.stdout
    assert cpu_wide or "perf_event_paranoid" in result.stdout
    assert max(map(len, result.stdout.splitlines()[1:])) <= 80
    assert re.search(r"limits +[\d,]+ files", result.stdout)
    assert re.search(r"/proc ticks +steps of \d0ms", result.stdout)


@needs_perf
def test_the_raw_clock_is_named_in_the_header(lab):
    assert lab.measure(*QUICK, "-k", "monotonic_raw").header["clock"] == "monotonic_raw"


@pytest.mark.skipif(has_pmu(), reason="it needs something to be missing")
def test_a_note_is_said_once_and_not_over_a_piped_recording(lab):
    assert lab.run("-j", "-n", 3, "-I", 10).stderr.count("cycles") == 1
    assert lab.run("--record", "-", *QUICK).stderr == ""
