"""Text, CSV, folded stacks and expectations from the real program, under awkward conditions."""

import csv
import io
import re
import shutil
import subprocess
import time
import unicodedata

import pytest

from harness import check_rows_add_up, count, needs_perf, rate

HOSTILE_NAMES = [b"plain", b"a) R 1 (b", b"", b"\x1b[31mred", b"a\nb", "日本語".encode(),
                 "a日本語日本".encode(), b"cut\xe6\x9c",
                 "🚀".encode(), b'=1+1,"x"', "\u202eevil".encode()]


def cells(text):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


def records(text, separator=","):
    header, *lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    return [dict(zip(header, line, strict=True)) for line in lines]


def output(result):
    assert result.status == 0, result.stderr
    return result.stdout


@pytest.fixture
def recording(lab):
    """Records the given workloads, so that every format can be held to the same numbers."""
    def record(workloads, *arguments):
        pids = ",".join(str(workload.pid) for workload in workloads)
        report = lab.measure("-p", pids, "-I", 200, "-n", 3, "--record", "run.rec", *arguments)
        return report, lambda *options, **how: lab.run("--replay", "run.rec", *options, **how)
    return record


def test_hostile_names_stay_text_in_every_format(lab, recording):
    workloads = [lab.workload("named", name) for name in HOSTILE_NAMES]
    report, replay = recording(workloads)

    plain = report.task(name="plain")
    for workload, name in zip(workloads, HOSTILE_NAMES):
        row = report.task(pid=workload.pid)
        assert row["name"].rstrip("\ufffd") == name.decode(errors="ignore")
        assert row["ppid"] == plain["ppid"]
        assert rate(row) == pytest.approx(rate(plain), rel=0.3)

    text = output(replay("-b", "--summary"))
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text)
    assert "␛[31mred" in text and "a␊b" in text and "cut��" in text
    pids = {"PID", *(str(workload.pid) for workload in workloads)}
    totals = text.split("Totals\n")[1]
    table = [line for line in totals.splitlines() if pids & set(line.split()[:1])]
    assert len(table) == len(pids) and len({cells(line) for line in table}) == 1

    ascii_text = output(replay("-b", "--summary", env={"LC_ALL": "C"}))
    assert ascii_text.isascii() and "?[31mred" in ascii_text and "a????" in ascii_text

    lines = output(replay("-x,", "--summary"))
    names = [record["name"] for record in records(lines) if record["row"] == "task"]
    assert len(names) == len(HOSTILE_NAMES) and "'=1+1,\"x\"" in names and "a␊b" in names
    assert lines == output(replay("-x,", "--summary", env={"LC_ALL": "C"}))


@pytest.mark.parametrize("group_by", ["name", "process"])
def test_a_summary_keeps_work_under_the_name_that_did_it(lab, group_by):
    script = 'while [ ! -e go ]; do :; done; exec "$0" -d 0.3'
    run = lab.start("-j", "-I", "100ms", "--group-by", group_by, "--",
                    "sh", "-c", script, lab.program("spin"))
    run.header()
    run.interval(lambda interval: interval["seq"] >= 4)
    (lab.directory / "go").touch()
    report = run.finish().report
    by_name = {}
    for row in (row for interval in report.intervals for row in interval["tasks"]):
        name = row["name"] if group_by == "name" else "spin"
        by_name[name] = by_name.get(name, 0) + row["cpu_ns"]
    assert {row["name"]: row["cpu_ns"] for row in report.summary["tasks"]} == by_name
    assert len(by_name) == (2 if group_by == "name" else 1)


def test_formats_agree_on_the_numbers(lab, recording):
    report, replay = recording([lab.workload("faulter", 1000)], "-M", "half=page-faults/2")
    total = report.summary["total"]
    assert total["metrics"]["half"] == count(total) / 2 > 0

    totals = [record for record in records(output(replay("-x", "\\t")), "\t")
              if record["row"] == "total"]
    for record, line in zip(totals, [*report.intervals, report.summary], strict=True):
        assert (record["type"], record["time"]) == (line["type"], line["time"])
        assert int(record["page-faults"]) == count(line["total"])
        assert float(record["page-faults/s"]) == rate(line["total"])
        assert float(record["half"]) == line["total"]["metrics"]["half"]

    text = output(replay("-b", "--summary", "--per", "cpu"))
    assert "FAULTS/cpu-s" in text and "FAULTS/s" not in text
    figures = re.search(r"^ +page-faults +(\S+) +(\S+) +(\S+) +\S+ +\S+ +±", text, re.M).groups()
    assert [float(figure.strip("~").replace(",", "")) for figure in figures] == pytest.approx(
        [count(total), rate(total), count(total) * 1e9 / total["cpu_ns"]], rel=0.001)


@pytest.mark.parametrize("options", [("--top", 1), ("--filter", "two")])
def test_hidden_rows_are_accounted_for(lab, recording, options):
    _, replay = recording([lab.workload("named", name) for name in ("one", "two", "three")])
    summary = replay("-j", *options).report.summary
    assert len(summary["tasks"]) == 1 and summary["others"]["rows"] == 2
    check_rows_add_up({**summary, "tasks": [*summary["tasks"], summary["others"]]})
    assert re.search(r"×2 +others", output(replay("-b", *options)))


def test_clocks_place_an_interval_on_other_timelines(lab):
    faulter = lab.workload("faulter", 1000)
    clocks = {"monotonic": time.CLOCK_MONOTONIC, "monotonic_raw": time.CLOCK_MONOTONIC_RAW,
              "boottime": time.CLOCK_BOOTTIME, "realtime": time.CLOCK_REALTIME}
    before = {name: time.clock_gettime_ns(clock) for name, clock in clocks.items()}
    interval = lab.measure("-p", faulter.pid, "-I", 50, "-n", 1).intervals[0]
    for name, clock in clocks.items():
        pair = interval["clocks"][name]
        assert before[name] < pair["value_ns"] < time.clock_gettime_ns(clock)
        assert interval["start_ns"] < pair["reference_ns"] < time.monotonic_ns()
    assert interval["suspended_ns"] == 0


@pytest.mark.parametrize("conditions, status, words", [
    (["page-faults/s < 1M", "page-faults > 0"], 0, r"ok: .*< 1M; measured page-faults/s = ~?\d"),
    (["page-faults > 0", "page-faults/s < 10"], 3,
     r"FAILED: .*< 10; measured page-faults/s = ~?\d"),
    (["page-faults / (0 * cpu%) < 1"], 3, "CANNOT JUDGE.*division by zero"),
    (["page-faults"], 2, "expected a comparison"),
    (["page-fautls/s < 1"], 2, "page-faults"),
])
def test_expectations_set_the_exit_status(lab, conditions, status, words):
    result = lab.run("--summary", "-e", "context-switches",
                     *(f"--expect={condition}" for condition in conditions),
                     lab.program("faulter"), "-d", 0.2, 1000)
    assert result.status == status, result.stderr
    assert re.search(words, result.stderr)


def test_nothing_measured_is_no_success(lab):
    result = lab.run("-j", "-D", "10s", "--expect", "page-faults < 1", "true")
    assert result.status == 3 and "nothing was measured" in result.stderr
    assert count(result.report.summary["total"]) is None


@needs_perf
def test_folded_stacks_and_text_hold_the_profile(lab):
    text = output(lab.run("--summary", "-g", "--sample-event", "cpu-clock", "--folded", "stacks",
                          "--record", "run.rec", lab.program("spin"), "-d", 0.5))
    assert re.search(r"profile: cpu-clock.*frequency 997 Hz.*lost \d", text)
    assert re.search(r"FUNCTION\n.* hot_a\n", text)
    stacks = [line.rsplit(" ", 1) for line in (lab.directory / "stacks").read_text().splitlines()]
    profile = lab.measure("--replay", "run.rec").summary["profile"]
    assert sum(int(weight) for _, weight in stacks) == profile["weight"]
    heaviest = max(stacks, key=lambda stack: int(stack[1]))[0]
    assert re.fullmatch(r"spin;.*hot_a(;\w+_\[i\])*", heaviest)


def test_a_comma_decimal_locale_changes_nothing(lab):
    if not shutil.which("localedef") or subprocess.run(
            ["localedef", "-i", "de_DE", "-f", "UTF-8", lab.directory / "de_DE.UTF-8"]).returncode:
        pytest.skip("cannot build the de_DE locale: install the locale sources")
    german = {"LOCPATH": lab.directory, "LC_ALL": "de_DE.UTF-8"}
    assert lab.spawn("printf", "%.1f", 1, env=german).finish().stdout == "1,0"

    report = lab.measure("-p", lab.workload("faulter", 1000).pid, "-d", "0.1", "-n", 2,
                         "-M", "x=0.5", "--record", "run.rec", env=german)
    assert report.summary["total"]["metrics"]["x"] == 0.5
    for option in ("-j", "-x,", "-b"):
        assert (output(lab.run("--replay", "run.rec", option, env=german))
                == output(lab.run("--replay", "run.rec", option)))


@pytest.mark.parametrize("option", ["-b", "-j", "-x,"])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(lab, option):
    arguments = (option, "-I", 20, "-p", lab.workload("faulter", 1000).pid)
    ratetop = lab.start(*arguments)
    for _ in range(3):
        ratetop.line()
    ratetop.popen.stdout.close()
    assert ratetop.popen.wait(20) == 0 and "pipe" not in ratetop.stderr

    result = lab.run(*arguments, "-o", "/dev/full")
    assert result.status == 1 and result.stderr.count("No space left") == 1


@needs_perf
def test_hostile_files_symbols_and_arguments_stay_text_everywhere(lab):
    hostile = b"\x1b[31m\n\x07\xc2\x9b\xff\xe2\x80\xae;x"
    shown = "␛[31m␊␇���;x"
    program = bytes(lab.directory) + b"/" + hostile
    subprocess.run(["objcopy", "--redefine-sym", b"hot_a=hot" + hostile, lab.program("spin"),
                    program], check=True)
    target = lab.spawn(program, env={"WORKLOAD_SAYS_READY": 1})
    assert target.line() == "ready"
    live = lab.run("-F", 997, "-n", 1, "-I", 200, "--record", "run.rec", "-p", target.pid)
    assert shown in output(lab.run("true", hostile))
    replays = [lab.run("--replay", "run.rec", *options)
               for options in (["-j"], ["-x,"], ["--folded", "-"], ["--prometheus", "run.prom"])]
    texts = [output(result) + result.stderr for result in (live, *replays)]
    for text in (*texts, (lab.directory / "run.prom").read_text()):
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text.replace("\r\n", "\n"))
    assert re.search(f"{re.escape(shown)} +hot{re.escape(shown)}$", texts[0], re.MULTILINE)
    assert f";hot{shown.replace(';', ':')} " in texts[3]
    lab.screen("--replay", "run.rec", size=(120, 30)).wait_for(re.escape("hot" + shown))
