"""Each kernel tells who waits for whom, whatever runs its interrupts."""

import pytest
from pytest import approx

from debian import BPF_KERNELS, boot, parameters
from harness.couples import (RETRYING_WAYS, WAYS, check_no_bystander, check_retries, check_way,
                             what_of)
from harness.ticking import TICKING_WAYS, check_ticking

SCRIPT = f"""
cd /tmp
ip link set lo up
taskset 2 pauser &
spinner=$!
WORKLOAD_SAYS_READY=1 taskset 2 couples 100 {" ".join(WAYS)} >/out/ports.stdout &
couples=$!
until_true grep -q ready /out/ports.stdout
keep couples ratetop -j -H --waits --no-profile -p $couples -I 500ms --duration 4s
kill $couples $spinner

WORKLOAD_SAYS_READY=1 couples 100 {" ".join(TICKING_WAYS)} >/out/ticks.stdout &
couples=$!
until_true grep -q ready /out/ticks.stdout
keep ticking ratetop -j -H --waits --no-profile -p $couples -I 2s -n 1
kill $couples

WORKLOAD_SAYS_READY=1 couples 200 {" ".join(RETRYING_WAYS)} pausecond >/out/retries.stdout &
couples=$!
until_true grep -q ready /out/retries.stdout
keep retrying ratetop -j -H --waits --no-profile -p $couples -I 150ms --duration 3s
kill $couples

echo '+cpu +memory' >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/slow
echo '10000 400000' >/sys/fs/cgroup/slow/cpu.max
in_cgroup slow taskset 2 pauser &
spinner=$!
taskset 2 couples 100 unix &
couples=$!
until_true pidof k-unix
pidof w-unix >/sys/fs/cgroup/slow/cgroup.procs
keep queued ratetop -j --waits --no-profile -p $couples -I 150ms -n 16
kill $couples $spinner

mkdir /sys/fs/cgroup/tight
echo 8M >/sys/fs/cgroup/tight/memory.high
in_cgroup tight dd if=/dev/zero of=/tmp/large bs=64k count=1000 &
keep memory ratetop -j --waits --no-profile -p $! -I 500ms -n 4
kill -KILL $!
"""


@pytest.fixture(scope="module", params=parameters(BPF_KERNELS, "edges"))
def guest(request):
    return boot(request.param, SCRIPT)


@pytest.mark.parametrize("way", WAYS)
def test_a_wait_goes_to_the_task_at_its_other_end(guest, way):
    what = what_of(way, "/tmp", guest.stdout("ports").splitlines())
    check_way(guest.report("couples").summary, way, what)


def test_timeouts_that_only_retry_go_to_the_task_that_ends_the_wait(guest):
    check_retries(guest.report("retrying").summary)


def test_timeouts_while_a_reply_is_due_go_to_the_server(guest):
    check_ticking(guest.report("ticking").summary)


def test_a_task_that_is_woken_but_still_queued_has_its_whole_edge(guest):
    """A quota keeps the waiter from its CPU for most of the time between two replies."""
    edges = [edge for interval in guest.report("queued").intervals for row in interval["tasks"]
             if (row["name"], row["state"]) == ("w-unix", "R")
             for edge in row["waits_for"] if edge["name"] == "k-unix" and not edge["count"]]
    assert {edge["what"] for edge in edges} == {"unix.sock"}


def test_a_spinner_on_which_the_interrupts_land_is_not_blamed(guest):
    check_no_bystander(guest.report("couples").summary, "pauser")


def test_a_task_over_its_high_mark_waits_for_memory(guest):
    interval = guest.report("memory").intervals[-1]
    waits = interval["tasks"][0]["waits"]
    assert waits["memory"] > 0.8 * interval["elapsed_ns"]
    assert sum(ns or 0 for ns in waits.values()) == approx(interval["elapsed_ns"], rel=0.05)
