"""Who waits for whom in nginx, Redis, PostgreSQL, make and a JVM."""

import pytest

from harness import holdups
from harness.machine import NOBODY, needs_bpf

pytestmark = needs_bpf
WAITS = ("--waits", "--no-profile", "--duration", "3s")


def held_up_row(report, pid):
    row, = (row for row in report.summary["tasks"] if row["pid"] == pid)
    return row


def hops_to_tasks(row):
    return [(hop["pid"], hop["via"]) for hop in row["chain"] if hop["name"]]


def finish(ratetop):
    result = ratetop.finish()
    assert result.status == 0, result.stderr
    return result.report


@pytest.mark.parametrize("scene, states", [
    (holdups.slow_upstream, {"timer"}), (holdups.slow_command, {"running", "queued"}),
    (holdups.row_lock, {"input"})], ids=["nginx", "redis", "postgres"])
def test_a_client_is_followed_to_the_cause(lab, scene, states):
    with scene(lab) as holdup:
        runs = [lab.start("-j", *WAITS, *target)
                for target in (["-p", holdup.waiter], [], ["-p", holdup.chain[0]])]
        chosen, machine, server = map(finish, runs)
    for report in (chosen, machine):
        row = held_up_row(report, holdup.waiter)
        assert hops_to_tasks(row) == list(zip(holdup.chain, holdup.via)), row["chain"]
        assert row["chain"][0]["share_pct"] > 75, row["waits_for"]
        assert row["chain_end"]["state"] in states
    first = held_up_row(server, holdup.chain[0])["waiters"][0]
    assert first["name"] == row["name"] and first["blocked_ns"] > 0.9 * first["ns"]


@pytest.mark.parametrize("user", [None, NOBODY])
def test_a_row_lock_that_is_never_released_ends_at_the_waiting_backend(lab, user):
    with holdups.row_lock(lab, hold_s=600) as holdup:
        row = held_up_row(lab.measure(*WAITS, "-p", holdup.waiter, user=user), holdup.waiter)
    assert hops_to_tasks(row) == [(holdup.chain[0], "socket")]
    assert row["chain_end"]["asleep_for_ns"] > 1.5e9


@pytest.mark.parametrize("user", [None, NOBODY])
def test_make_waits_for_its_slow_job(lab, user):
    with holdups.slow_job(lab) as holdup:
        report = lab.measure(*WAITS, "-p", holdup.waiter, user=user)
    row = held_up_row(report, holdup.waiter)
    assert hops_to_tasks(row) == [(holdup.chain[0], "child")]
    assert row["chain"][0]["share_pct"] >= 95
    assert held_up_row(report, holdup.chain[0])["waiters"][0]["pid"] == holdup.waiter


def test_a_monitor_outranks_an_idle_pool(lab):
    with holdups.contended_monitor(lab) as holdup:
        # A monitor's timeouts go to its holder only within an interval.
        runs = [lab.start("-j", *WAITS, "--duration", "6s", "-I", "6s", "-p", holdup.waiter, *by)
                for by in ([], ["-H"])]
        process, threads = map(finish, runs)
    first = held_up_row(process, holdup.waiter)["chain"][0]
    assert (first["tid"], first["via"]) == (threads.task(name="holder")["tid"], "futex")
    assert first["share_pct"] > 75
    assert threads.task(name="holder")["waiters"][0]["tid"] == threads.task(name="buyer")["tid"]
