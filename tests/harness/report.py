"""The JSON Lines of one run."""

import json
import math

# What the last reading can find in the total and not yet in a row.
SKEW_NS = 5_000_000
SKEW_EVENTS = 200


def parse_line(line):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(line, parse_constant=refuse)


class Report:
    """`header`, `intervals` and `summary`, checked to come in that order with nothing else."""

    def __init__(self, text):
        lines = [parse_line(line) for line in text.split("\n") if line]
        types = [line["type"] for line in lines]
        assert types == ["header", *["interval"] * (len(lines) - 2), "summary"]
        self.header, *self.intervals, self.summary = lines

    def tasks(self, **fields):
        """The summary's rows with these values: tasks(name="worker")."""
        return [row for row in self.summary["tasks"] if fields.items() <= row.items()]

    def task(self, **fields):
        rows = self.tasks(**fields)
        assert len(rows) == 1, f"{fields} among {[row['name'] for row in self.summary['tasks']]}"
        return rows[0]


def count(row, event="page-faults"):
    return row["counts"][event]


def rate(row, event="page-faults"):
    return row["rates"][event]


def stolen_ns(*intervals):
    """What a hypervisor took from all CPUs. No timer fires then, and the scheduler may bill it."""
    return sum(interval["machine"]["steal_ns"] or 0 for interval in intervals)


def stolen_pct(interval):
    return 100 * stolen_ns(interval) / interval["elapsed_ns"]


def check_rows_add_up(interval):
    """Tasks + idle + unattributed = total, for CPU time and every event with a value."""
    rows = [*interval["tasks"], interval["idle"], interval["unattributed"]]
    total = interval["total"]
    if total["cpu_ns"] is not None:
        assert sum(row["cpu_ns"] or 0 for row in rows) == total["cpu_ns"]
    for event, value in total["counts"].items():
        if value is not None:
            added = sum(count(row, event) or 0 for row in rows)
            if isinstance(added, float):  # an event with a scale is printed as a rounded decimal
                assert math.isclose(added, value, rel_tol=1e-12), event
            else:
                assert added == value, event


def check_sums(report, unattributed=0.02):
    """Rows add up, and the summary leaves at most that share of a total without a row.

    They would also add up if every row were missing. One interval proves nothing: its total and
    its rows are read moments apart, and the next makes up for that.
    """
    for interval in [*report.intervals, report.summary]:
        check_rows_add_up(interval)
    total, rest = report.summary["total"], report.summary["unattributed"]
    if total["cpu_ns"] is not None:
        assert (rest["cpu_ns"] or 0) <= unattributed * total["cpu_ns"] + SKEW_NS, rest
    for event, value in total["counts"].items():
        if value is not None and any(count(row, event) is not None for row in report.tasks()):
            assert (count(rest, event) or 0) <= unattributed * value + SKEW_EVENTS, (event, rest)
