"""--net against traffic of known size, with its hooks and without."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import NOBODY, ROOT, needs_bpf, needs_root
from harness.traffic import BYTES, PATHS, check_path, check_received, traffic

NET = ("--net", "--no-profile")
QUICK = ("-j", "-I", "50ms", *NET)
OPEN_BEFORE = ["tcp4-write", "tcp4-splice", "tcp4-mixed", "udp4-msg"]
LOOPBACK_ONLY = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
# 1,000 bytes over TCP, then 100 in a datagram, from a new namespace through a veth.
THROUGH_VETH = """
import ctypes, os, socket
libc = ctypes.CDLL(None)
listener, sink = socket.create_server(("", 80)), socket.socket(type=socket.SOCK_DGRAM)
sink.bind(("", 80))
if os.fork() == 0:
    libc.prctl(15, b"inside")
    libc.unshare(0x40000000)
    os.system(f"ip link add eth0 type veth peer name door netns {os.getppid()}; "
              "ip address add 10.9.0.2/24 dev eth0; ip link set eth0 up; "
              f"nsenter -t {os.getppid()} -n sh -c "
              "'ip address add 10.9.0.1/24 dev door; ip link set door up'")
    socket.create_connection(("10.9.0.1", 80)).sendall(bytes(1000))
    socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(100), ("10.9.0.1", 80))
    os._exit(0)
libc.prctl(15, b"outside")
listener.accept()[0].recv(1000, socket.MSG_WAITALL)
sink.recv(100)
os.wait()
"""


def watch_until(lab, arguments, trigger, field, amount, **how):
    """Sends the workload its signal, and stops once the total of the field has that amount."""
    process = lab.start(*QUICK, *arguments, **how)
    process.interval()
    trigger.signal(signal.SIGUSR1)
    seen = []

    def has_all(interval):
        seen.extend(field(row) for row in interval["tasks"])
        return sum(seen) >= amount

    process.interval(has_all)
    process.interval()
    return process.stop().report


def pids_of(workload):
    with open(f"/proc/{workload.pid}/task/{workload.pid}/children") as children:
        return ",".join(children.read().split())


def overflows(row):
    return sum(entry["count"] for entry in row["listen_overflows"] or [])


def ss(*arguments):
    return subprocess.run(["ss", "-Hnp", *arguments], text=True, capture_output=True).stdout


@needs_bpf
def test_every_path_is_exact_for_short_lives_and_replays(lab):
    if lab.spawn(lab.program("talker"), "send", "tcp6-uring").finish().status:
        pytest.skip("needs IPv6 and io_uring")
    live = lab.measure(*NET, "--record", "net.rec", "--", lab.program("talker"), "send", *PATHS)
    for report in (live, lab.measure("--replay", "net.rec")):
        for path in PATHS:
            check_path(report.summary["tasks"], path)
        assert traffic(report.summary["total"]) == (sum(BYTES[path[:3]] for path in PATHS),) * 2


@needs_bpf
def test_sockets_that_were_open_before_are_exact(lab):
    talker = lab.workload("talker", "wait", *OPEN_BEFORE)
    report = watch_until(lab, ["-p", pids_of(talker)], talker,
                         lambda row: row["net_received_bytes"],
                         sum(BYTES[path[:3]] for path in OPEN_BEFORE))
    for path in OPEN_BEFORE:
        check_path(report.summary["tasks"], path)


@needs_bpf
def test_a_splice_out_of_mptcp_is_counted_or_marked(lab):
    if lab.spawn(lab.program("talker"), "send", "mpt4-write").finish().status:
        pytest.skip("needs MPTCP")
    brief = lab.measure(*NET, "--", lab.program("talker"), "send", "mpt4-splice")
    check_received(brief.task(name="r-mpt4-splice"), BYTES["mpt"], may_be_marked=True)
    talker = lab.workload("talker", "wait", "mpt4-splice", "mpt4-mixed")
    report = watch_until(lab, ["-p", pids_of(talker)], talker,
                         lambda row: row["net_received_bytes"], 2 * BYTES["mpt"])
    for name in ("r-mpt4-splice", "r-mpt4-mixed"):
        check_received(report.task(name=name), BYTES["mpt"])


@needs_bpf
def test_what_was_read_while_the_probe_was_off_is_not_counted_later(lab):
    script = """
import signal, socket
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
listener = socket.create_server(("127.0.0.1", 0))
client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
for size in (1000, 7, 0):
    print("ready", flush=True)
    signal.sigwait([signal.SIGUSR1])
    server.recv(client.send(bytes(size)))
"""
    python, control = lab.spawn("/usr/bin/python3", "-c", script), lab.control()
    python.line()
    process = lab.start(*QUICK, control.option, "-p", python.pid)
    process.interval()
    for word in ("off", "on"):
        control.send(f"net {word}")
        process.interval(lambda interval: ("net_sent_bytes" in interval["total"]) == (word == "on"))
        python.signal(signal.SIGUSR1)
        python.line()
    assert traffic(process.stop().report.summary["total"]) == (7, 7)


@needs_bpf
def test_bytes_work_in_formulas_and_prometheus(lab):
    command = ("--", lab.program("talker"), "send", "udp4-write")
    exact = ("--expect", f"net_sent_bytes > {BYTES['udp'] - 1}", "--prometheus", "net.prom")
    assert lab.run("-j", *exact, *command).status == 0
    metrics = (lab.directory / "net.prom").read_text()
    assert f"\nratetop_net_received_bytes_total {BYTES['udp']}\n" in metrics
    assert f'_sent_bytes_total{{interface="lo"}} {BYTES["udp"]}\n' in metrics
    assert lab.run("-j", "--expect", f"net_sent_bytes > {BYTES['udp']}", *command).status == 3


@pytest.mark.parametrize("user", [None, pytest.param(NOBODY, marks=needs_root)])
def test_without_bpf_lasting_tcp_sockets_are_counted_and_marked(lab, user):
    talker = lab.workload("talker", "wait", "tcp4-write", user=user)
    target = ["--source", "auto" if user else "proc", "-p", talker.pid]
    report = watch_until(lab, target, talker,
                         lambda row: (row["name"] == "r-tcp4-write") and row["net_received_bytes"],
                         BYTES["tcp"], user=user)
    sender, receiver = report.task(name="s-tcp4-write"), report.task(name="r-tcp4-write")
    said = re.search(rf"pid={sender['pid']},.*\n.*bytes_acked:(\d+)", ss("-ti"))
    assert traffic(sender) == (BYTES["tcp"], 0) == (int(said[1]) - 1, 0)  # ss counts the SYN
    assert receiver["net_by_interface"] == [
        {"name": "lo", "sent_bytes": 0, "received_bytes": BYTES["tcp"]}]
    assert sender["quality"]["net_sent_bytes"] == "estimated"
    assert report.summary["total"]["quality"]["net_sent_bytes"] == "estimated"
    assert any("only TCP sockets" in note for note in report.summary["notes"])


@needs_root
def test_an_ordinary_user_has_no_number_for_the_sockets_of_others(lab):
    stream = lab.workload("talker", "echo", 64, user=ROOT)
    row = lab.measure(*NET, "-I", "100ms", "-n", 1, user=NOBODY).task(pid=stream.pid)
    assert traffic(row) == (None, None)


@needs_bpf
def test_retransmits_go_to_the_sleeping_owner(lab):
    result = lab.run(*QUICK, "--", lab.program("talker"), "retransmit")
    truth = int(re.search(r"retransmits (\d+)", result.stderr)[1])
    sender = result.report.task(name="sender")
    assert sender["tcp_retransmits"] == result.report.summary["total"]["tcp_retransmits"] == truth
    assert sender["tcp_segments_sent"] == truth + 1 > 1
    assert result.report.summary["machine"]["tcp_retransmits"] >= truth


@pytest.mark.parametrize("source, user, prefix", [
    ("bpf", None, []), ("bpf", None, LOOPBACK_ONLY), ("proc", None, LOOPBACK_ONLY),
    pytest.param("auto", NOBODY, [], marks=needs_root)])
def test_a_sleeping_listener_has_its_overflows(lab, source, user, prefix):
    lab.require_source("proc" if source == "auto" else source)
    lab.require_prefix(prefix, "a network namespace")
    talker = lab.workload("talker", "overflow", 7, user=user, prefix=prefix)
    report = watch_until(lab, ["--source", source], talker,
                         lambda row: row["name"] == "listener" and overflows(row), 7, user=user)
    port = int(talker.line())
    assert report.task(name="listener")["listen_overflows"] == [{"port": port, "count": 7}]
    assert prefix or ",d7)" in ss("-ltm", f"sport = {port}")


@needs_bpf
def test_a_listener_that_ends_between_two_readings_has_its_overflows(lab):
    script = """
import os, socket
listener = socket.create_server(("127.0.0.1", 0), backlog=1)
clients = [socket.create_connection(listener.getsockname()) for _ in range(2)]
for _ in range(5):
    with socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
        client.connect_ex(listener.getsockname())
"""
    for end in ("listener.close()", "os._exit(0)"):
        report = lab.measure(*NET, "--", "/usr/bin/python3", "-c", script + end)
        assert overflows(report.summary["total"]) == 5, end


@needs_bpf
def test_a_container_loads_the_end_of_its_veth_that_we_see(lab):
    lab.require_prefix([*LOOPBACK_ONLY[:4], "ip link add type veth"], "a veth in a namespace")
    report = lab.measure(*NET, "--", "/usr/bin/python3", "-c", THROUGH_VETH, prefix=LOOPBACK_ONLY)
    assert report.task(name="inside")["net_by_interface"] == [
        {"name": "door", "sent_bytes": 1100, "received_bytes": 0}]
    assert report.task(name="outside")["net_by_interface"] == [
        {"name": "door", "sent_bytes": 0, "received_bytes": 1100}]


@needs_bpf
def test_a_containers_own_interface_is_not_taken_for_ours(lab):
    lab.require_prefix(LOOPBACK_ONLY, "a network namespace")
    report = lab.measure(*NET, "--", *LOOPBACK_ONLY, lab.program("talker"), "send", "tcp4-splice")
    (interface,) = report.task(name="r-tcp4-splice")["net_by_interface"]
    assert re.fullmatch(r"lo in net:\[\d+\]", interface["name"])
    assert interface["received_bytes"] == BYTES["tcp"]


@needs_bpf
def test_the_hooks_on_packets_pause_for_tcp_and_return_for_datagrams(lab):
    def sees_packets():
        return any("net_dev_queue" in info.read_text()
                   for info in Path(f"/proc/{process.pid}/fdinfo").iterdir() if info.exists())

    process = lab.start("-j", "-I", "300ms", *NET)
    process.header()
    echo = lab.workload("talker", "echo", 64)
    process.interval(lambda interval: not sees_packets())
    echo.close()
    process.interval(lambda interval: sees_packets())
    assert lab.spawn(lab.program("talker"), "send", "udp4-msg").finish().status == 0
    check_path(process.stop().report.summary["tasks"], "udp4-msg")


@needs_bpf
def test_the_key_shows_the_columns_and_the_interfaces(lab):
    stream = lab.workload("talker", "echo", 64)
    terminal = lab.screen("-p", stream.pid, "-I", "100ms", "--no-profile", size=(140, 30))
    terminal.wait_for("talker")
    terminal.keys("N")
    terminal.wait_for(r"NETTX/s[\s\S]*RECEIVED/s +INTERFACE.*\n.*iB .*iB  lo")
