"""What a run reads follows from its options and commands, and a probe from one table."""

import re

import pytest

from harness import needs_bpf

PROBES = {"waits": "y", "syscalls": "s"}
FEW_DESCRIPTORS = ["prlimit", "--nofile=30"]


@needs_bpf
@pytest.mark.parametrize("probe", PROBES)
def test_a_probe_has_an_option_a_config_key_and_a_command(lab, probe):
    watch = ("-I", 20, "-p", lab.workload("faulter", 1000).pid)
    (lab.directory / "mine.ini").write_text(f"{probe} = yes\n")
    for way in (f"--{probe}", "--config=mine.ini"):
        assert PROBES.keys() & lab.measure(way, "-n", 1, *watch).intervals[0]["total"] == {probe}
    control = lab.control()
    process = lab.start("-j", control.option, *watch)
    assert not PROBES.keys() & process.interval()["total"]
    control.send(f"{probe} on")
    process.interval(lambda interval: PROBES.keys() & interval["total"] == {probe})
    control.send(f"{probe} off")
    process.interval(lambda interval: probe not in interval["total"])


@needs_bpf
@pytest.mark.parametrize("config", ["", "syscalls = yes"])
def test_why_bpf_was_refused_is_noted_once(lab, config):
    (lab.directory / "mine.ini").write_text(config)
    control = lab.control()
    process = lab.start("-j", "-I", 20, "--config=mine.ini", control.option,
                        "-p", lab.workload("faulter", 1000).pid, prefix=FEW_DESCRIPTORS)
    assert process.header()["source"] != "bpf"
    assert "BPF" in control.ask("syscalls on")
    control.send("waits on")
    notes = process.interval(lambda interval: "waits" in interval["total"])["notes"]
    assert sum("BPF" in note for note in notes) == 1, notes
    assert sum("why tasks sleep is not known" in note for note in notes) == 1, notes


def test_a_rewind_has_the_columns_that_did_not_fit(lab):
    spin = lab.workload("spin")
    terminal = lab.screen("-p", spin.pid, "-I", "50ms", "--no-profile", size=(44, 20))
    clocks = set()
    assert "DISK" not in terminal.wait_for(r"CPU%[\s\S]*spin")
    terminal.wait_for(lambda screen: clocks.add(screen) or len(clocks) > 8)
    terminal.keys("[", "[")
    terminal.wait_for("live")
    terminal.resize(200, 20)
    screen = terminal.wait_for("DISKWR/s")
    heading = next(line for line in screen.splitlines() if "DISKWR/s" in line)
    row = next(line for line in screen.splitlines() if re.match(rf"\W*{spin.pid} ", line))
    for title in ("DISKRD/s", "DISKWR/s"):
        assert row[:heading.index(title) + len(title)].split()[-1] == "0", screen
