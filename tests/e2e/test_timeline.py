"""Moving through a recorder's folder on screen. tests/screen/record_week.c invents the week."""

import re
import subprocess

import pytest

from harness import BUILD

BERLIN = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


@pytest.fixture
def week(lab):
    subprocess.run([BUILD / "screen/record_week", f"{lab.directory}/week/"], check=True)
    return lab.directory / "week"


def enter(lab, recording, *options, size=(80, 24)):
    terminal = lab.screen("--replay", recording, *options, size=size, env=BERLIN, sanitized=True)
    terminal.wait_for("CPU%")
    return terminal


def at(time, *more):
    """Accepts a screen that has that time in its top line, and those patterns."""
    return lambda screen: time in screen.split("\n")[0] and all(
        re.search(pattern, screen) for pattern in more)


def go_to(terminal, time):
    terminal.type(f"@{time}")
    terminal.keys("Enter")


def test_braces_visit_every_finding_across_a_gap_and_both_changes_of_the_clock(lab, week):
    terminal = enter(lab, week)
    visits = [("2026-10-18 03:00:22 ", "early"), ("2026-10-25 02:59:02+02", "long"),
              ("2026-10-25 02:02:12+01", "late")]
    for key, order in ("}", visits), ("{", visits[1::-1]):
        for time, victim in order:
            terminal.keys(key)
            terminal.wait_for(at(time, rf"! {victim} \(10\) waits .* behind hog", "crunch"))
        terminal.keys(key)
        terminal.wait_for("no (later|earlier) finding")
    terminal.wait_for(r"CPU 100% +!·+!\n 7.0 days .*└Tue 20 Oct")
    terminal.keys("L")
    terminal.wait_for(at("ENDED  2026-10-25 02:02:40+01"))
    terminal.keys("q")
    assert terminal.wait_for_exit() == 0


def test_a_moment_comes_with_its_finding_its_age_and_its_charts(lab, week):
    terminal = enter(lab, week, "--from", "2026-10-25T01:00:30Z")
    first = terminal.screen()
    assert "long (10) waits 90%" in first and "Since 02:59:01+02" in first
    assert re.search(r"long +10\.0 .*[▁-█]{8}", first)
    go_to(terminal, "2026-10-25 02:59:30")
    terminal.wait_for(at("02:59:30+02", "waits 90%", "Since 02:59:01", "comes twice"))
    terminal.keys("T")
    terminal.wait_for("totals of 1s")
    go_to(terminal, "2026-10-21")
    terminal.wait_for(at("02:58:01+02", "nothing is recorded at 2026-10-21"))
    terminal.keys("[")
    terminal.wait_for(at("2026-10-18 03:01:00"))
    terminal.keys(*"[" * 15)
    terminal.wait_for(at("2026-10-18 03:00:45"))
    terminal.keys("Space")
    terminal.wait_for(at("REPLAY  2026-10-18 03:00:46"))
    go_to(terminal, "soon")
    terminal.wait_for("'soon' is not a time")


def test_the_timeline_zooms_to_seconds_and_labels_them_as_the_clock_did(lab, week):
    terminal = enter(lab, week, size=(160, 50))
    go_to(terminal, "#360")
    terminal.keys(*"+" * 6)
    terminal.wait_for(r"└02:58\+02 +└02:59\+02 +└02:00\+01 +└02:01\+01 +└02:02\+01 .*└02:02\+01")
    terminal.wait_for(r"findings .*!━+ +‹ +!━")
    terminal.keys(",")
    terminal.wait_for(at("02:02:55+01"))
    terminal.keys(".", ".")
    terminal.wait_for(at("02:01:05+01"))
    lines = terminal.screen().split("\n")
    for ending in "Mm":
        terminal.type(f"\x1b[<0;{lines[1].index('!') + 1};2{ending}")
    terminal.wait_for(at("02:59:02+02"))
    terminal.type("\x1b[<64;50;3M")
    terminal.wait_for(r"2m28s .*└02:59:30\+02")


def test_what_the_recorder_removes_leaves_the_timeline(lab, week):
    terminal = enter(lab, week, "--from", "2026-10-25T00:58:30Z")
    terminal.wait_for("7.0 days")
    oldest = min(week.glob("*.rec"))
    for path in week.glob(f"{oldest.stem}.*"):
        path.unlink()
    terminal.wait_for(r"\n 6m4[01]s ")
    go_to(terminal, "2026-10-18 03:00:30")
    terminal.wait_for(at("2026-10-25 02:58:01+02", "nothing is recorded at"))
    terminal.keys("[")
    terminal.wait_for("holds nothing earlier")


def test_a_file_is_entered_by_time_with_its_findings(lab, week):
    lab.run("--replay", week, "--from", "2026-10-25T00:58:00Z", "--to", "2026-10-25T01:00:50Z",
            "--record", "cut.rec")
    terminal = enter(lab, "cut.rec", "--from", "2026-10-25T00:59:02Z")
    assert "waits 36%" in terminal.screen() or "waits 54%" in terminal.screen()
    go_to(terminal, "2030-01-01")
    terminal.wait_for("ENDED")
    go_to(terminal, "2026-10-25T00:59:01Z")
    terminal.wait_for(at("02:59:01+02", "No trouble found"))
    terminal.keys("]")
    terminal.wait_for(at("02:59:02+02", "waits 36%"))
    terminal.keys("q")
    assert terminal.wait_for_exit() == 0
