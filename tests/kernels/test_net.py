"""--net counts every path on each kernel. Linux 6.1 needs other hooks than later ones."""

import pytest

from debian import BPF_KERNELS, boot, parameters
from harness.traffic import BYTES, PATHS, check_path, check_received

OPEN_BEFORE = ["tcp4-write", "tcp6-splice", "tcp4-mixed", "udp4-msg", "udp6-write"]
SCRIPT = f"""
cp /proc/version /out/
ip link set lo up
keep paths ratetop -j --no-profile --net -- talker send {" ".join(PATHS)}
keep contained ratetop -j --no-profile --net -- \\
    unshare -n -p -f sh -c 'ip link set lo up; talker send tcp4-splice; talker retransmit'
export WORKLOAD_SAYS_READY=1
talker wait {" ".join(OPEN_BEFORE)} mpt4-mixed >/tmp/talker &
talker=$!
talker stall >/tmp/stall &
stall=$!
talker overflow 7 >/out/port &
overflow=$!
until_true grep -q ready /tmp/talker
until_true grep -q ready /out/port
until_true grep -q ready /tmp/stall
start -I 300ms --no-profile --net
kill -USR1 $talker $overflow $stall
until_true grep -qx read /tmp/stall
until_true grep -q '^[0-9]' /out/port
pass_intervals 3
stop
echo 0 >/proc/sys/kernel/ftrace_enabled
keep no_fentry ratetop -j --no-profile --net -- talker send udp4-write
"""


@pytest.fixture(scope="module", params=parameters(BPF_KERNELS, "net"))
def guest(request):
    return boot(request.param, SCRIPT)


def test_every_path_is_exact(guest):
    rows = guest.report("paths").summary["tasks"]
    for path in PATHS:
        check_path(rows, path, may_skip_hooks="PREEMPT_RT" in guest.files["version"])


def test_sockets_that_were_open_and_calls_that_were_waiting_count(guest):
    rows = guest.report().summary["tasks"]
    for path in OPEN_BEFORE:
        check_path(rows, path, may_skip_hooks="PREEMPT_RT" in guest.files["version"])


def test_a_splice_out_of_mptcp_counts_once(guest):
    """Linux 6.1 misses the first one, which was waiting at the start."""
    row, version = guest.report().task(name="r-mpt4-mixed"), guest.files["version"]
    check_received(row, BYTES["mpt"],
                   may_be_marked="PREEMPT_RT" in version or "Linux version 6.1." in version)
    assert 0 < row["net_received_bytes"] <= BYTES["mpt"]


def test_a_send_that_was_blocked_at_the_start_is_counted_or_marked(guest):
    row = guest.report().task(name="sender")
    assert row["net_sent_bytes"] == 1 << 20 or row["quality"].get("net_sent_bytes") == "estimated"


def test_a_container_has_its_bytes_and_retransmits(guest):
    report = guest.report("contained")
    assert report.task(name="r-tcp4-splice")["net_received_bytes"] == 300_020
    truth = int(guest.files["contained.stderr"].split("retransmits ")[1].split()[0])
    assert report.task(name="sender")["tcp_retransmits"] == truth > 0


def test_a_sleeping_listener_has_its_overflows(guest):
    port = int(guest.files["port"].split()[-1])
    assert guest.report().task(name="listener")["listen_overflows"] == [{"port": port, "count": 7}]


def test_hooks_that_are_refused_give_no_false_zero(guest):
    """Linux 6.1 needs ftrace for its hooks, and a guest has no module for sock_diag."""
    summary = guest.report("no_fentry").summary
    refused = guest.files["version"].startswith("Linux version 6.1.")
    assert summary["total"]["net_sent_bytes"] == (None if refused else 20_020)
    assert any("modprobe tcp_diag" in note for note in summary["notes"]) == refused
