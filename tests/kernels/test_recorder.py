"""The recorder's service under systemd, on a disk: hard times, a power cut, and the next boot."""

import json
import subprocess
from datetime import datetime

import pytest

from debian import FILES, KERNELS, boot
from harness import count

pytestmark = [pytest.mark.xdist_group("recorder"),
              pytest.mark.skipif("6.1" not in KERNELS, reason="only 6.1 has a disk")]

# Debian's default refuses perf to all but CAP_SYS_ADMIN.
START = """
echo 3 >/proc/sys/kernel/perf_event_paranoid
while read -r module; do insmod $module; done </modules/order
until_true test -e /dev/vda
mount -t ext4 /dev/vda /var/lib
export SYSTEMD_BUS_TIMEOUT=600 # a busy host can hold the guest up for longer than the default
systemd-sysusers
mkdir /etc/systemd/system/ratetop-recorder.service.d
printf '[Service]\\nStandardError=append:/tmp/service.log\\n' \\
    >/etc/systemd/system/ratetop-recorder.service.d/log.conf
systemctl daemon-reload
replay() { ratetop --replay /var/lib/ratetop -j "$@"; }
has_now() { replay --top 1 --from "$1" >/dev/null 2>&1; }
wait_for_recorder() { until_true has_now "$(date -u -Iseconds)"; }
"""
# A freeze and a lack of memory both write the disk's cache out, so they come first.
FIRST_BOOT = """
systemctl start ratetop-recorder
wait_for_recorder
systemctl show --value -p MainPID ratetop-recorder >/out/pid
fsfreeze --freeze /var/lib
tail /dev/zero || true
until_true grep -q stalled /tmp/service.log
fsfreeze --unfreeze /var/lib
until_true grep -q again /tmp/service.log

echo 0 >/proc/sys/vm/dirty_writeback_centisecs
echo 90 >/proc/sys/vm/dirty_ratio
echo 80 >/proc/sys/vm/dirty_background_ratio
echo 90 >/sys/block/vda/bdi/min_ratio
sleep 12 & longer_than_may_be_lost=$!
date -s "@$(($(date +%s) + 30 * 86400))"
as_nobody 'work 4000 1; spin -d 2'
echo unsynced >/var/lib/witness
stat -c '%a %U %G' /var/lib/ratetop /var/lib/ratetop/*.rec >/out/modes
keep stranger as_nobody ratetop --ago 1h --summary
wait $longer_than_may_be_lost
systemctl show --value -p MainPID ratetop-recorder >>/out/pid
cp /tmp/service.log /out/
keep before /bin/setpriv --reuid=65534 --regid=65534 --groups=$(stat -c %g /var/lib/ratetop) \\
    ratetop --ago 1h -j
date +%s >/out/cut
"""
SECOND_BOOT = """
cat /var/lib/witness >/out/witness || true
keep survived replay
systemctl start ratetop-recorder
until_true eval '[ "$(replay --top 1 2>&1 | grep -c "machine was started")" -gt 0 ]'
systemctl stop ratetop-recorder
systemctl show --value -p Result ratetop-recorder >/out/result
keep both replay
"""


@pytest.fixture(scope="module")
def boots(tmp_path_factory):
    disk = tmp_path_factory.mktemp("recorder") / "disk"
    subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", disk, "64M"], check=True,
                   capture_output=True)
    return [boot("disk", START + script, memory_mib=400, options="rdinit=/systemd", disk=disk,
                 initramfs=FILES / "systemd.initramfs", expected="invoked oom-killer")
            for script in (FIRST_BOOT, SECOND_BOOT)]


def notes_of(report):
    return [note for interval in report.intervals for note in interval["notes"]]


def test_the_service_measures_other_users_and_only_its_group_reads_that(boots):
    first = boots[0]
    report = first.report("before")
    assert report.header["source"] == "bpf"
    assert count(report.task(name="work")) >= 4000
    assert report.task(name="spin")["user"] == "nobody"
    assert report.task(name="spin")["read_bytes"] is not None
    functions = json.dumps(report.summary["profile"])
    assert '"spin"' in functions and "clear_page" in functions
    assert first.files["modes"].splitlines() == ["2750 ratetop ratetop", "640 ratetop ratetop"]
    assert first.status("stranger") == 1 and "join the group ratetop" in first.stderr("stranger")


def test_a_stalled_disk_a_lack_of_memory_and_a_clock_step_lose_nothing(boots):
    first = boots[0]
    report = first.report("before")
    assert len(set(first.files["pid"].split())) == 1
    assert "0 intervals were missed" in first.files["service.log"]
    assert [interval["seq"] for interval in report.intervals] == list(
        range(1, len(report.intervals) + 1))
    assert report.summary["machine"]["oom_kills"] == 1
    assert any("the clock was set forward" in note for note in notes_of(report))
    assert not any("nothing is recorded" in note for note in notes_of(report))


def test_a_power_cut_loses_at_most_ten_seconds(boots):
    first, second = boots
    assert second.files["witness"] == "", "the cut was none"
    survived = second.report("survived").intervals
    last = datetime.fromisoformat(survived[-1]["time"][:19] + "+00:00").timestamp()
    assert int(first.files["cut"]) - last <= 10
    shared = min(len(survived), len(first.report("before").intervals))
    assert survived[:shared] == first.report("before").intervals[:shared]


def test_it_goes_on_after_the_reboot_with_an_earlier_clock(boots):
    second = boots[1]
    survived, both = second.report("survived").intervals, second.report("both").intervals
    assert both[:len(survived)] == survived and len(both) > len(survived)
    assert all(a["seq"] + 1 == b["seq"] and a["start_ns"] < b["start_ns"]
               for a, b in zip(both, both[1:]))
    assert second.files["result"] == "success\n"
