"""What tests/workloads/talker.c sends, for the tests of --net here and in guests."""

WAYS = ["write", "msg", "mmsg", "sendfile", "splice", "mixed", "uring"]
PATHS = [f"{protocol}{family}-{way}" for protocol in ("tcp", "udp") for family in "46m"
         for way in WAYS]
BYTES = {"tcp": 300_020, "mpt": 300_020, "udp": 20_020}


def traffic(row):
    return row["net_sent_bytes"], row["net_received_bytes"]


def check_path(rows, path, may_skip_hooks=False):
    """Both ends of the path have all its bytes, on the loopback interface, and no mark."""
    size = BYTES[path[:3]]
    for name, (sent, received) in {f"s-{path}": (size, 0), f"r-{path}": (0, size)}.items():
        (row,) = [row for row in rows if row["name"] == name]
        if may_skip_hooks and row["quality"].get("net_sent_bytes") == "estimated":
            assert row["net_sent_bytes"] <= sent and row["net_received_bytes"] <= received, name
            continue
        assert traffic(row) == (sent, received), name
        marked = [field for field in row["quality"] if field.startswith("net_")]
        placed = row["net_by_interface"]
        # A reader on another CPU can take a datagram before the hook has seen its interface.
        if path.startswith("udp") and marked == ["net_by_interface"]:
            assert [entry["name"] for entry in placed] == ["lo", None], name
            assert sum(entry["sent_bytes"] for entry in placed) == sent, name
            assert sum(entry["received_bytes"] for entry in placed) == received, name
            continue
        assert placed == [{"name": "lo", "sent_bytes": sent, "received_bytes": received}], name
        assert not marked, name


def check_received(row, size, may_be_marked=False):
    """The interface of an MPTCP socket is not known, so only its bytes are checked."""
    marked = row["quality"].get("net_received_bytes") == "estimated"
    assert (may_be_marked and marked) or (row["net_received_bytes"], marked) == (size, False), row
