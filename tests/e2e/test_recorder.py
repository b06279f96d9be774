"""Recording into a folder, and replaying by time, with the real program."""

import json
import os
import signal
import stat
import subprocess
import time
from datetime import datetime

import pytest

from harness import NOBODY, count, needs_root, perf_allowed, wait_until

FAST = ["-I", "10ms"]
PROC = [*FAST, "--source", "proc"]


def intervals_of(result):
    return [line for line in map(json.loads, result.stdout.split("\n")[:-1])
            if line["type"] == "interval"]


def replay(lab, *options, folder="store", **how):
    """Without findings, which depend on the intervals that were played before."""
    intervals = lab.measure("--replay", folder, *options, **how).intervals
    return [{**interval, "findings": None} for interval in intervals]


def numbers(intervals):
    return [interval["seq"] for interval in intervals]


def wait_for_seq(lab, seq, folder="store", **how):
    def reached():
        intervals = intervals_of(lab.run("-j", "--top", 1, "--replay", folder, **how))
        return intervals and intervals[-1]["seq"] >= seq
    wait_until(reached, f"interval {seq} in the folder")


def test_a_folder_replays_as_the_live_run_and_by_time(lab):
    live = lab.run("-j", *FAST, "--record", "store/", "--", lab.program("work"), 3000, 30)
    assert live.status == 0, live.stderr
    assert lab.run("-j", "--replay", "store", sanitized=True).raw_stdout == live.raw_stdout
    if perf_allowed():
        assert live.report.summary["profile"]["value"] == 19
    files = list((lab.directory / "store").iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}

    more = lab.measure(*PROC, "-n", 12, "-e", "minor-faults", "--record", "store").intervals
    both = replay(lab)
    assert numbers(both) == list(range(1, len(live.report.intervals) + 13))
    assert "the recorder was started again" in both[-12]["notes"][-1]
    assert "minor-faults" in lab.run("-x,", "--replay", "store").stdout.split("\n")[0]

    span = ["--from", more[3]["time"], "--to", more[8]["time"]]
    cut = lab.measure("--replay", "store", *span, "--record", "cut.rec")
    assert both[-9:-3] == replay(lab, folder="cut.rec")
    assert count(cut.summary["total"], "minor-faults") == sum(
        count(interval["total"], "minor-faults") for interval in more[3:9])
    cutter = lab.screen("--replay", "store", *span, "--record", "again.rec")
    assert cutter.wait_for_exit() == 0 and replay(lab, folder="again.rec") == both[-9:-3]
    inner = ["--from", more[5]["time"], "--to", more[6]["time"][11:-1]]
    assert replay(lab, *inner, folder="cut.rec") == both[-7:-5]
    with open(lab.directory / "cut.rec", "rb") as file:
        pipe = lab.spawn("cat", stdin=file).popen.stdout
        assert replay(lab, *inner, folder="-", stdin=pipe) == both[-7:-5]
    assert replay(lab, "--ago", "1h") == both

    later = ["--summary", "--replay", "store", "--from", more[9]["time"]]
    compared = lab.run(*later, "--baseline-from", span[1], "--baseline-to", span[3]).stdout
    assert compared == lab.run(*later, "--baseline", "cut.rec").stdout != lab.run(*later).stdout
    for name in ("store", "cut.rec"):
        empty = lab.run("--summary", "--replay", name, "--from", "2200-01-01")
        assert empty.status == 1 and "holds nothing from 2200-01-01" in empty.stderr


@pytest.mark.parametrize("options, words", [
    (["--keep", "1G"], "it limits a folder"),
    (["--record", "store/", "--keep", "10"], "too little"),
    (["--record", "store/", "--keep", "long"], "neither a size"),
    (["--record", "store/", "--keep", "500m"], "write 500M or 500min"),
    (["--from", "03:12"], "add --replay"),
    (["--replay", ".", "--from", "3h"], "is not a time"),
    (["--replay", ".", "--from", "1m ago", "--to", "2m ago"], "ends before it starts"),
    (["--replay", ".", "--from", "03:20", "--to", "03:12"], "ends before it starts"),
    (["--ago", "1h", "--waits"], "a replay shows what was recorded"),
    (["--baseline-to", "now"], "add --baseline or --replay"),
])
def test_mistakes_are_explained(lab, options, words):
    result = lab.run(*options)
    assert result.status == 2 and words in result.stderr
    assert not (lab.directory / "store").exists()


def test_a_kill_loses_at_most_the_last_interval_and_frees_the_folder(lab):
    recorder = lab.start("-j", "-I", "100ms", "--record", "store/")
    recorder.interval()
    second = lab.run("--record", "store", "--force")
    assert second.status == 1 and "already recording" in second.stderr
    recorder.interval(lambda interval: interval["seq"] >= 4)
    written = numbers(intervals_of(recorder.stop(signal.SIGKILL)))
    kept = numbers(replay(lab))
    assert kept[:len(written) - 1] == written[:-1]

    again = lab.run(*PROC, "-n", 2, "--record", "store")
    assert (again.status, again.stdout) == (0, "")
    assert numbers(replay(lab)) == list(range(1, len(kept) + 3))


def test_it_replays_while_it_is_written_and_pruned(lab):
    store = lab.directory / "store"
    recorder = lab.start(*PROC, "--record", "store/", "--keep", "64K", "--keep", "1h")
    wait_for_seq(lab, 1)
    screen = lab.screen("--replay", "store", "--ago", "1h", size=(100, 30))

    def is_pruned():
        recorder.signal(signal.SIGSTOP)
        used = subprocess.run(["du", "-sB1", store], capture_output=True).stdout.split()[0]
        recorder.signal(signal.SIGCONT)
        assert int(used) <= 64 << 10
        return numbers(replay(lab, "--top", 1))[0] > 40
    wait_until(is_pruned, "the oldest to go")
    screen.wait_for("CPU%")
    screen.keys("L")
    later = datetime.fromtimestamp(time.time() + 1).isoformat(" ", "seconds")
    screen.wait_for(lambda text: text.partition("REPLAY  ")[2][:len(later)] >= later)
    assert recorder.stop().status == 0


def test_a_recorder_that_is_held_up_says_so_and_loses_no_counts(lab):
    faulter = lab.workload("faulter", 1000)
    recorder = lab.start("-j", "-I", "50ms", "-p", faulter.pid, "--record", "store/")
    recorder.interval()
    lab.spawn("sh", "-c", "kill -STOP $0; sleep 2.1; kill -CONT $0", recorder.pid).finish()
    long = recorder.interval(lambda interval: interval["elapsed_ns"] > 2e9)
    recorder.stop()
    replayed = replay(lab)[long["seq"] - 1]
    assert replayed["total"] == long["total"] and "was held up" in replayed["notes"][-1]


@needs_root
def test_root_leaves_what_others_put_in_an_open_folder(lab):
    victim = lab.directory / "victim"
    victim.write_text("precious")
    store = lab.directory / "store"
    store.mkdir()
    store.chmod(0o777)
    names = [f"000000000{number}-20260101T000000Z" for number in (1, 2, 3)]
    plant = (f"ln -s ../victim {names[0]}.rec; ln -s ../victim {names[0]}.idx; "
             f"mkfifo {names[1]}.rec; : >9999999999-20260101T000000Z.rec; ln -s store ../link")
    assert lab.spawn("sh", "-ec", f"cd store; {plant}", user=NOBODY).finish().status == 0
    os.link(victim, store / f"{names[2]}.idx")
    planted = set(store.iterdir())

    result = lab.run(*PROC, "-n", 10, "--record", "store", "--keep", "20ms")
    assert result.status == 0 and "other users can write to store" in result.stderr
    assert victim.read_text() == "precious" and planted < set(store.iterdir())
    assert numbers(replay(lab))[-1] == 10
    lab.spawn("mkdir", "-m", 2750, "theirs", user=NOBODY).finish()
    assert lab.run(*PROC, "-n", 1, "--record", "theirs").status == 0
    assert {path.stat().st_mode & 0o777 for path in lab.directory.glob("theirs/*")} == {0o600}
    refused = lab.run(*PROC, "-n", 1, "--record", "link")
    assert refused.status == 1 and "belongs to another user" in refused.stderr


@needs_root
def test_an_ordinary_user_records_and_others_cannot_read_it(lab):
    assert lab.run(*FAST, "-n", 3, "--record", "mine/", user=NOBODY).status == 0
    assert numbers(replay(lab, folder="mine", user=NOBODY)) == [1, 2, 3]
    (lab.directory / "store").mkdir()
    assert lab.run(*PROC, "-n", 1, "--record", "store").status == 0
    for options in (["--replay", "store"], ["--record", "store"]):
        refused = lab.run(*options, user=NOBODY)
        assert refused.status == 1 and "Permission denied" in refused.stderr


@needs_root
def test_a_full_disk_costs_the_oldest_and_then_waits(lab):
    lab.require_prefix(["unshare", "-m"], "a mount namespace")
    (lab.directory / "disk").mkdir()
    holder = lab.spawn("unshare", "-m", "sh", "-c",
                       "mount -t tmpfs -o size=96k,mode=755 none disk && echo ready && sleep 600")
    assert holder.line() == "ready"
    inside = {"prefix": ["nsenter", "-m", "-t", holder.pid, f"--wdns={lab.directory}"]}
    recorder = lab.start(*PROC, "--record", "disk/store/", **inside)
    wait_for_seq(lab, 1, "disk/store", **inside)
    wait_until(lambda: numbers(replay(lab, "--top", 1, folder="disk/store", **inside))[0] > 1,
               "the oldest to give way")

    filler = lab.spawn("sh", "-c", "while :; do cat /dev/zero >>disk/fill; sleep 0.01; done 2>&-",
                       **inside)
    wait_until(lambda: "No space left on device" in recorder.stderr, "the complaint")
    filler.close()
    before = numbers(replay(lab, "--top", 1, folder="disk/store", **inside))
    assert lab.spawn("rm", "disk/fill", **inside).finish().status == 0
    wait_until(lambda: "again; 0 intervals were missed" in recorder.stderr, "the recovery")
    assert recorder.stop().status == 0
    after = numbers(replay(lab, "--top", 1, folder="disk/store", **inside))
    assert after[-1] > before[-1] and after == list(range(after[0], after[-1] + 1))
