"""--io: bytes, calls and time by file, pipe, peer and disk, against known amounts."""

import os
import re
from pathlib import Path

import pytest

from harness import needs_bpf, needs_root
from harness.io import check_many_files, check_moved, io_of

pytestmark = needs_bpf
IO = ("--io", "--no-profile", "-I", 50)
MIB = 1 << 20


def moved(lab):
    return (lab.directory / "moved").read_text()


def test_every_kind_of_call_counts_to_the_byte_in_every_output(lab):
    report = lab.measure(*IO, "--record", "run.rec", "--", lab.program("mover"), "known")
    check_moved(report, moved(lab))
    total = report.summary["total"]
    plain = io_of(total)["file", str(lab.directory / "plain")]
    assert plain["calls"] == 8 and plain["ns"] > 0
    assert total["net_sent_bytes"] == sum(
        entry["write_bytes"] for entry in total["io"] if entry["kind"] in ("tcp", "udp"))

    check_moved(lab.measure("--replay", "run.rec"), moved(lab))
    text = lab.run("-b", "--summary", "--replay", "run.rec", "--sort", "io.write_bytes").stdout
    assert re.search(r"1,440 +1,300 +8 .* file +/\S+/plain\n", text), text
    assert "after " in text and "\033" not in text
    written = sum(entry["write_bytes"] for entry in total["io"])
    assert lab.run("-b", "--replay", "run.rec",
                   "--expect", f"io.write_bytes == {written}").status == 0
    lab.run("-b", "--replay", "run.rec", "--prometheus", "metrics")
    metrics = (lab.directory / "metrics").read_text()
    assert '\nratetop_io_write_bytes_total{kind="tcp"} 828\n' in metrics
    assert "plain" not in metrics


def test_io_uring_counts_too(lab):
    if lab.spawn(lab.program("mover"), "uring").finish().status != 0:
        pytest.skip("needs io_uring with multishot receives")
    check_moved(lab.measure(*IO, "--", lab.program("mover"), "uring"), moved(lab))


def test_a_flood_of_files_keeps_the_totals_and_the_busiest(lab):
    check_many_files(lab.measure(*IO, "--", lab.program("mover"), "files", 10000), 10000)


def test_connections_add_up_under_their_port_when_the_whole_machine_is_watched(lab):
    process = lab.start("-j", *IO)
    process.interval()
    assert lab.spawn(lab.program("mover"), "clients", 1000).finish().status == 0
    for _ in range(2):
        process.interval(lambda interval: "mover" not in {row["name"] for row in interval["tasks"]})
    check_moved(process.stop().report, moved(lab))


def test_a_blocked_call_has_all_of_its_time(lab):
    report = lab.measure(*IO, "--", "sh", "-c", "(sleep 0.5; echo) | cat >/dev/null")
    cat = report.task(name="cat")
    [pipe] = [entry for entry in cat["io"] if entry["kind"] == "pipe"]
    assert pipe["read_bytes"] == 1
    assert 0.25e9 < pipe["ns"] < report.summary["elapsed_ns"]


@needs_root
def test_a_path_is_that_of_its_own_mount_namespace(lab):
    lab.require_prefix(["unshare", "-m"], "mount namespaces")
    (lab.directory / "outside").mkdir()
    report = lab.measure(*IO, "--", "unshare", "-m", "sh", "-c",
                         "mount --bind outside /mnt && echo text >/mnt/log")
    assert io_of(report.summary["total"])["file", "/mnt/log"]["write_bytes"] == 5


def test_storage_bytes_go_to_the_disk_and_to_the_task_that_dirtied_them(lab):
    device = os.stat(lab.directory).st_dev
    folder = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    if not folder.exists():
        pytest.skip("needs a temporary folder on a block device")
    disk = (folder.parent if (folder / "partition").exists() else folder).name
    report = lab.measure(*IO, "--", "sh", "-c", """
        head -c 3M /dev/zero >buffered
        sync buffered
        dd if=buffered of=direct bs=1M count=2 iflag=direct oflag=direct status=none""")
    for name, read_mib, written_mib in (("head", 0, 3), ("sync", 0, 0), ("dd", 2, 2)):
        row = report.task(name=name)
        by_disk = {entry["name"]: entry for entry in row["io_by_disk"]}
        own = by_disk.get(disk, {"read_bytes": 0, "write_bytes": 0})
        assert own["write_bytes"] == row["write_bytes"] + row["cancelled_write_bytes"]
        assert own["write_bytes"] // MIB == written_mib
        assert read_mib * MIB <= own["read_bytes"] <= row["read_bytes"]


def test_one_key_shows_what_the_selected_row_reads(lab):
    terminal = lab.screen("-p", lab.workload("mover", "endless").pid, "-I", 100, "--no-profile",
                          size=(100, 30))
    terminal.wait_for("mover")
    terminal.keys("A")
    terminal.wait_for(r"READ/s +WRITE/s[\s\S]*file +/dev/zero")
