"""What a user is told when a kernel refuses: the true cause, and a fix that works there."""

import re

import pytest

from debian import KERNELS, WITHOUT_BPF, boot, parameters

SCRIPT = """
nobody="/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"
with() {
    capabilities=$1
    shift
    $nobody --inh-caps="$capabilities" --ambient-caps="$capabilities" "$@"
}
briefly="ratetop -j -n 1 -I 50ms -e page-faults"

keep root $briefly
keep capable with +bpf,+perfmon $briefly

echo 3 >/proc/sys/kernel/perf_event_paranoid
keep doctor-3 $nobody ratetop --doctor
keep capable-doctor-3 with +bpf,+perfmon ratetop --doctor
keep admin-3 with +sys_admin $briefly

spin &
spin &
keep busy-doctor ratetop --doctor
"""


@pytest.fixture(scope="module", params=parameters(KERNELS, "refusals"))
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def results(kernel):
    return boot(kernel, SCRIPT)


def doctors_line(report, subject):
    """The verdict and the detail, unwrapped."""
    found = re.search(rf"^  (\S+) +{subject}  +(.*(?:\n {{8,}}.*)*)", report, re.MULTILINE)
    return found[1], " ".join(found[2].split())


@pytest.mark.parametrize("user", ["root", "capable"])
def test_those_who_may_use_bpf_have_it_or_are_told_of_an_old_kernel(kernel, results, user):
    source, said = results.report(user).header["source"], results.stderr(user)
    if kernel in WITHOUT_BPF:
        assert source == "cpu" and said.count("needs Linux 5.15") == 1 and "seccomp" not in said
    else:
        assert source == "bpf" and "bpf" not in said.lower()


def test_at_level_3_the_doctor_recommends_only_what_helps(kernel, results):
    report = results.stdout("doctor-3")
    assert "CAP_PERFMON" not in report and "CAP_BPF" not in report
    verdict, detail = doctors_line(report, "BPF")
    assert verdict == "no" and ("5.15" if kernel in WITHOUT_BPF else "CAP_SYS_ADMIN") in detail
    assert results.report("admin-3").header["source"] == ("cpu" if kernel in WITHOUT_BPF else "bpf")


def test_at_level_3_the_doctor_promises_nothing_for_lesser_capabilities(results):
    report = results.stdout("capable-doctor-3")
    assert "CAP_PERFMON is not enough" in doctors_line(report, "whole machine")[1]
    assert doctors_line(report, "BPF")[0] == "no"


def test_the_doctor_finds_every_source_right_on_a_busy_machine(kernel, results):
    report = results.stdout("busy-doctor")
    assert results.status("busy-doctor") == 0, report
    assert len(re.findall("ok +source", report)) == (3 if kernel in WITHOUT_BPF else 4), report
