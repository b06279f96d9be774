"""The truth about the workload `couples`, and checks of a report against it."""

from pytest import approx

# For each way: its state, by what means it waits, and whether the waiter has work in hand.
WAYS = {
    "pipe": ("input", "pipe", False), "pipepoll": ("input", "pipe", False),
    "pipeepoll": ("input", "pipe", False), "pipefull": ("output", "pipe", True),
    "pipebrief": ("input", "pipe", False),
    **{family + kind: truth for family in ("unix", "tcp") for kind, truth in {
        "": ("input", "socket", True), "poll": ("input", "socket", True),
        "epoll": ("input", "socket", True), "push": ("input", "socket", False),
        "once": ("input", "socket", True), "full": ("output", "socket", True)}.items()},
    "mutex": ("lock", "futex", True), "timedmutex": ("lock", "futex", True),
    "cond": ("lock", "futex", False), "flock": ("lock", "file-lock", True),
    "fcntl": ("lock", "file-lock", True), "child": ("child", "child", False),
    "timeout": ("input", "timer", False),
}


def total_ns(edges, part="ns"):
    return sum(edge[part] for edge in edges)


def what_of(way, folder, printed):
    if way.startswith("tcp"):
        return f"TCP port {dict(line.split() for line in printed if ' ' in line)[way]}"
    if way.startswith("unix"):
        return f"{way}.sock"
    return f"{folder}/{way}.lock" if way in ("flock", "fcntl") else None


def check_way(summary, way, what):
    """For a summary by thread."""
    state, via, blocked = WAYS[way]
    row, = (row for row in summary["tasks"] if row["name"] == f"w-{way}")
    name = None if via == "timer" else f"b-{way}" if "brief" in way else f"k-{way}"
    edges = row["waits_for"]
    asleep_ns = total_ns(row["asleep_in"])
    assert total_ns(edges) == approx(asleep_ns, rel=0.001), row
    # A fork, and any call on PREEMPT_RT, also waits for the kernel's locks, which anyone may hold.
    edges = [edge for edge in edges if edge["via"] != "other"]
    # A sleep that has not ended goes to the pipe's other end, which the brief writers' parent has.
    assert {edge["name"] for edge in edges
            if edge["count"] or edge["name"] != f"k-{way}"} <= {name, None}, edges
    right = [edge for edge in edges
             if (edge["name"], edge["via"], edge["what"]) == (name, via, what)]
    # The last sleep may have no waker yet, and the kernel itself answers a handshake.
    connect_ns = total_ns(call for call in row["asleep_in"] if call["syscall"] == "connect")
    nameless_ns = min(row["asleep_for_ns"] + 2 * summary["read_error_ns"] + connect_ns,
                      total_ns(edges) - total_ns(right))
    assert total_ns(right) >= 0.95 * (total_ns(edges) - nameless_ns) > 0, edges
    assert row["waits"][state] >= 0.95 * total_ns(right), row
    if blocked:
        assert total_ns(right, "blocked_ns") > 0.9 * total_ns(right), edges
    elif "push" in way:
        # Of the sleep that began before the hooks, nothing tells whether a request came first.
        one_sleep_ns = total_ns(right) / total_ns(right, "count")
        assert total_ns(edges, "blocked_ns") <= one_sleep_ns, edges
    else:
        assert total_ns(edges, "blocked_ns") == 0, edges
    if name and way not in ("pipebrief", "child"):
        keeper, = (row for row in summary["tasks"] if row["name"] == name)
        assert (right[0]["pid"], right[0]["tid"]) == (keeper["pid"], keeper["tid"])


RETRYING_WAYS = ("retrycond", "pipering", "pipeepollring")


def check_retries(summary):
    """For a summary by thread, of RETRYING_WAYS and "pausecond", in intervals shorter than MS."""
    edges = {row["name"]: row["waits_for"] for row in summary["tasks"]}
    for way in RETRYING_WAYS:
        own = edges[f"w-{way}"]
        timers = [edge for edge in own if edge["via"] == "timer"]
        right = [edge for edge in own if edge["name"] == f"k-{way}"]
        assert total_ns(timers, "count") > 2 * total_ns(right, "count"), own
        assert total_ns(right) > 4 * total_ns(timers), own
        assert {edge["what"] for edge in timers} == {None}, own
    timers = [edge for edge in edges["w-pausecond"] if edge["via"] == "timer"]
    assert timers[0]["what"] == "pause", timers


def check_no_bystander(summary, name):
    blamed = [(row["name"], edge) for row in summary["tasks"] for edge in row["waits_for"]
              if edge["name"] == name]
    assert blamed == []
    assert any(entry["name"] == name for entry in summary["total"]["queued_behind"])
