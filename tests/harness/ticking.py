"""The ways of the workload `couples` in which a client's poll times out while it awaits a reply."""

from pytest import approx

from .couples import total_ns

# The share of its sleep that each waits for its server. With "rest" it pauses for as long again.
TICKING_WAYS = {"tcptickpoll": 1, "tcptickepoll": 1, "tcptickpollrest": 0.5}


def check_ticking(summary):
    """For one interval by thread, since timeouts move to the server only within an interval."""
    for way, share in TICKING_WAYS.items():
        row, = (row for row in summary["tasks"] if row["name"] == f"w-{way}"[:15])
        right = [edge for edge in row["waits_for"] if edge["name"] == f"k-{way}"[:15]]
        assert total_ns(right) / total_ns(row["waits_for"]) == approx(share, abs=0.2), row
        assert total_ns(right, "blocked_ns") > 0.9 * total_ns(right), row
