"""Chains of waits, their ends and those who wait for a row: in JSON, in text and on screen."""

import re
import sys

import pytest

from harness import NOBODY, ROOT, needs_bpf, needs_root, wait_until
from harness.ticking import TICKING_WAYS, check_ticking
from test_edges import start_couples
from test_stuck import WAITS, stage

# Each of three processes takes its own lock, and the first two then want the next one's.
QUEUE = """
import ctypes, fcntl, os, time
libc = ctypes.CDLL(None)
for name, wanted in ("last", None), ("middle", "last"), ("first", "middle"):
    taken, tell = os.pipe()
    if pid := os.fork():
        os.read(taken, 1)
        print(pid, flush=True)
        continue
    libc.prctl(1, 9)
    libc.prctl(15, name.encode())
    fcntl.flock(own := open(name, "w"), fcntl.LOCK_EX)
    os.write(tell, b"x")
    if wanted:
        fcntl.flock(open(wanted), fcntl.LOCK_EX)
    time.sleep(600)
time.sleep(600)
"""


def queue_up(lab, **how):
    """The pids of `first`, `middle` and `last`."""
    parent = lab.spawn(sys.executable, "-c", QUEUE, **how)
    pids = [int(parent.line()) for _ in range(3)][::-1]
    wait_until(lambda: all(re.search(rf"-> FLOCK.* {pid} ", open("/proc/locks").read())
                           for pid in pids[:2]), "both waits")
    return pids


def first_interval(lab, is_complete, *arguments, **how):
    ratetop = lab.start("-j", *WAITS, *arguments, **how)
    return wait_until(lambda: is_complete(interval := ratetop.interval()) and interval, "the waits")


def row_of(interval, tid):
    return next((row for row in interval["tasks"] if row["tid"] == tid), {})


@pytest.mark.parametrize("user", [pytest.param(ROOT, marks=needs_bpf),
                                  pytest.param(NOBODY, marks=needs_root)])
def test_a_chain_leaves_the_target_and_says_what_its_end_does(lab, user):
    first, middle, last = queue_up(lab, user=user)

    def has_slept_long(interval):
        return (row_of(interval, first).get("chain_end", {}).get("asleep_for_ns") or 0) > 1e9

    row = row_of(first_interval(lab, has_slept_long, "-p", first, user=user), first)
    assert [(hop["pid"], hop["via"], hop["what"]) for hop in row["chain"]] == [
        (middle, "file-lock", f"{lab.directory}/middle"),
        (last, "file-lock", f"{lab.directory}/last"), (None, "timer", None)]
    assert all(hop["share_pct"] >= 95 for hop in row["chain"])
    assert row["chain_end"]["pid"] == last and "deadlock" not in row


@needs_bpf
def test_deadlocks_are_listed_once_and_holders_know_their_waiters(lab):
    tids = stage(lab, "cycle", "files", "mutex", "pool")
    target = ",".join(map(str, tids.values()))
    interval = first_interval(lab, lambda found: len(found["wait_cycles"]) >= 2, "-t", target)
    rings = [sorted(hop["tid"] for hop in cycle) for cycle in interval["wait_cycles"]]
    assert sorted(rings) == sorted(
        sorted([tids[f"{scene}:waiter"], tids[f"{scene}:holder"]]) for scene in ("cycle", "files"))
    assert {row["name"] for row in interval["tasks"] if row.get("deadlock")} == {
        "cycle:waiter", "cycle:holder", "files:waiter", "files:holder"}
    waiter, = row_of(interval, tids["mutex:holder"])["waiters"]
    assert (waiter["tid"], waiter["via"]) == (tids["mutex:waiter"], "futex")
    assert waiter["blocked_ns"] == waiter["ns"]
    assert not any(hop["blocked_ns"] for hop in row_of(interval, tids["pool:waiter"])["chain"])


@needs_bpf
def test_a_target_knows_whom_it_holds_up_outside(lab):
    lab.workload("couples", 20, "flock")
    keeper = lab.measure("-H", "-d", 0.2, "-n", 1, "--no-profile").task(name="k-flock")["pid"]
    row = lab.measure(*WAITS, "-n", 2, "-p", keeper).task(name="k-flock")
    assert (row["waiters"][0]["name"], row["waiters"][0]["via"]) == ("w-flock", "file-lock")


@needs_bpf
def test_timeouts_while_a_reply_is_due_go_to_the_server(lab):
    couples, _ = start_couples(lab, 40, TICKING_WAYS)
    check_ticking(lab.measure("--waits", "-H", "--no-profile", "-n", 1, "-p", couples.pid).summary)


@needs_bpf
def test_enter_walks_the_chain_live_and_in_a_replay(lab):
    first, middle, last = queue_up(lab)
    chain = (rf"waits for +100% middle \({middle}\) on the lock of .*\n"
             rf".*which for +100% last \({last}\) on the lock of .*\n"
             r".*which is +100% asleep on a timer")

    def walk(screen):
        screen.wait_for(chain)
        screen.keys("Tab", "Enter")
        screen.wait_for(rf"why: middle \({middle}\) ─ outside the target(.*\n)+"
                        rf" holds up +100% first \({first}\)")
        screen.keys("Enter")
        screen.wait_for(rf"why: last \({last}\)(.*\n)+ t timer +100.0%")
        screen.keys("Escape")
        screen.wait_for(chain)
        screen.keys("q")
        assert screen.wait_for_exit() == 0

    walk(lab.screen("--waits", "-d", 0.2, "-p", first, "--record", "queue.rec"))
    replay = lab.screen("--replay", "queue.rec")
    replay.wait_for("CPU%")
    replay.keys("L", "y")
    walk(replay)
    text = lab.run("--replay", "queue.rec", "-b").stdout
    assert re.search(rf"Who waits for whom\n  first \({first}\)\n.*{chain}", text), text


@needs_bpf
def test_enter_selects_the_row_of_a_task_that_sleeps(lab):
    first, middle, last = queue_up(lab)
    screen = lab.screen("--waits", "-d", 0.2, "-p", f"{first},{middle},{last}")
    screen.wait_for(rf"^ +{first} ")
    screen.type(f"/{first}")
    screen.keys("Enter")
    screen.wait_for(r"why: first(.*\n)+ which for")
    screen.keys("Tab", "Down", "Enter")
    screen.wait_for(rf"^▸ +{last} (.*\n)+ holds up +100% middle")
    screen.keys("Down", "Enter")
    screen.wait_for(rf"^▸ +{middle} ")
