"""Checks a row's `io` against what the workload `mover` says that it did."""


def io_of(row):
    return {(entry["kind"], entry["name"]): entry for entry in row["io"]}


def check_moved(report, moved):
    """`moved` is the text of the workload's file of that name."""
    expected = {(kind, name): (int(read), int(written))
                for kind, name, read, written in (line.split("\t") for line in moved.splitlines())}
    total = report.summary["total"]
    found = {key: (entry["read_bytes"], entry["write_bytes"])
             for key, entry in io_of(total).items() if key in expected}
    assert expected and found == expected
    assert "io" not in total["quality"]


def check_many_files(report, count):
    """After `mover files COUNT`."""
    for row in [report.summary["total"], *(interval["total"] for interval in report.intervals)]:
        assert len(row["io"] or []) <= 512
    files = [entry for entry in report.summary["total"]["io"] if entry["kind"] == "file"]
    assert sum(entry["write_bytes"] for entry in files) == 10 * (count + 1000) + 1_000_000
    largest = max((entry for entry in files if entry["name"] != "(others)"),
                  key=lambda entry: entry["write_bytes"])
    assert largest["name"].endswith("/hot")
