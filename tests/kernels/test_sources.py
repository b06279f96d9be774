"""Every source, and the screen, on a loaded guest."""

import os
import re

import pytest

from debian import KERNELS, WITHOUT_BPF, boot, kernel_totals, near, parameters, sources_of
from harness import check_rows_add_up, count

WATCH = """
spin & spinner=$!
WORKLOAD_SAYS_READY=1 faulter 2000 50 >/tmp/faulter & faulter=$!
spin & rivals=$!
spin & rivals="$rivals $!"
# An exec has faults that only the kernel's own total counts.
until_true grep -q ready /tmp/faulter
# watch NAME OPTION...: the two subjects work only while ratetop counts. Their rivals rest while it
# loads its program, which would take four times as long.
watch() {
    run=$1
    shift
    freeze $spinner "$run.spin" && freeze $faulter "$run.faulter"
    kill -STOP $rivals
    start -I 500ms "$@"
    kill -CONT $rivals
    pass_intervals 1
    kill -CONT $spinner $faulter
    pass_intervals 5
    freeze $spinner "$run.spin" && freeze $faulter "$run.faulter"
    pass_intervals 2
    stop
    echo $spinner >/out/spinner
}
"""
SCREEN = """
mkdir /dev/pts && mount -t devpts none /dev/pts
drew() { grep -q "$1" /out/screen; }
(until_true drew faulter && printf y && until_true drew queued; printf q) |
    TERM=xterm keep screen /bin/script -qefc 'stty cols 160 rows 50; ratetop' /out/screen
"""


@pytest.fixture(scope="module", params=parameters(KERNELS, "sources"))
def guest(request):
    kernel = request.param
    script = WATCH + "".join(f"watch {source} --source {source}\n" for source in sources_of(kernel))
    script += f"watch waits --waits\nkill $rivals\nkill -CONT $spinner $faulter\n{SCREEN}"
    script += "keep launch ratetop -j -- spawner 50 400\n"
    return kernel, boot(kernel, script)


def check_against_kernel(results, name):
    report = results.report(name)
    spinner = report.task(pid=int(results.files["spinner"]))
    truth = kernel_totals(results, f"{name}.spin")
    assert spinner["cpu_ns"] == near(spinner, "cpu_ns", truth["cpu_ns"]), name
    if report.header["source"] != "bpf" and "runq_ns" in spinner["quality"]:
        # From 6.12 these sources withhold a wait that could be the sleep before it.
        assert truth["runq_ns"] / 2 < spinner["runq_ns"] < 1.2 * truth["runq_ns"], name
    else:
        assert spinner["runq_ns"] == near(spinner, "runq_ns", truth["runq_ns"]), name
    faults = kernel_totals(results, f"{name}.faulter")["faults"]
    assert faults > 1000
    faulter = report.task(name="faulter")
    assert count(faulter) == near(faulter, "page-faults", faults), name
    for interval in report.intervals:
        check_rows_add_up(interval)
    return report


def test_every_source_has_the_kernels_own_totals(guest):
    kernel, results = guest
    for source in sources_of(kernel):
        assert check_against_kernel(results, source).header["source"] == source


def test_bpf_has_them_whole_even_where_a_reading_was_late(guest):
    kernel, results = guest
    if kernel in WITHOUT_BPF:
        pytest.skip("this kernel cannot have the bpf source")
    report, truth = results.report("bpf"), kernel_totals(results, "bpf.spin")
    spinner = report.task(pid=int(results.files["spinner"]))
    assert spinner["cpu_ns"] == pytest.approx(truth["cpu_ns"], rel=0.02)
    assert count(report.task(name="faulter")) == kernel_totals(results, "bpf.faulter")["faults"]


def test_waits_are_the_kernels_own_times_and_name_the_rival(guest):
    kernel, results = guest
    report = check_against_kernel(results, "waits")
    spinner = report.task(pid=int(results.files["spinner"]))
    truth = kernel_totals(results, "waits.spin")
    assert spinner["waits"]["running"] == near(spinner, "cpu_ns", truth["cpu_ns"])
    assert spinner["waits"]["queued"] == near(spinner, "runq_ns", truth["runq_ns"])
    if kernel in WITHOUT_BPF:
        assert spinner["waits"]["stopped"] is None
    else:
        assert report.header["source"] == "bpf"
        assert spinner["queued_behind"][0]["cpu_and_task"].split()[1] in ("spin", "faulter")
        # Its sleep outside any call is the time for which the script had stopped it.
        calls = [entry["syscall"] for entry in report.task(name="faulter")["asleep_in"]]
        assert next(filter(None, calls)) == "clock_nanosleep"


def test_a_launch_counts_its_short_children(guest):
    _, results = guest
    assert 20_000 <= count(results.report("launch").summary["total"]) <= 22_500


def test_the_screen_shows_the_load_and_takes_keys(guest):
    _, results = guest
    assert results.status("screen") == 0, results.stderr("screen")
    text = re.sub(r"\x1b[\[(][0-9;?]*[A-Za-z]", " ", results.files["screen"])
    assert all(word in text for word in ("CPU%", "spin", "faulter", "queued"))


@pytest.mark.skipif(not os.environ.get("MANY_CPUS"), reason="only with KERNELS=all")
def test_a_guest_of_64_cpus_has_the_kernels_own_totals():
    results = boot("6.12", WATCH + "watch waits --waits\nwatch cpu --source cpu", cpus=64,
                   memory_mib=2048)
    for name in ("waits", "cpu"):
        assert len(check_against_kernel(results, name).summary["cpus"]) == 64
