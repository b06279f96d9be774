"""Who waits for whom, from wake-ups, against workloads whose waits are known."""

import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness import needs_bpf, wait_until
from harness.couples import (RETRYING_WAYS, WAYS, check_no_bystander, check_retries, check_way,
                             total_ns, what_of)
from test_waits import ON_LAST_CPU, require_disk

pytestmark = needs_bpf
WAITS = ("--waits", "--no-profile")
# Asks a server in another namespace: through a veth, and through a tunnel that hides the server.
THROUGH_NAMESPACES = """
import ctypes, fcntl, os, select, socket, struct, sys, time
libc = ctypes.CDLL(None)

def tunnel(here, there):
    fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, 0x400454ca, struct.pack("16sH", b"tunnel", 0x1001))
    os.system(f"ip address add {here} peer {there} dev tunnel; ip link set tunnel up")
    return fd

def fork_as(name):
    if os.fork():
        return False
    libc.prctl(1, 9)
    libc.prctl(15, name)
    return True

near, home = tunnel("192.0.2.1", "192.0.2.2"), os.open("/proc/self/ns/net", os.O_RDONLY)
libc.unshare(0x40000000)
far, listener = tunnel("192.0.2.2", "192.0.2.1"), socket.create_server(("", 80))
os.system(f"ip link add eth0 type veth peer name door netns {os.getppid()}; "
          "ip address add 10.9.0.2/24 dev eth0; ip link set eth0 up")
libc.setns(home, 0)
os.system("ip address add 10.9.0.1/24 dev door; ip link set door up")
if fork_as(b"relay"):
    while ready := select.select([near, far], [], [])[0][0]:
        os.write(near + far - ready, os.read(ready, 2000))
if fork_as(b"server"):
    while connection := listener.accept()[0]:
        while connection.recv(1):
            time.sleep(0.01)
            connection.send(b"x")
for name, address in (b"local", "10.9.0.2"), (b"remote", "192.0.2.2"):
    if fork_as(name):
        connection = socket.create_connection((address, 80))
        for _ in range(20):
            connection.send(b"x")
            connection.recv(1)
        os._exit(0)
    os.wait()
"""


def start_couples(lab, ms, ways, **how):
    """Returns the process, and what it has printed."""
    process = lab.spawn(lab.program("couples"), ms, *ways, env={"WORKLOAD_SAYS_READY": 1}, **how)
    return process, [process.line() for _ in range(1 + sum("tcp" in way for way in ways))]


def pid_below(pid, name):
    """Of the descendant with that name, or None."""
    for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
        if Path(f"/proc/{child}/comm").read_text().strip() == name:
            return child
        if found := pid_below(child, name):
            return found
    return None


def await_pid(process, name):
    wait_until(lambda: pid_below(process.pid, name), name)
    return pid_below(process.pid, name)


def test_waits_go_to_the_other_end_and_never_to_a_spinner_on_their_cpu(lab):
    lab.workload("spin", prefix=[*ON_LAST_CPU, "nice", "-n", 19])
    couples, printed = start_couples(lab, 20, WAYS, prefix=ON_LAST_CPU)
    summary = lab.measure(*WAITS, "-H", "-p", couples.pid, "-I", "300ms", "-n", 4).summary
    for way in WAYS:
        check_way(summary, way, what_of(way, lab.directory.resolve(), printed))
    check_no_bystander(summary, "spin")


def test_a_wait_for_a_disk_names_it_and_not_the_spinner_that_took_its_interrupt(lab):
    require_disk(lab)
    for cpu in os.sched_getaffinity(0):
        lab.workload("spin", prefix=["taskset", "-c", cpu, "nice", "-n", 19])
    couples, _ = start_couples(lab, 0, ["disk"])
    report = lab.measure(*WAITS, "-p", await_pid(couples, "w-disk"), "-I", "200ms", "-n", 2)
    row = report.task(name="w-disk")
    disks = [edge for edge in row["waits_for"]
             if edge["via"] == "disk" and edge["what"] in os.listdir("/sys/block")]
    assert total_ns(disks, "blocked_ns") > 0.95 * row["waits"]["disk"] > 0
    assert {edge["pid"] for edge in disks} == {None}
    assert "spin" not in {edge["name"] for edge in row["waits_for"]}


def test_a_sleep_that_spans_intervals_goes_to_its_waker_in_their_sum(lab):
    couples, _ = start_couples(lab, 200, ["cond"])
    process = lab.start("-j", *WAITS, "-H", "-p", await_pid(couples, "w-cond"), "-I", "30ms")

    def row_of(interval):
        return next(row for row in interval["tasks"] if row["name"] == "w-cond")

    for _ in range(4):
        process.interval(lambda interval: total_ns(row_of(interval)["waits_for"], "count"))
    report = process.stop().report
    tail_ns = 0
    for interval in report.intervals:
        edges = row_of(interval)["waits_for"]
        assert total_ns(edges) <= interval["elapsed_ns"]
        unknown_ns = total_ns(edge for edge in edges if edge["via"] == "unknown")
        tail_ns = unknown_ns + (0 if total_ns(edges, "count") else tail_ns)
    edges = row_of(report.summary)["waits_for"]
    assert total_ns(edges) == approx(total_ns(row_of(report.summary)["asleep_in"]), rel=0.001)
    assert (edges[0]["name"], edges[0]["via"]) == ("k-cond", "futex")
    assert edges[0]["ns"] > 0.95 * (total_ns(edges) - tail_ns)
    assert row_of(report.summary)["waits_for_earlier"] == []


# The client hears one message, and asks for the next only on SIGUSR1. The server never answers.
LISTENER = """
import os, signal, socket, sys, time
listener = socket.create_server("feed", family=socket.AF_UNIX)
if os.fork() == 0:
    client = socket.socket(socket.AF_UNIX)
    client.connect("feed")
    signal.signal(signal.SIGUSR1, lambda *_: client.send(b"?"))
    os.write(1, b"%d\\n" % os.getpid())
    while client.recv(1):
        print("heard", flush=True)
    sys.exit()
connection = listener.accept()[0]
signal.signal(signal.SIGUSR1, lambda *_: connection.send(b"!"))
signal.signal(signal.SIGUSR2, lambda *_: print(connection.recv(1).decode(), flush=True))
os.write(1, b"accepted\\n")
time.sleep(600)
"""


def test_a_client_that_listens_to_a_busy_server_is_not_blocked_until_it_asks(lab):
    server = lab.spawn(sys.executable, "-c", LISTENER)
    client = int(min(server.line(), server.line()))
    process = lab.start("-j", *WAITS, "-p", client, "-I", "100ms")

    def open_sleeps(interval):
        return [edge for row in interval["tasks"] for edge in row["waits_for"]
                if edge["pid"] == server.pid and not edge["count"]]

    process.interval(open_sleeps)
    os.kill(server.pid, signal.SIGUSR1)
    assert server.line() == "heard"
    process.interval(lambda interval: total_ns(interval["total"]["waits_for"], "count"))
    assert total_ns(open_sleeps(process.interval(open_sleeps)), "blocked_ns") == 0

    os.kill(client, signal.SIGUSR1)
    os.kill(server.pid, signal.SIGUSR2)
    assert server.line() == "?"
    process.interval(lambda interval: total_ns(interval["total"]["waits_for"], "count"))
    process.interval(lambda interval: total_ns(open_sleeps(interval), "blocked_ns"))


def test_timeouts_that_only_retry_go_to_the_task_that_ends_the_wait(lab):
    couples, _ = start_couples(lab, 25, [*RETRYING_WAYS, "pausecond"])
    check_retries(lab.measure(*WAITS, "-H", "-p", couples.pid, "-I", "20ms", "-n", 50).summary)


def test_a_chain_leaves_the_target_in_every_output_and_in_a_replay(lab):
    couples, _ = start_couples(lab, 10, ["tcp"])
    waiter, keeper = await_pid(couples, "w-tcp"), await_pid(couples, "k-tcp")
    report = lab.measure(*WAITS, "--no-children", "-p", waiter, "-I", "200ms", "-n", 2, "--record",
                         "run.rec", "--prometheus", "run.prom")
    for frame in (*report.intervals, report.summary):
        row, = frame["tasks"]
        assert row["waits_for"][0]["pid"] == keeper
        assert frame["total"]["waits"]["timer"] == 0
        outside, = (row for row in frame["outside"] if row["pid"] == keeper)
        assert (outside["process"], outside["ppid"]) == ("k-tcp", waiter)
        assert outside["waits_for"][0]["via"] == "timer" and outside["waits"]["running"] > 0
        assert sum(ns or 0 for ns in outside["waits"].values()) == approx(frame["elapsed_ns"],
                                                                          rel=0.02)
    replayed = lab.measure("--replay", "run.rec").summary
    assert (replayed["outside"], replayed["tasks"][0]["waits_for"]) == (
        report.summary["outside"], report.summary["tasks"][0]["waits_for"])
    lines = list(csv.DictReader(lab.run("--replay", "run.rec", "--csv", ",").stdout.splitlines()))
    edges = {(line["row"], line["pid"]): line["waits_for"] for line in lines}
    assert json.loads(edges["task", str(waiter)])[0]["pid"] == keeper
    assert json.loads(edges["outside", str(keeper)])[0]["via"] == "timer"
    metrics = (lab.directory / "run.prom").read_text()
    assert 'ratetop_waits_for_blocked_seconds_total{via="socket"}' in metrics


def test_a_stream_of_brief_rivals_leads_to_their_parent(lab):
    victim = lab.workload("spin", prefix=ON_LAST_CPU)
    parent = lab.workload("spawner", 1 << 30, 100, prefix=ON_LAST_CPU)
    summary = lab.measure(*WAITS, "-p", victim.pid, "-I", "300ms", "-n", 1).summary
    rivals = {entry["name"]: entry for entry in summary["tasks"][0]["queued_behind"]}
    assert rivals["spawned"]["pid"] is None and len(rivals["spawned"]["tasks"]) > 1
    assert {row["ppid"] for row in summary["outside"] if row["name"] == "spawned"} == {parent.pid}
    assert [row["name"] for row in summary["outside"] if row["pid"] == parent.pid] == ["spawner"]


def test_a_peer_behind_a_veth_is_a_task_and_a_remote_one_an_address(lab):
    devices = "ip link add type veth && ip tuntap add mode tun"
    lab.require_prefix(["unshare", "--net", "sh", "-c", devices], "a veth and a tun in a namespace")
    report = lab.measure(*WAITS, "--", "/usr/bin/python3", "-c", THROUGH_NAMESPACES,
                         prefix=["unshare", "--net"])
    for name, end in (("local", ("server", "socket", "TCP port 80")),
                      ("remote", (None, "network", "192.0.2.2:80"))):
        edges = report.task(name=name)["waits_for"]
        assert (edges[0]["name"], edges[0]["via"], edges[0]["what"]) == end
        assert edges[0]["blocked_ns"] > 0.9 * edges[0]["ns"] > 0.8 * 200e6


# A reply stays in the queue of a shaped veth, until a bystander's datagram pushes it out.
PUSHED_BY_A_BYSTANDER = """
import ctypes, os, socket
libc = ctypes.CDLL(None)
home = os.open("/proc/self/ns/net", os.O_RDONLY)

def shape(rate):
    os.system(f"tc qdisc replace dev eth0 root tbf rate {rate} burst 200 limit 1m")

libc.unshare(0x40000000)
listener, datagrams = socket.create_server(("", 80)), socket.socket(type=socket.SOCK_DGRAM)
os.system(f"ip link add eth0 type veth peer name door netns {os.getppid()}; "
          "ip address add 10.9.0.2/24 dev eth0; ip link set eth0 up")
if not os.fork():
    connection = listener.accept()[0]
    connection.recv(1)
    shape("80bit")
    datagrams.sendto(bytes(150), ("10.9.0.1", 9))
    connection.send(b"x")
    shape("1gbit")
    if not os.fork():
        libc.prctl(15, b"bystander")
        datagrams.sendto(b"x", ("10.9.0.1", 9))
    connection.recv(1)
    os._exit(0)
libc.setns(home, 0)
os.system("ip address add 10.9.0.1/24 dev door; ip link set door up")
libc.prctl(15, b"client")
connection = socket.create_connection(("10.9.0.2", 80))
connection.send(b"x")
connection.recv(1)
"""


def test_a_task_that_only_runs_an_interfaces_queue_is_not_blamed(lab):
    devices = "ip link add type veth && tc q add dev veth0 root tbf rate 1mbit burst 2k limit 9k"
    lab.require_prefix(["unshare", "--net", "sh", "-c", devices], "a veth with a token bucket")
    report = lab.measure(*WAITS, "--", "/usr/bin/python3", "-c", PUSHED_BY_A_BYSTANDER,
                         prefix=["unshare", "--net"])
    edges = report.task(name="client")["waits_for"]
    assert edges and "bystander" not in {edge["name"] for edge in edges}


@pytest.fixture
def memory_limit():
    """The list of processes of a cgroup that may hold 16 MiB."""
    mounts = Path("/proc/mounts").read_text().splitlines()
    for _, place, kind, options, *_ in map(str.split, mounts):
        root = Path(place)
        if kind == "cgroup" and "memory" in options.split(","):
            limit = "memory.limit_in_bytes"
        elif kind == "cgroup2" and "memory" in (root / "cgroup.subtree_control").read_text():
            limit = "memory.max"
        else:
            continue
        if os.access(root, os.W_OK):
            break
    else:
        pytest.skip("needs a writable tree with the memory controller")
    path = root / f"ratetop-edges-{os.getpid()}"
    path.mkdir()
    (path / limit).write_text("16M")
    yield path / "cgroup.procs"
    wait_until(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
    path.rmdir()


def test_a_mapped_file_larger_than_its_cgroup_waits_for_memory(memory_limit, lab):
    require_disk(lab)
    script = f"""
import mmap, os
open("{memory_limit}", "w").write("0")
fd = os.open("large", os.O_CREAT | os.O_RDWR | os.O_DSYNC)
for _ in range(32):
    os.write(fd, bytes(1 << 20))
pages = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
print("ready", flush=True)
while True:
    pages[::4096]
"""
    reader = lab.spawn("/usr/bin/python3", "-c", script)
    assert reader.line() == "ready"
    interval = lab.measure(*WAITS, "-p", reader.pid, "-I", "300ms", "-n", 2).intervals[-1]
    row, = interval["tasks"]
    assert row["waits"]["memory"] > row["waits"]["disk"], row["waits"]
    assert row["waits"]["running"] < row["cpu_ns"]
    assert sum(ns or 0 for ns in row["waits"].values()) == approx(interval["elapsed_ns"], rel=0.02)


# Keeps waiting for a child, at a lock and at a socket in the first folder. After a line of input
# it goes on in the second: the lock's folder is renamed, and the socket is made anew.
MOVES_ITS_FILES = """
import fcntl, os, select, socket, sys, time
os.mkdir("first")
def wait_in(folder):
    with socket.socket(socket.AF_UNIX) as listener, open(f"{folder}/lock", "w") as held:
        listener.bind(f"{folder[:5]}.server.socket")
        listener.listen()
        fcntl.flock(held, fcntl.LOCK_EX)
        if not os.fork():
            time.sleep(0.01)
            socket.socket(socket.AF_UNIX).connect(listener.getsockname())
            time.sleep(0.01)
            os._exit(0)
        listener.accept()[0].close()
        os.unlink(listener.getsockname())
    with open(f"{folder}/lock") as wanted:
        fcntl.flock(wanted, fcntl.LOCK_EX)
    os.wait()
while not select.select([0], [], [], 0)[0]:
    wait_in("first")
os.rename("first", "later")
while True:
    wait_in("later")
"""


def test_a_path_is_not_taken_for_an_earlier_one_at_the_same_kernel_address(lab):
    mover = lab.spawn(*ON_LAST_CPU, "python3", "-c", MOVES_ITS_FILES, stdin=subprocess.PIPE)
    ratetop = lab.start("-j", *WAITS, "-p", mover.pid, "-I", "200ms")

    def paths_of(interval):
        return {edge["what"] for row in interval["tasks"] for edge in row["waits_for"]
                if edge["via"] in ("socket", "file-lock") and edge["count"]}

    def paths_in(folder):
        return {f"{folder}.server.socket", str(lab.directory.resolve() / folder / "lock")}

    ratetop.interval(lambda interval: paths_of(interval) == paths_in("first"))
    mover.popen.stdin.close()
    wait_until((lab.directory / "later").exists, "the move")
    ratetop.interval(lambda interval: paths_of(interval) == paths_in("later"))
