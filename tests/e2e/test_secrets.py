"""Secrets in command lines reach no screen, output or recording. test_secrets.c has the rules."""

import pytest

from harness import needs_perf

SECRET = "hunter2"
ARGUMENTS = ("--port", "81", "--password", SECRET, f"postgres://me:{SECRET}@db/shop")
MASKED = "--port 81 --password *** postgres://me:***@db/shop"
BUSY = ("sh", "-c", "while :; do sleep 0.01; done", "app")
BRIEF = ("sh", "-c", "sleep 0.1; :", "app")
BRIEFLY = ("-I", 50, "-n", 2)


def commands(report, pid):
    return {row["command"] for row in report.summary["tasks"] if row["pid"] == pid}


@pytest.mark.parametrize("form", [("-j",), ("-x,",), ("-b", "-s", "command")])
def test_no_output_has_the_secrets_of_a_launch_or_of_our_own_arguments(lab, form):
    result = lab.run(*form, "-a", "--idle", *BRIEFLY, "--record", "run", "--", *BUSY, *ARGUMENTS)
    replayed = lab.run(*form, "--idle", "--replay", "run", "--show-secrets")
    for output in (result, replayed):
        assert output.status == 0 and SECRET not in output.stdout + output.stderr
        assert f"done app {MASKED}" in output.stdout


def test_show_secrets_keeps_them_and_a_replay_needs_it_again(lab):
    live = lab.measure("--show-secrets", *BRIEFLY, "--record", "run", "--", *BUSY, *ARGUMENTS)
    assert live.header["target"].endswith(" ".join(ARGUMENTS))
    assert any(SECRET in (row["command"] or "") for row in live.summary["tasks"])
    assert lab.measure("--replay", "run", "--show-secrets").summary == live.summary
    masked = lab.run("-j", "--replay", "run")
    assert masked.report.header["target"].endswith(MASKED) and SECRET not in masked.stdout
    assert lab.measure("--replay", "run", "-f", "--filter", SECRET).summary["tasks"]


@pytest.mark.parametrize("option", ["-p", "--filter"])
def test_full_matches_the_real_text(lab, option):
    target = lab.spawn(*BUSY, *ARGUMENTS)
    result = lab.run("-j", "--idle", *BRIEFLY, "-f", option, SECRET)
    assert commands(result.report, target.pid) == {f"{' '.join(BUSY)} {MASKED}"}
    assert SECRET not in result.stdout


@pytest.mark.parametrize("form", ["-b", "-j"])
@pytest.mark.parametrize("hidden, option", [(SECRET, ()), ("--port", ("--no-commands",))])
def test_the_other_side_of_a_comparison_is_hidden_too(lab, form, hidden, option):
    lab.measure("--show-secrets", "--record", "old", "--", *BRIEF, *ARGUMENTS)
    for other in (("--baseline", "old"), ("-r", 2, "--versus", " ".join(("true", *ARGUMENTS)))):
        result = lab.run(form, *option, *other, "--", "true")
        assert result.status == 0 and hidden not in result.stdout + result.stderr
        assert (MASKED in result.stdout) == (not option)


@pytest.mark.parametrize("word", [f"PASSWORD={SECRET}", f"mysql -p{SECRET} shop"])
def test_a_command_that_cannot_run_is_named_without_its_secret(lab, word):
    result = lab.run("--", word, "true")
    assert result.status == 127 and "***" in result.stderr and SECRET not in result.stderr


@needs_perf
def test_a_flame_graph_names_only_the_program(lab):
    svg = lab.run("--flamegraph", "-", "--duration", "0.1", "--", *BUSY, *ARGUMENTS).stdout
    assert "<title>sh" in svg and "--port" not in svg


def test_the_screen_masks_them(lab):
    screen = lab.screen("--", *BUSY, *ARGUMENTS, size=(200, 30))
    screen.wait_for(lambda text: MASKED in text)
    screen.keys("l")
    screen.wait_for("COMMAND")
    assert SECRET not in screen.screen()
