"""call: and usdt: events, against workloads that know their counts."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.binaries import build, tool
from harness.calls import (DEFINITIONS, KINDS, X86_KINDS, ask, check_kinds, require_uprobes,
                           start_callee, total)
from harness.machine import NOBODY, wait_until
from harness.report import count

CPP = """
namespace shop {
struct Cart { [[gnu::noinline]] void add(int); [[gnu::noinline]] void add(double); };
volatile int sink;
void Cart::add(int n) { sink += n; }
void Cart::add(double) { sink++; }
template <class A, class B> __attribute__((noinline)) void pay(A, B) { sink--; }
}
int main() { shop::Cart cart; for (int i = 0; i < 7; i++) cart.add(i); cart.add(.5);
             shop::pay(1, 'a'); shop::pay(2, 'b'); }
"""


@pytest.fixture(autouse=True)
def uprobes():
    require_uprobes()


def definitions_of(pid):
    return re.findall(rf"ratetop_{pid}_\S+", DEFINITIONS.read_text())


def changed_code(pid):
    """How many bytes of the process's program differ from its file."""
    program = os.readlink(f"/proc/{pid}/exe")
    line = next(line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and line.endswith(program))
    start, end = (int(part, 16) for part in line[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory, open(program, "rb") as file:
        memory.seek(start)
        file.seek(int(line[2], 16))
        return sum(a != b for a, b in zip(memory.read(end - start), file.read(end - start)))


def watch(lab, pid, *options):
    watcher = lab.start("-j", "-I", "50ms", "-p", pid, *options)
    watcher.header()
    watcher.interval()
    return watcher


@pytest.mark.parametrize("source", ["bpf", "cpu", "task"])
def test_every_thread_and_child_is_counted_from_its_birth(lab, source):
    lab.require_source(source)
    report = lab.measure("--source", source, "-H", "-e", "call:counted",
                         "-M", "half=call:counted/2", "--expect", "call:counted == 1500",
                         "--", lab.program("callee"), "family", 300)
    assert total(report) == 1500
    rows = [count(row, "call:counted") for row in report.summary["tasks"]]
    assert sum(rows) == 1500 and all(calls % 300 == 0 for calls in rows)


def test_children_that_share_a_cpu_keep_their_probes(lab):
    script = f"{lab.program('callee')} brood 50"
    report = lab.measure("-e", "call:counted", "--", "sh", "-c", script)
    assert total(report) == 450


def test_ifuncs_semaphores_and_awkward_first_instructions(lab):
    has_avx = " avx " in Path("/proc/cpuinfo").read_text()
    events = [*KINDS, *X86_KINDS, *["call:vector_first"] * has_avx]
    report = lab.measure("-e", ",".join(events), "--", lab.program("callee"), "kinds", 200)
    check_kinds(report, 200)
    assert not has_avx or total(report, "call:vector_first") == 200


@pytest.mark.parametrize("event, status, words", [
    ("call:countedd", 2, "or call:counted?"),
    ("call:only_inlined", 2, "only inlined"),
    ("call:libnothing:f", 2, "give its path"),
    ("usdt:callee:guardd", 2, "did you mean usdt:callee:guarded?"),
    *[("call:lock_first", 1, "cannot step over")] * bool(X86_KINDS),
])
def test_what_cannot_be_counted_says_why(lab, event, status, words):
    result = lab.run("-j", "-e", event, "--", lab.program("callee"), "alone", 1)
    assert (result.status, words in result.stderr) == (status, True), result.stderr


def test_an_ordinary_user_is_told_the_privilege(lab):
    result = lab.run("-j", "-e", "call:counted", "--", lab.program("callee"), "alone", 1,
                     user=NOBODY)
    assert result.status == 1 and "needs root" in result.stderr


def test_cpp_names_from_a_separate_debug_file(lab):
    source, program = lab.directory / "shop.cpp", lab.directory / "shop"
    source.write_text(CPP)
    tool("g++", "-O1", "-o", program, source)
    tool("objcopy", "--only-keep-debug", program, f"{program}.debug")
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    refusal = lab.run("-j", "-e", "call:shop::Cart::add", "--", program).stderr
    assert "'call:shop::Cart::add(int)'" in refusal and "add(double)'" in refusal
    report = lab.measure("-e", "call:shop::Cart::add(int),call:shop:shop::pay<int, char>",
                         "--expect", "'call:shop::Cart::add(int)' == 7", "--", program)
    assert total(report, "call:shop:shop::pay<int,char>") == 2


def test_a_library_that_is_loaded_later(lab):
    source = lab.directory / "plugin.c"
    source.write_text("volatile int sink; void plugged(void) { sink++; }")
    library = build(lab.directory / "libplugin.so", source, "-shared", "-fPIC")
    events = "call:libplugin:plugged", f"call:{library}:plugged"
    report = lab.measure("-e", ",".join(events), "--expect", f"{events[1]} == 40", "--",
                         lab.program("callee"), "plugin", 40, library)
    assert [total(report, event) for event in events] == [40, 40]


def test_a_deleted_program_in_a_container_and_not_its_twin(lab):
    prefix = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
    lab.require_prefix(prefix, "namespaces")
    program = shutil.copy(lab.program("callee"), lab.directory / "doomed")
    twin = start_callee(lab, program, "serve", 100)
    boxed = start_callee(lab, program, "serve", 100, prefix=prefix)
    inside = int(Path(f"/proc/{boxed.pid}/task/{boxed.pid}/children").read_text())
    os.unlink(program)
    control = lab.control()
    watcher = watch(lab, inside, "--exact", control.option)
    control.send("add-event call:counted")
    watcher.interval(lambda interval: "call:counted" in interval["total"]["counts"])
    ask(twin)
    ask(boxed)
    assert total(watcher.stop().report) == 500


def test_a_file_that_is_overwritten_loses_its_probe(lab):
    callee = start_callee(lab, lab.program("callee"), "serve", 1)
    unused = Path(shutil.copy(lab.program("callee"), lab.directory / "unused"))
    event = f"call:{unused}:counted"
    watcher = watch(lab, callee.pid, "-e", event)
    shutil.copyfile(lab.program("spin"), unused)
    watcher.interval(lambda interval: count(interval["total"], event) is None)
    assert "overwritten" in watcher.stop().stderr


def test_nothing_stays_behind_after_kill_9(lab):
    callee = start_callee(lab, lab.program("callee"), "serve", 1)
    twin = start_callee(lab, lab.program("callee"), "serve", 1)
    watcher = watch(lab, callee.pid, "-e", "call:counted,usdt:callee:guarded")
    assert definitions_of(watcher.pid) and changed_code(callee.pid) >= 3 and ask(callee)[1] > 0
    assert changed_code(twin.pid) == 0 and ask(twin)[1] == 0
    os.killpg(watcher.pid, signal.SIGKILL)
    watcher.finish()
    assert changed_code(callee.pid) == 0 and ask(callee)[1] == 0
    wait_until(lambda: not definitions_of(watcher.pid), "the definitions to go")


def test_a_hot_probe_is_in_place_for_part_of_the_time(lab):
    callee = start_callee(lab, lab.program("callee"), "spin", 2000)
    watcher = watch(lab, callee.pid, "-e", "call:counted")
    interval = watcher.interval(lambda each: "call:counted" in each["total"].get("quality", {}))
    assert interval["total"]["quality"]["call:counted"] == "scaled"
    wait_until(lambda: changed_code(callee.pid) == 0, "the breakpoint to be lifted")
    watcher.stop()
    exact = lab.measure("-p", callee.pid, "--exact", "-e", "call:counted", "--duration", "200ms")
    assert total(exact) > 0 and "call:counted" not in exact.summary["total"].get("quality", {})


@pytest.mark.parametrize("source", ["bpf", "task"])
def test_samples_show_the_caller(lab, source):
    lab.require_source(source)
    folded = lab.directory / "stacks"
    lab.measure("--source", source, "-g", "--sample-event", "call:counted", "--folded", folded,
                "--", lab.program("callee"), "family", 100)
    stacks = [line.rsplit(" ", 1) for line in folded.read_text().splitlines()]
    assert all(stack.endswith(";make_calls;counted") for stack, _ in stacks), stacks
    assert sum(int(weight) for _, weight in stacks) == 500


def test_the_list_offers_a_targets_functions_and_probes(lab):
    callee = start_callee(lab, lab.program("callee"), "serve", 1)
    listed = map(json.loads, lab.run("--list", "-j", "-p", callee.pid).stdout.splitlines())
    states = {entry["name"]: entry["state"] for entry in listed}
    for name in "call:counted", "call:libc:malloc", "usdt:callee:guarded":
        assert states[name] == "ok"
    names = lab.run("--list-names", "usdt:callee", "--", lab.program("callee")).stdout
    assert names == "usdt:callee:guarded\n"


def test_a_key_in_the_profile_counts_the_function(lab):
    callee = start_callee(lab, lab.program("callee"), "spin", 1_000_000)
    screen = lab.screen("-p", callee.pid, "-I", "100ms", size=(120, 30))
    screen.wait_for("counted")
    screen.keys("Tab")
    screen.wait_for("count calls")
    screen.type("#")
    screen.wait_for(lambda text: "CALLS/s" in text and re.search(r"~[\d.]+[mµ]s +counted", text))
    screen.keys("e")
    screen.type("guarded")
    screen.wait_for("usdt:callee:guarded")
