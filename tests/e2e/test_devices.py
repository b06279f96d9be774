"""Disks, interfaces and the machine's troubles, on a loop device and in a network namespace."""

import csv
import io
import json
import mmap
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import NOBODY, ROOT, needs_bpf, needs_root

MIB = 1 << 20
DATAGRAMS, PAYLOAD, HEADERS = 100, 1000, 20 + 8
ETHERNET = 14

# Without IPv6 and ARP, nothing but these datagrams passes the veth.
SET_UP_NETWORK = """
mount -t sysfs sysfs /sys
ip link set lo up
ip link add near type veth peer name far
ip link add bridge type bridge
for link in near far; do ip link set $link arp off addrgenmode none; ip link set $link up; done
ip address add 192.0.2.1/24 dev near
exec "$@"
"""
IN_NAMESPACE = ["unshare", "--net", "--mount", "sh", "-ec", SET_UP_NETWORK, "sh"]

SEND = f"""
import socket
receiver = socket.socket(type=socket.SOCK_DGRAM)
receiver.bind(("127.0.0.1", 0))
sender = socket.socket(type=socket.SOCK_DGRAM)
for _ in range({DATAGRAMS}):
    sender.sendto(bytes({PAYLOAD}), receiver.getsockname())
    sender.sendto(bytes({PAYLOAD}), ("192.0.2.2", 9))
"""

# A backlog of 0 holds one connection. The next one's SYN is dropped, and sent again.
OVERFLOW = """
import socket, time
listener = socket.create_server(("127.0.0.1", 0), backlog=0)
first = socket.create_connection(listener.getsockname())
second = socket.socket()
second.setblocking(False)
second.connect_ex(listener.getsockname())
while not second.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[2]:
    time.sleep(0.01)
"""


def named(rows, name):
    [row] = [row for row in rows if row["name"] == name]
    return row


@pytest.fixture
def loop(lab):
    """The name of a loop device."""
    image = lab.directory / "image"
    image.write_bytes(bytes(16 * MIB))
    made = subprocess.run(["losetup", "--find", "--show", image], capture_output=True, text=True)
    if made.returncode:
        pytest.skip("needs a loop device")
    device = Path(made.stdout.strip())
    yield device.name
    subprocess.run(["losetup", "--detach", device], check=True)


def write_to(loop, count):
    return ["dd", "if=/dev/zero", f"of=/dev/{loop}", "bs=64k", f"count={count}", "oflag=direct",
            "status=none"]


def iostat(loop):
    text = subprocess.run(["iostat", "-dk", "-o", "JSON", loop], capture_output=True, check=True)
    return json.loads(text.stdout)["sysstat"]["hosts"][0]["statistics"][0]["disk"][0]


@needs_root
def test_a_disk_has_the_bytes_that_were_written_in_every_output(lab, loop):
    before = iostat(loop)
    ratetop = lab.start("-j", "-d", "0.1", "--record", "run.rec", "--prometheus", "run.prom",
                        "--expect", f"disks.{loop}.write_bytes == 8MiB", user=NOBODY)
    ratetop.header()
    ratetop.interval()
    subprocess.run(write_to(loop, 128), check=True)
    ratetop.interval(lambda interval: named(interval["disks"], loop)["writes"])
    ratetop.interval(lambda interval: not named(interval["disks"], loop)["writes"])
    result = ratetop.stop()
    assert result.status == 0, result.stderr
    disk = named(result.report.summary["disks"], loop)
    assert (disk["write_bytes"], disk["writes"], disk["stacked"]) == (8 * MIB, 128, 1)
    assert disk["write_bytes"] == 1024 * (iostat(loop)["kB_wrtn"] - before["kB_wrtn"])
    assert disk["write_latency_ns"] == pytest.approx(disk["write_wait_ns"] / 128)
    assert 0 <= disk["busy_pct"] <= 100

    metrics = (lab.directory / "run.prom").read_text()
    assert f'ratetop_disk_write_bytes_total{{name="{loop}"}} {8 * MIB}\n' in metrics
    series = [line.rpartition(" ")[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    assert lab.measure("--replay", "run.rec").summary["disks"] == result.report.summary["disks"]
    records = csv.DictReader(io.StringIO(lab.run("--replay", "run.rec", "-x,", "--summary").stdout))
    record = named(records, loop)
    assert (record["row"], record["disks.write_bytes"]) == ("disk", str(8 * MIB))
    assert len(records.fieldnames) == len(set(records.fieldnames))
    text = lab.run("--replay", "run.rec", "-b", "--summary").stdout
    assert re.search(rf"DISK +READ/s +WRITE/s[\s\S]*\n +{loop} ", text)


@needs_root
@pytest.mark.parametrize("user", [ROOT, NOBODY])
def test_interfaces_have_the_bytes_that_were_sent(lab, user):
    lab.require_prefix(IN_NAMESPACE, "a network namespace with veth and bridge")
    sent = DATAGRAMS * (PAYLOAD + HEADERS + ETHERNET)
    report = lab.measure("--expect", f"interfaces.sent_bytes == {sent}",
                         "--", sys.executable, "-Ic", SEND, prefix=IN_NAMESPACE, user=user)
    lo, near, far, bridge = (named(report.summary["interfaces"], name)
                             for name in ("lo", "near", "far", "bridge"))
    assert lo["sent_bytes"] == lo["received_bytes"] == DATAGRAMS * (PAYLOAD + HEADERS)
    assert near["sent_bytes"] == far["received_bytes"] == sent
    assert (near["sent_packets"], near["received_packets"], near["errors"]) == (DATAGRAMS, 0, 0)
    assert (lo["stacked"], bridge["stacked"], near["stacked"]) == (1, 1, 0)


@needs_root
def test_the_machine_counts_overflows_and_retransmits(lab):
    lab.require_prefix(IN_NAMESPACE, "a network namespace with veth and bridge")
    report = lab.measure("--expect", "listen_overflows >= 2", "--", sys.executable, "-Ic", OVERFLOW,
                         prefix=IN_NAMESPACE, user=NOBODY)
    machine = report.summary["machine"]
    assert machine["listen_overflows"] == 1 + machine["tcp_retransmits"] >= 2


@needs_root
def test_swapping_and_kills_are_the_growth_of_the_kernels_counts(lab):
    counts = "nr_free_pages 1\npswpin {}\npswpout {}\noom_kill {}\n"
    (lab.directory / "vmstat").write_text(counts.format(10, 20, 30))
    (lab.directory / "later").write_text(counts.format(11, 22, 33))
    prefix = ["unshare", "--mount", "sh", "-ec", 'mount --bind vmstat /proc/vmstat; "$@"', "sh"]
    lab.require_prefix(prefix, "a mount namespace")
    machine = lab.measure("--", "cp", "later", "vmstat", prefix=prefix).summary["machine"]
    assert machine["swap_in_bytes"] == mmap.PAGESIZE
    assert machine["swap_out_bytes"] == 2 * mmap.PAGESIZE
    assert machine["oom_kills"] == 3


def keep_writing(lab, loop):
    script = f"""
import mmap, os, time
device, block = os.open("/dev/{loop}", os.O_WRONLY | os.O_DIRECT), mmap.mmap(-1, {MIB})
while os.pwrite(device, block, 0):
    time.sleep(0.02)
"""
    return lab.spawn(sys.executable, "-Ic", script)


def open_tasks_of(terminal, device):
    terminal.keys("D")
    screen = terminal.wait_for(rf"^.{device} ")
    lines = screen.splitlines()
    first, wanted = (next(i for i, line in enumerate(lines) if re.match(pattern, line))
                     for pattern in (".INTERFACE ", f".{device} "))
    headings = sum(bool(re.match(".(INTERFACE|DISK) ", line)) for line in lines[first:wanted])
    terminal.keys(*["Down"] * (wanted - first - headings), "Enter")


@needs_bpf
def test_one_key_leads_from_a_disk_to_its_writer(lab, loop):
    writer = keep_writing(lab, loop)
    terminal = lab.screen("-d", "0.2", size=(140, 40))
    terminal.wait_for(r"net .* disk [\s\S]*DISKWR/s")
    open_tasks_of(terminal, loop)
    terminal.wait_for(rf"tasks: {loop} .*\n.*WRITE/s.*\n\D*{writer.pid} .* [\d.]+M")
    terminal.keys("Escape")
    terminal.wait_for("DISK +READ/s")


@needs_root
def test_without_bpf_the_tasks_of_all_disks_stand_in(lab, loop):
    terminal = lab.screen("-d", "0.2", size=(100, 40), user=NOBODY)
    terminal.wait_for("CPU%")
    open_tasks_of(terminal, loop)
    terminal.wait_for("bytes on all disks together. Telling them apart needs BPF")


def test_a_misspelled_number_of_a_disk_gets_the_right_names(lab):
    result = lab.run("-b", "--expect", "disks.sda.await < 5")
    assert result.status == 2
    assert re.search("no number 'disks.sda.await'; disks have: .*latency_ns", result.stderr)
