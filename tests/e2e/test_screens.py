"""Recordings, keys and the screens that they must give.

Each file in tests/screen is a script. Its first line is `RECORDING COLUMNSxLINES [VARIABLE=VALUE]`.
Then comes, any number of times, a line `keys: NAME...` and the whole screen after those keys.
Escape can only end such a line: with a key on its heels it is an Alt chord. BSpace goes back too.
UPDATE_SCREENS=1 rewrites the screens: read the difference before committing it.
"""

import os
import re
import time

import pytest

from harness import BUILD, PROJECT

SCRIPTS = sorted((PROJECT / "tests/screen").glob("*.screens"))


def trimmed(screen):
    return "".join(line.rstrip() + "\n" for line in screen.splitlines())


def replay(lab, recording, size, **how):
    terminal = lab.screen("--replay", BUILD / f"screen/{recording}.rec", size=size, **how)
    terminal.wait_for("CPU%")
    terminal.keys("L")
    terminal.wait_for("ENDED")
    return terminal


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_keys_give_the_expected_screens(lab, script):
    head, *steps = re.split(r"^keys:(.*)\n", script.read_text("utf-8"), flags=re.MULTILINE)
    recording, size, *variables = head.split()
    terminal = replay(lab, recording, tuple(map(int, size.split("x"))),
                      env=dict(variable.split("=") for variable in variables))
    updating = os.environ.get("UPDATE_SCREENS") == "1"
    assert steps
    for keys, expected in zip(steps[::2], steps[1::2]):
        for key in keys.split():
            terminal.keys(key)
        if updating:
            time.sleep(0.3)
            head += f"keys:{keys}\n{trimmed(terminal.screen())}"
        else:
            terminal.wait_for(lambda screen: trimmed(screen) == expected)
    if updating:
        script.write_text(head, "utf-8")
        pytest.skip("rewrote the expected screens")


def test_names_cannot_colour_the_screen_or_set_its_title(lab):
    terminal = replay(lab, "names", (80, 24), env={"NO_COLOR": 1})
    terminal.wait_for(r"\[31mred")
    assert not re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", terminal.screen(colors=True))
    assert "a title" not in terminal.query("pane_title")


@pytest.mark.parametrize("term, colour",
                         [("screen-256color", r"\[38;5;"), ("screen", r"\[3[1-6]m")])
def test_colours_suit_the_terminal(lab, term, colour):
    terminal = replay(lab, "build", (80, 24), prefix=["env", f"TERM={term}"])
    screen = terminal.screen(colors=True)
    assert re.search(colour, screen)
    assert ("38;5;" in screen) == ("256" in term)


def test_the_full_layout_returns_after_a_tiny_size(lab):
    terminal = replay(lab, "build", (80, 24), sanitized=True)
    before = terminal.wait_for(r"interval 24[\s\S]*parse_unit")
    for size in (1, 1), (200, 2), (3, 60), (39, 9):
        terminal.resize(*size)
        terminal.wait_for(lambda screen: screen != before)
    terminal.resize(80, 24)
    terminal.wait_for(lambda screen: trimmed(screen) == trimmed(before))
    terminal.keys("q")
    assert terminal.wait_for_exit() == 0


def test_the_mouse_selects_and_sorts(lab):
    terminal = replay(lab, "build", (80, 24), prefix=["env", "TERM=xterm-256color"])

    def click(text):
        lines = terminal.wait_for(text).splitlines()
        y = max(number for number, line in enumerate(lines) if text in line)
        x = lines[y].index(text)
        for ending in "Mm":
            terminal.type(f"\x1b[<0;{x + 1};{y + 1}{ending}")

    click("server")
    terminal.wait_for("profile: server")
    click("NAME")
    terminal.wait_for("NAME▲")
    click("quit")
    assert terminal.wait_for_exit() == 0
