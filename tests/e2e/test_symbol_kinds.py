"""Names of code as it is built and run in production: overloaded, inlined, moved and generated."""

import contextlib
import os
import shutil

import pytest

from harness import NOBODY, needs_perf, needs_root
from harness.binaries import (
    FIXTURES, SAMPLING, SPIN, attach, build, folded_share, gather, profile_of, share, start,
)
from harness.fuse import OneFileMount

pytestmark = needs_perf


@pytest.fixture(scope="module")
def built(programs):
    directory = programs.directory / "symbol-kinds"
    directory.mkdir(mode=0o755)
    build(directory / "runtime", FIXTURES / "runtime.c")
    return directory


def test_namesakes_are_apart_and_inlined_code_is_a_frame(lab):
    first = FIXTURES / "overloads.cpp"
    second = shutil.copy(first, lab.directory / "second.cpp")
    flags = ("-O2", "-g", "-fno-exceptions")
    other = build(lab.directory / "second.o", second, "-c", "-DSECOND_FILE", *flags)
    app = build(lab.directory / "app", first, other, *flags)
    profile = profile_of(lab, start(lab, app), "-g", "--folded", "folded", samples=800)
    shares = {(entry["symbol"], entry["signature"]): entry["share"]
              for entry in profile["symbols"] if entry["share"] > 0.02}
    assert shares == pytest.approx({
        ("encode", "encode(double)"): 3 / 6, ("encode", "encode(char const*)"): 1 / 6,
        ("helper", "helper [overloads.cpp]"): 1 / 6, ("helper", "helper [second.cpp]"): 1 / 6,
    }, abs=0.12)
    assert folded_share(lab.directory / "folded", r";encode\(double\);burn_\[i\]$") > 0.35


@pytest.mark.parametrize("linker, launched", [("bfd", True), ("bfd", False), ("lld", False)])
def test_text_moved_to_anonymous_memory(lab, linker, launched):
    app = build(lab.directory / "app", FIXTURES / "moved_text.c", linker=linker)
    if launched:
        profile = gather(lab.start("-j", *SAMPLING, "--", "sh", "-c", "exec ./app >&2"), 150)
    else:
        profile = profile_of(lab, start(lab, app))
    assert share(profile, "hot", "app") > 0.9, profile


def run_runtime(lab, built, way, *options, wrapper=(), user=None):
    report = lab.measure(*SAMPLING, *options, "--", *wrapper, built / "runtime", way, user=user)
    for task in report.tasks(name="runtime"):
        for path in (f"/tmp/jit-{task['pid']}.dump", f"/tmp/perf-{task['pid']}.map"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
    return report


def check_phases(profile):
    assert share(profile, "first", "[jit]") == pytest.approx(1 / 3, abs=0.12), profile
    assert share(profile, "second", "[jit]") == pytest.approx(2 / 3, abs=0.12), profile
    assert share(profile, None, "[jit]") < 0.04, profile


def test_jitdump_names_each_sample_as_of_its_time(lab, built):
    lab.require_source("task", NOBODY)
    check_phases(run_runtime(lab, built, "dump", "-I", "5s", user=NOBODY).summary["profile"])


def test_map_written_at_exit_names_earlier_samples_in_a_replay_too(lab, built):
    report = run_runtime(lab, built, "map", "--record", "rec", "--folded", "live")
    assert any(share(interval["profile"], None, "[jit]") > 0.9 for interval in report.intervals)
    assert share(report.summary["profile"], "whole", "[jit]") > 0.9
    assert lab.run("-b", "--replay", "rec", "--folded", "replayed").status == 0
    assert (lab.directory / "replayed").read_text() == (lab.directory / "live").read_text()


@needs_root
@pytest.mark.parametrize("way", ["buffered", "map"])
def test_files_written_at_exit_in_a_container(lab, built, way):
    if lab.spawn("unshare", "-mpf", "true").finish().status != 0:
        pytest.skip("no namespaces here")
    script = 'exec 3<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 "$1"'
    report = run_runtime(lab, built, way, wrapper=("unshare", "-mpf", "sh", "-c", script))
    if way == "map":
        assert share(report.summary["profile"], "whole", "[jit]") > 0.8
    else:
        check_phases(report.summary["profile"])


@needs_root
def test_hung_mount_costs_only_its_own_names(lab):
    app = build(lab.directory / "app", SPIN)
    (lab.directory / "mount").mkdir()
    with contextlib.closing(OneFileMount(lab.directory / "mount", app.read_bytes())) as mount:
        far, near = start(lab, lab.directory / "mount/far"), start(lab, app)
        assert share(profile_of(lab, far), "hot_a", "far") > 0.5
        mount.hung.set()
        profile = gather(attach(lab, far, "-p", near.pid, "--call-graph", "dwarf", "-F", 500), 50)
    assert share(profile, "hot_a", "app") > 0.1
    assert [entry["hint"] for entry in profile["symbols"] if entry["object"] == "far"] == [
        "its file system does not answer"]
