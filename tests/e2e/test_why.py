"""--why and the findings in each output. `make diagnose` tries the causes themselves."""

import re
import shutil
from pathlib import Path

import pytest

from harness import NOBODY, needs_bpf, wait_until

BRIEFLY = ("--duration", "0.5s", "--no-profile")
HOSTILE = 'a"\x1b[2J\n%s\\'


def wait_for_lock(lab, name="waiter", user=None):
    """Returns a process of that name, once it waits for orders.lock."""
    program = shutil.copy(shutil.which("flock"), lab.directory / name)
    waiter = lab.spawn(program, "orders.lock", "true", user=user)
    waiting = re.compile(rf"-> FLOCK +\w+ +WRITE +{waiter.pid} ")
    wait_until(lambda: waiting.search(Path("/proc/locks").read_text()), "the wait for the lock")
    return waiter


@pytest.mark.parametrize("user", [pytest.param(None, marks=needs_bpf), NOBODY])
def test_a_finding_is_the_same_in_every_output(lab, user):
    holder = lab.spawn("flock", "-F", "orders.lock", "sh", "-c", "echo; exec sleep 60", user=user)
    holder.line()
    waiter = wait_for_lock(lab, user=user)
    live = lab.run("--why", "-j", "-p", waiter.pid, *BRIEFLY, "--record", "why.rec", "--prometheus",
                   "why.prom", "--expect", "findings < 1", user=user)
    assert live.status == 3, live.stderr
    finding, = live.report.summary["findings"]
    assert finding["cause"] == "blocked"
    assert (finding["victim"]["pid"], finding["victim"]["name"]) == (waiter.pid, "waiter")
    assert (finding["culprit"]["pid"], finding["culprit"]["name"]) == (holder.pid, "sleep")
    assert 90 <= finding["lost_pct"] <= 100
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", finding["since"])
    assert (finding["chain"][0]["pid"], finding["chain"][0]["via"]) == (holder.pid, "file-lock")
    assert f"sleep ({holder.pid})" in finding["text"] and "orders.lock" in finding["text"]
    assert str(holder.pid) in finding["advice"]
    if user == NOBODY:
        assert "CAP_BPF" in live.report.summary["findings_unknown"]

    metrics = (lab.directory / "why.prom").read_text()
    gauges = dict(re.findall(r'^ratetop_findings\{.*cause="(.*?)".*\} (\d+)$', metrics, re.M))
    assert (gauges["blocked"], gauges["deadlock"]) == ("1", "0")

    assert lab.measure("--why", "--replay", "why.rec", user=user).summary["findings"] == [finding]
    text = lab.run("--why", "--replay", "why.rec", user=user)
    assert text.status == 0
    words = " ".join(text.stdout.split())
    assert f"1. blocked: {finding['text']}" in words and finding["advice"] in words


@needs_bpf
def test_a_command_that_only_sleeps_has_no_fault(lab):
    result = lab.run("--why", "--no-profile", "--expect", "findings < 1", "--", "sleep", "1")
    assert result.status == 0, result.stdout + result.stderr
    assert re.search(r"1\. idle: sleep \(\d+\) has (nothing|little) to do", result.stdout)


@needs_bpf
def test_the_children_of_a_namesake_are_not_in_the_target(lab):
    for name, program in ("namesake", "sh"), ("ours", "true"), ("theirs", "true"), ("both", "true"):
        shutil.copy(shutil.which(program), lab.directory / name)
    lab.spawn("./namesake", "-c", "echo; while :; do ./theirs; ./both; echo >>ticks; done").line()
    script = """for _ in 1 2 3; do
        ./namesake -c './ours; ./both; :'; : >ticks; until [ -s ticks ]; do sleep 0.01; done
    done"""
    rows = lab.measure("--why", "--no-profile", "--", "sh", "-c", script).summary["tasks"]

    def chosen(name):
        return sum(row.get("folded") or 1 for row in rows if row["name"] == name and row["chosen"])

    assert any(row["name"] == "theirs" for row in rows)
    assert (chosen("ours"), chosen("both"), chosen("theirs")) == (3, 3, 0)


def test_names_stay_text(lab):
    lab.spawn("flock", "orders.lock", "sh", "-c", "echo; exec sleep 60").line()
    waiter = wait_for_lock(lab, HOSTILE)
    report = lab.measure("--why", "-p", waiter.pid, *BRIEFLY, "--record", "why.rec")
    finding = report.summary["findings"][0]
    assert finding["victim"]["name"] == HOSTILE and HOSTILE in finding["text"]
    text = lab.run("--why", "--replay", "why.rec").stdout
    assert re.search(rf'^1\. blocked: a".*%s\\+ \({waiter.pid}\) waits', text, re.M), text
    assert "\x1b" not in text
