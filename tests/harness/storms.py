"""A storm of threads and faults under a strict budget.

`churn threads` runs on one CPU while ratetop is stopped. All of it then falls into one grant, and
so exceeds the allowances however slow the machine is.
"""

from pytest import approx

from .report import count

# Each makes 20 faults. One CPU's allowances are 500 threads and 25,000 faults.
THREADS = 2000
FOLLOWED_THREADS = 500


def rows_of(pid, *intervals):
    return [row for interval in intervals for row in interval["tasks"] if row["pid"] == pid]


def check_storm(report, pid, faults):
    """`report` is by thread, and `faults` is churn's own count."""
    rows = rows_of(pid, *report.intervals)
    summed = [row for row in rows if row["name"] == "(ended threads)"]
    assert sum(count(row) or 0 for row in rows) == approx(faults, rel=0.01)
    assert sum(map(count, summed)) >= 20 * (THREADS - FOLLOWED_THREADS)
    assert all(row["quality"]["cpu_ns"] == "estimated" for row in summed)
    notes = " ".join(note for interval in report.intervals for note in interval["notes"])
    assert "page faults are so many" in notes and "threads start so often" in notes
