"""Waits that do not end and began before ratetop: their owners, ages, rows and stacks."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import NOBODY, ROOT, needs_bpf, needs_root, wait_until

# For each scene of the workload: the means, and whether the waiter has work in hand.
JAMS = {
    **{scene: ("file-lock", True) for scene in ("flock", "posix", "ofd", "left", "files")},
    **{scene: ("futex", True) for scene in ("mutex", "pi", "robust", "cycle", "shared", "rwlock")},
    **{scene: ("socket", True) for scene in ("tcp", "epoll", "queue", "unix", "uepoll", "uqueue")},
    "full": ("pipe", True), "stop": ("pipe", True), "quiet": ("pipe", False),
    "join": ("futex", False), "child": ("child", False), "vfork": ("child", False),
}
IDLE = ("cond", "pool", "upool")
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
WAITS = ("--waits", "-H", "-d", 0.2, "--no-profile")


def threads_under(pid):
    for task in Path(f"/proc/{pid}/task").iterdir():
        yield task
        for child in (task / "children").read_text().split():
            yield from threads_under(child)


def stage(lab, *scenes, **how):
    """Returns the tids by name, once no task has run between two looks."""
    jams = lab.workload("jams", *scenes, **how)
    last = []

    def is_still():
        time.sleep(0.1)
        try:
            now = [((task / "stat").read_text().rpartition(") ")[2][0],
                    (task / "status").read_text().partition("voluntary")[2])
                   for task in threads_under(jams.pid)]
        except (FileNotFoundError, ProcessLookupError):
            return False
        last.append(now)
        return last[-2:] == [now, now] and all(state in "STD" for state, _ in now)

    wait_until(is_still, "the jams to stand still")
    return {(task / "comm").read_text().strip(): int(task.name) for task in threads_under(jams.pid)}


def rows_by_tid(interval):
    return {row["tid"]: row for row in [*interval.get("outside", []), *interval["tasks"]]}


def first_interval(lab, is_complete, *arguments, **how):
    """Answers come from another thread, and names from a third, so a busy machine may be late."""
    ratetop = lab.start("-j", *WAITS, *arguments, **how)
    ratetop.header()
    for _ in range(50):
        interval = ratetop.interval()
        if is_complete(rows_by_tid(interval)):
            break
    ratetop.close()
    return interval


def have_stacks(tids):
    return lambda rows: all(tid in rows and rows[tid]["asleep_at"] for tid in tids)


def require_tracing(user):
    if (user == NOBODY or os.geteuid()) and YAMA.exists() and int(YAMA.read_text()):
        pytest.skip("Yama hides the system calls of a user's own tasks")


def check_owner(interval, tids, scene):
    via, blocked = JAMS[scene]
    row = rows_by_tid(interval)[tids[f"{scene}:waiter"]]
    edge, = row["waits_for"]
    assert (edge["tid"], edge["via"]) == (tids[f"{scene}:holder"], via), scene
    slept_ns = row["asleep_in"][0]["ns"] if row["asleep_in"] else interval["elapsed_ns"]
    assert edge["ns"] == slept_ns, scene
    assert edge["blocked_ns"] == (edge["ns"] if blocked else 0), scene
    return edge


@needs_root
@pytest.mark.parametrize("user", [ROOT, NOBODY])
def test_stuck_tasks_and_their_owners_get_rows_and_idle_ones_do_not(lab, user):
    require_tracing(user)
    before = time.monotonic()
    tids = stage(lab, user=NOBODY)
    after = time.monotonic()
    stuck = [scene for scene, (_, blocked) in JAMS.items() if blocked] + ["vfork"]
    expected = {tid for name, tid in tids.items() if name.partition(":")[0] in stuck}
    interval = first_interval(lab, have_stacks(expected), "-u", "nobody", user=user)
    rows = rows_by_tid(interval)
    assert set(rows) & set(tids.values()) == expected
    edges = {scene: check_owner(interval, tids, scene) for scene in stuck}
    assert edges["posix"]["what"] == str(lab.directory / "posix.lock")
    assert re.fullmatch(r"TCP port \d+", edges["tcp"]["what"])
    for scene in ("files", "cycle"):
        assert rows[tids[f"{scene}:holder"]]["waits_for"][0]["tid"] == tids[f"{scene}:waiter"]
    assert rows[tids["flock:holder"]]["waits_for"][0]["via"] == "timer"
    stopped = rows[tids["stop:holder"]]
    assert (stopped["state"], stopped["waits_for"][0]["what"]) == ("T", "stopped")

    ended = interval["clocks"]["monotonic"]["value_ns"] / 1e9
    for tid in expected:
        assert ended - after <= rows[tid]["asleep_for_ns"] / 1e9 <= ended - before + 0.05
    for name, function in {"flock:holder": "doze", "flock:waiter": "lock_file",
                           "cycle:waiter": "take_mutex", "full:waiter": "flood"}.items():
        assert rows[tids[name]]["asleep_at"][0]["function"] == function
    assert rows[tids["full:waiter"]]["asleep_at"][0]["stack"].endswith("_[k]")


@pytest.mark.parametrize("source", ["auto", "proc"])
def test_a_chain_leaves_the_target_and_an_idle_wait_blames_nobody(lab, source):
    require_tracing(ROOT)
    scenes = ("quiet", "child", "files", "join")
    tids = stage(lab, *scenes, *IDLE)
    target = [tids[name] for name in ("quiet:waiter", "child:waiter", "files:waiter", "join:waiter",
                                      "cond:holder", "pool:waiter", "upool:waiter")]
    holders = [tids[f"{scene}:holder"] for scene in scenes]
    interval = first_interval(lab, have_stacks([*holders, *target, tids["cond:waiter"]]),
                              "--source", source, "-p", ",".join(map(str, target)))
    for scene in scenes:
        check_owner(interval, tids, scene)
    outside = {row["tid"]: row for row in interval["outside"]}
    assert outside[tids["files:holder"]]["waits_for"][0]["tid"] == tids["files:waiter"]
    assert outside[tids["quiet:holder"]]["asleep_at"][0]["function"] == "doze"
    for scene in IDLE:
        edge, = rows_by_tid(interval)[tids[f"{scene}:waiter"]]["waits_for"]
        assert (edge["pid"], edge["via"], edge["blocked_ns"]) == (None, "unknown", 0), scene


@needs_root
def test_owners_are_found_in_other_namespaces(lab):
    prefix = ["unshare", "--pid", "--net", "--fork", "--kill-child", "sh", "-c",
              'ip link set lo up && exec "$@"', "-"]
    lab.require_prefix(prefix, "pid and network namespaces")
    scenes = ("mutex", "pi", "shared", "join", "child", "posix", "tcp", "unix")
    tids = stage(lab, *scenes, prefix=prefix)
    pids = [tid for name, tid in tids.items()
            if ":" in name and f"Tgid:\t{tid}\n" in Path(f"/proc/{tid}/status").read_text()]
    waiters = [tids[f"{scene}:waiter"] for scene in scenes]
    interval = first_interval(lab, have_stacks(waiters), "-p", ",".join(map(str, pids)))
    for scene in scenes:
        check_owner(interval, tids, scene)


@needs_root
def test_a_lock_of_another_user_has_its_holder(lab):
    tids = stage(lab, "flock")
    holder = tids["flock:holder"]
    interval = first_interval(lab, lambda rows: holder in rows, "-p", tids["flock:waiter"],
                              user=NOBODY)
    check_owner(interval, tids, "flock")


@needs_root
@pytest.mark.parametrize("tree, file, words", [
    ("freezer", "freezer.state", ("FROZEN", "THAWED")), ("unified", "cgroup.freeze", ("1", "0")),
    ("", "cgroup.freeze", ("1", "0"))])
def test_a_frozen_peer_says_so(lab, tree, file, words):
    root = Path("/sys/fs/cgroup", tree)
    if not (root / "cgroup.procs").exists():
        pytest.skip(f"no cgroup tree is mounted at {root}")
    tids = stage(lab, "full")
    holder = tids["full:holder"]
    cgroup = root / lab.directory.name
    cgroup.mkdir()
    try:
        (cgroup / "cgroup.procs").write_text(str(holder))
        (cgroup / file).write_text(words[0])
        interval = first_interval(
            lab, lambda rows: holder in rows and rows[holder]["waits_for"][0]["what"],
            "-p", tids["full:waiter"])
        assert rows_by_tid(interval)[holder]["waits_for"][0]["what"] == "frozen"
    finally:
        (cgroup / file).write_text(words[1])
        os.kill(holder, signal.SIGKILL)
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text(), "an empty cgroup")
        cgroup.rmdir()


@needs_bpf
def test_a_task_that_never_runs_has_a_whole_stack_in_folded_stacks(lab):
    tids = stage(lab, "cycle")
    result = lab.run("-b", "-p", tids["cycle:holder"], "--sample-event", "off-cpu", "-g",
                     "-d", 0.2, "-n", 3, "--folded", "stacks")
    assert result.status == 0, result.stderr
    stacks = (lab.directory / "stacks").read_text()
    assert re.search(r";main;mutex;take_mutex;.*futex\w*_\[k\] \d+$", stacks, re.M), stacks
    assert ";want_mutexes;take_mutex;" in stacks


def test_the_screen_and_text_have_the_stack_live_and_in_a_replay(lab):
    require_tracing(ROOT)
    pid = stage(lab, "cycle")["cycle:holder"]
    screen = lab.screen("--waits", "-d", 0.2, "-p", pid, "--record", "stuck.rt", size=(120, 40))
    screen.wait_for("cycle:holder")
    screen.keys("f")
    screen.wait_for("< take_mutex")
    screen.keys("q")
    screen.wait_for_exit()
    text = lab.run("-b", "--replay", "stuck.rt").stdout
    assert re.search(rf"cycle:holder \({pid}\), asleep for .*\n +user .* < take_mutex", text), text
    replay = lab.screen("--replay", "stuck.rt", size=(120, 40))
    replay.wait_for("cycle:holder")
    replay.keys("L", "f")
    replay.wait_for("< take_mutex")


@needs_bpf
def test_a_client_that_polls_with_a_timeout_waits_for_its_server_and_not_for_a_timer(lab):
    jams = lab.workload("jams", "retry")

    def is_charged_whole(rows):
        edges = [edge for row in rows.values() if row["name"] == "retry:waiter"
                 for edge in row["waits_for"]]
        return len(edges) == 1 and edges[0]["name"] == "retry:holder" and edges[0]["blocked_ns"] > 0

    interval = first_interval(lab, is_charged_whole, "-p", jams.pid)
    assert is_charged_whole(rows_by_tid(interval)), [row["waits_for"] for row in interval["tasks"]]


def test_a_lock_that_changes_hands_names_its_new_holder(lab):
    require_tracing(ROOT)
    script = "exec 9>lock; flock 9; echo held; read _"
    first = lab.spawn("sh", "-c", script, stdin=subprocess.PIPE)
    assert first.line() == "held"
    waiters = [lab.spawn("flock", "--no-fork", "lock", "sleep", 1000) for _ in range(2)]
    pids = {waiter.pid for waiter in waiters}
    ratetop = lab.start("-j", *WAITS, "-p", ",".join(map(str, pids)))

    def await_owners(wanted):
        def owners(interval):
            return {edge["pid"] for row in interval["tasks"] for edge in row["waits_for"]
                    if edge["via"] == "file-lock"}
        ratetop.interval(lambda interval: owners(interval) in wanted)

    await_owners([{first.pid}])
    first.close()
    await_owners([{pid} for pid in pids])


# Sleeps in poll on a list in a mapped file, and then drops that page from its own mapping.
POLLS_ON_A_DROPPED_PAGE = """
import ctypes, mmap, os, struct, sys, threading
with open("list", "w+b") as file:
    file.write(struct.pack("ihh", os.pipe()[0], 1, 0))
    file.flush()
    page = mmap.mmap(file.fileno(), 0)
address = ctypes.byref(ctypes.c_char.from_buffer(page))
poller = threading.Thread(target=ctypes.CDLL(None).poll, args=(address, 1, -1), daemon=True)
poller.start()
while "poll" not in open(f"/proc/self/task/{poller.native_id}/wchan").read():
    os.sched_yield()
page.madvise(mmap.MADV_DONTNEED)
print(poller.native_id, flush=True)
poller.join()
"""


def test_a_look_at_a_sleeper_brings_none_of_its_pages_in(lab):
    require_tracing(ROOT)
    sleeper = lab.spawn("python3", "-c", POLLS_ON_A_DROPPED_PAGE)
    tid = int(sleeper.line())
    interval = first_interval(lab, have_stacks([tid]), "-p", sleeper.pid)
    assert rows_by_tid(interval)[tid]["asleep_at"]
    mapping = Path(f"/proc/{sleeper.pid}/smaps").read_text().partition("/list\n")[2]
    assert re.search(r"Rss: +(\d+)", mapping)[1] == "0"
