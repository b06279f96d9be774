"""Recording and replaying with the real program."""

import os
import re
import signal
import struct
import subprocess
import zlib

import pytest

from harness import NOBODY, PROJECT, check_rows_add_up, needs_root, perf_allowed, wait_until

FIXTURE = PROJECT / "tests/fixtures/format-1.rec"
PROFILE = ["-F", 997, "-g"] if perf_allowed() else []


def record_ends(data):
    """The kind and the end of each whole record, as in docs/internals/recording-format.md."""
    records, at = [], 12
    while at + 16 <= len(data):
        marker, kind, size, payload_crc, header_crc = struct.unpack_from("<3scIII", data, at)
        assert (marker, header_crc) == (b"\xf1RT", zlib.crc32(data[at:at + 12]))
        at += 16 + size
        if at <= len(data):
            assert payload_crc == zlib.crc32(data[at - size:at])
            records.append((kind, at))
    return records


def frame_count(path):
    return sum(kind == b"F" for kind, _ in record_ends(path.read_bytes())) if path.exists() else 0


@pytest.mark.parametrize("output", [["-b"], ["-j"], ["-j", "-H"], ["-x", ","]], ids="".join)
def test_replay_equals_the_live_run(lab, output):
    lab.workload("spin")
    lab.workload("named", b"a\n\x1b[1m\xff,\"")
    live = lab.run(*output, *PROFILE, "-a", "-I", "50ms", "-M", "f=page-faults / 3",
                   "--record", "run.rec", "--", lab.program("spawner"), "-r", 200, 60, 20)
    assert live.status == 0, live.stderr
    replay = lab.run(*output, "--replay", "run.rec", sanitized=True)
    assert replay.status == 0 and "run.rec" not in replay.stderr
    assert b"spin" in live.raw_stdout
    assert replay.raw_stdout == live.raw_stdout


def test_format_1_gives_the_values_that_version_0_1_gave(lab):
    """But for the summary's split among tasks, where 0.1 mixed up a task's names and gaps."""
    def comparable(lines):
        return [line for line in lines if not re.match(r"summary,([^,]*,){6}(task|unattr)", line)]

    released = FIXTURE.with_suffix(".csv").read_text().splitlines()
    lines = lab.run("-x,", "--replay", FIXTURE).stdout.splitlines()
    assert comparable(line.rpartition(",")[0] for line in lines) == comparable(released)


@pytest.mark.parametrize("spelled, plain", [
    ("runq% < 61%", "runq% < 61"), ("59 % > runq_pct", "59 > runq_pct"),
    ("cpu_ns < 1m30s", "cpu_ns < 90G"), ("cpu_ns < 1ms", "cpu_ns < 1M"),
    ("rss_bytes > 1KiB", "rss_bytes > 1024"), ("rss_bytes > 64GiB", "rss_bytes > 68G")])
def test_a_limit_may_have_the_unit_of_what_it_limits(lab, spelled, plain):
    first, second = (lab.run("-j", "--replay", FIXTURE.with_name("format-2.rec"), "--expect", text)
                     for text in (spelled, plain))
    assert first.status == second.status != 2 and "CANNOT" not in first.stderr


def test_fields_replay_and_can_be_judged(lab):
    replay = ["--replay", FIXTURE.with_name("format-2.rec")]
    result = lab.run(*replay, "-j", "-s", "rss", "-M", "kib=rss_bytes / 1024",
                     "--expect", "runq% == 60", "--expect", "waits.lock% < 10")
    assert result.status == 3
    assert "ok: expected runq% == 60" in result.stderr
    assert "FAILED: expected waits.lock% < 10; measured waits.lock% = ~20" in result.stderr
    row = result.report.summary["tasks"][0]
    assert (row["name"], row["throttled_pct"]) == ("billing00001234-reader", 80)
    assert [frame["tasks"][0]["metrics"].get("kib") for frame in result.report.intervals] == [
        8192, 7168]
    assert "--shard" in result.stdout
    for output in ("-j", "-b", "-x,"):
        assert "--shard" not in lab.run(*replay, output, "--no-commands").stdout


def test_no_commands_hides_a_launch_s_arguments(lab):
    live = lab.run("-j", "--no-commands", "--record", "hidden.rec", "--", "true", "secret")
    assert "secret" in lab.run("-j", "--record", "whole.rec", "--", "true", "secret").stdout
    for result in (live, lab.run("-j", "--replay", "hidden.rec"),
                   lab.run("-j", "--replay", "whole.rec", "--no-commands")):
        assert result.status == 0 and "secret" not in result.stdout


def test_replay_needs_neither_privilege_nor_the_binary(lab):
    lab.require_source("task")
    binary = lab.directory / "gone"
    subprocess.run(["cp", lab.program("spin"), binary], check=True)
    live = lab.run("-j", "-g", "--folded", "live.folded", "--record", "run.rec", "--",
                   binary, "-d", 0.3)
    binary.unlink()
    with open(lab.directory / "run.rec", "rb") as recording:
        replay = lab.run("-j", "--folded", "replay.folded", "--replay", "-", stdin=recording,
                         user=NOBODY)
    assert replay.stdout == live.stdout
    assert replay.report.summary["profile"]["symbols"][0]["symbol"] == "hot_a"
    assert (lab.directory / "replay.folded").read_text() == (
        lab.directory / "live.folded").read_text()


def test_the_file_is_private_and_as_documented(lab):
    path = lab.directory / "run.rec"
    lab.measure("-I", "10ms", "-n", 3, "--record", path)
    data = path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600
    assert data[:12] == b"\x89RATETOP\2\0\0\0"
    assert b"".join(kind for kind, _ in record_ends(data)) == b"RFFFE"

    refused = lab.run("-j", "-n", 1, "--record", path, "--", "touch", "started")
    assert refused.status == 1 and "--force" in refused.stderr
    assert path.read_bytes() == data and not (lab.directory / "started").exists()
    lab.measure("-I", "10ms", "-n", 1, "--record", path, "--force")
    assert frame_count(path) == 1


def test_every_frame_survives_kill_9(lab):
    path = lab.directory / "run.rec"
    recorder = lab.start("-j", "-I", "20ms", "--record", path)
    recorder.header()
    seen = [recorder.interval() for _ in range(5)]
    recorder.stop(signal.SIGKILL)
    replay = lab.run("-j", "--replay", path)
    assert replay.report.intervals[:5] == seen
    assert len(replay.report.intervals) == frame_count(path)
    assert f"cut short after {frame_count(path)} whole frames" in replay.stderr


def test_a_cut_or_changed_file_gives_its_whole_frames(lab):
    data = FIXTURE.read_bytes()
    second_end = record_ends(data)[2][1]
    whole = lab.measure("--replay", FIXTURE).intervals
    assert len(whole) == 3
    for interval in whole:
        check_rows_add_up(interval)

    (lab.directory / "cut").write_bytes(data[:second_end + 30])
    cut = lab.run("-j", "--replay", "cut", sanitized=True)
    assert cut.report.intervals == whole[:2] and "cut is cut short" in cut.stderr
    assert cut.status == 1

    (lab.directory / "changed").write_bytes(data[:second_end - 9] + b"oops" + data[second_end - 5:])
    changed = lab.run("-j", "--replay", "changed", sanitized=True)
    assert changed.report.intervals == [whole[0], whole[2]]
    assert "changed is damaged after 1 frame" in changed.stderr
    assert changed.status == 1


@needs_root
def test_a_full_disk_is_reported_and_loses_no_whole_frame(lab):
    (lab.directory / "disk").mkdir()
    small_disk = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=16k none disk && "$@"', "sh"]
    lab.require_prefix(small_disk, "a small file system of its own")
    script = '"$0" -j -I 10ms --record disk/run.rec; status=$?; cp disk/run.rec .; exit $status'
    live = lab.spawn("sh", "-c", script, lab.programs.ratetop(), prefix=small_disk).finish()
    assert live.status == 1 and "No space left on device" in live.stderr
    replay = lab.run("-j", "--replay", "run.rec")
    kept = frame_count(lab.directory / "run.rec")
    assert kept > 0 and f"up to frame {kept}," in live.stderr
    assert replay.report.intervals == live.report.intervals[:kept]
    assert "cut short" in replay.stderr


@pytest.mark.parametrize("content, words", [
    (b"", "is empty"),
    (b"#!/bin/sh\necho hello\n", "is not a ratetop recording"),
    (b"\x89RATETOP\x07\0\0\0", "is a recording of format 7"),
])
def test_other_files_are_refused(lab, content, words):
    (lab.directory / "other").write_bytes(content)
    result = lab.run("-j", "--replay", "other")
    assert (result.status, result.stdout) == (1, "")
    assert f"other {words}" in result.stderr


def test_a_pipe_is_replayed_as_it_is_recorded(lab):
    reading, writing = os.pipe()
    recorder = lab.start("-I", "20ms", "--record", "-", "-j", "-o", "live.json", stdout=writing)
    player = lab.start("-j", "--replay", "-", stdin=reading)
    os.close(reading)
    os.close(writing)
    player.header()
    player.interval(lambda interval: interval["seq"] == 3)
    assert recorder.stop().status == 0
    replay = player.finish()
    assert replay.status == 0 and "stdin" not in replay.stderr
    assert replay.stdout == (lab.directory / "live.json").read_text()


def test_the_recorder_ends_quietly_when_its_reader_leaves(lab):
    reading, writing = os.pipe()
    recorder = lab.start("-I", "20ms", "--record", "-", stdout=writing)
    player = lab.start("-j", "-n", 2, "--replay", "-", stdin=reading)
    os.close(reading)
    os.close(writing)
    assert len(player.finish().report.intervals) == 2
    result = recorder.finish()
    assert result.status == 0 and "pipe" not in result.stderr


def test_a_recording_in_progress_can_be_replayed_but_not_overwritten(lab):
    path = lab.directory / "run.rec"
    lab.start("--summary", "-I", "20ms", "--record", path)
    wait_until(lambda: frame_count(path) >= 2, "two frames")
    replay = lab.run("-j", "--replay", path)
    assert len(replay.report.intervals) >= 2
    assert "cut short" in replay.stderr
    second = lab.run("-j", "-n", 1, "--record", path, "--force")
    assert second.status == 1 and "being recorded" in second.stderr
