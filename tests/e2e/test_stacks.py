"""Call stacks reach main, with and without frame pointers, or say why not."""

import pytest

from harness import NOBODY, needs_perf
from harness.binaries import FIXTURES, attach, build, folded_share, profile_of, start

pytestmark = needs_perf

NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer", "-fno-ipa-cp", "-fno-ipa-sra")


def share_of_stacks(lab, flags, way, pattern, *options, user=None):
    """The share of the folded stacks that end in `pattern`."""
    app = build(lab.directory / "app", FIXTURES / "calls.c", *flags)
    folded = lab.directory / "folded"
    profile_of(lab, start(lab, app, way, user=user), *options, "-F", 1000, "--folded", folded,
               samples=50, user=user)
    return folded_share(folded, pattern + "$")


@pytest.mark.parametrize("user", [None, NOBODY])
def test_frame_pointers(lab, user):
    lab.require_source("task", user)
    assert share_of_stacks(lab, ["-fno-omit-frame-pointer"], "plain", ";main;outer;middle;leaf",
                           "-g", user=user) > 0.9


@pytest.mark.parametrize("flags", [
    (), ("-static",), ("-g", "-fno-asynchronous-unwind-tables"),
], ids=["eh_frame", "static", "debug_frame"])
def test_dwarf_without_frame_pointers(lab, flags):
    assert share_of_stacks(lab, [*NO_FRAME_POINTERS, *flags], "plain",
                           "^app;_start;.*;main;outer;middle;leaf", "--call-graph", "dwarf") > 0.9


@pytest.mark.parametrize("way, ending", [
    ("sort", ";.+;compare;leaf"), ("signal", ";.+;handler;leaf"), ("plt", "(;[^;]+)?"),
    ("vdso", "(;.+)?"),
])
def test_dwarf_through_other_code(lab, way, ending):
    assert share_of_stacks(lab, [*NO_FRAME_POINTERS, "-fno-builtin"], way,
                           ";main;outer;middle" + ending, "--call-graph", "dwarf") > 0.95


@pytest.mark.parametrize("method, flag, depth, cause", [
    ("fp", "-fno-omit-frame-pointer", 20, None),
    ("dwarf", "-fomit-frame-pointer", 200, None),
    ("fp", "-fno-omit-frame-pointer", 1000, "deeper than"),
    ("fp", "-fomit-frame-pointer", 20, "no frame pointer"),
    ("dwarf", "-fomit-frame-pointer", 0, "beyond the bytes"),
    ("dwarf", "-fomit-frame-pointer", 300, "256 frames"),
    ("dwarf", "-fno-asynchronous-unwind-tables", 20, "no unwind rules"),
])
def test_a_stack_is_whole_or_marked(lab, method, flag, depth, cause):
    app = build(lab.directory / "app", FIXTURES / "deep.c", flag)
    watcher = attach(lab, start(lab, app, depth), "--call-graph", method, "-F", 500, "-I", "40ms",
                     "--folded", "folded")
    watcher.interval(lambda interval: interval["profile"]["samples"] > 2)
    result = watcher.stop()
    notes = [note for note in result.report.summary["notes"] if "[truncated]" in note]
    assert folded_share(lab.directory / "folded", r"^app;\[truncated\];") == bool(cause)
    assert folded_share(lab.directory / "folded", ";main;") == (not cause)
    assert [cause in note and note in result.stderr for note in notes] == [True] * bool(cause)
