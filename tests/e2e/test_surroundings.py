"""Containers and limits: each refusal is named rightly, and none turns into a wrong number."""

import errno
import os

import pytest
from pytest import approx

from harness import NOBODY, count, needs_bpf, needs_root, perf_allowed, rate

BRIEFLY = ["-j", "--duration", "200ms"]
STEADY = approx(1000, rel=0.25)


def with_proc(lab, mount):
    """The words that run a command with its own mount on /proc."""
    prefix = ["unshare", "-m", "sh", "-c", f'mount {mount} /proc && exec "$@"', "sh"]
    if lab.spawn(*prefix, "true").finish().status != 0:
        pytest.skip("needs a mount namespace")
    return prefix


def refusal(result):
    assert (result.status, result.stdout) == (1, ""), result.stderr
    return result.stderr


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS])
def test_a_seccomp_filter_is_named_and_proc_is_read(lab, code):
    faulter = lab.workload("faulter", 1000)
    prefix = [lab.program("confine"), code]
    for target in ([], ["-p", faulter.pid]):
        result = lab.run(*BRIEFLY, *target, prefix=prefix)
        assert "seccomp blocks perf_event_open" in result.stderr
        assert rate(result.report.task(pid=faulter.pid)) == STEADY


@needs_bpf
@pytest.mark.parametrize("code, cause", [
    (errno.EPERM, "seccomp blocks the bpf"), (errno.ENOSYS, "seccomp blocks the bpf"),
    (errno.EACCES, "SELinux"),
])
def test_root_is_told_once_why_bpf_is_not_used(lab, code, cause):
    prefix = [lab.program("confine"), "-b", code]
    for more in ([], ["--waits"]):
        result = lab.run(*BRIEFLY, "-I", "50ms", *more, prefix=prefix)
        assert result.report.header["source"] == "cpu"
        assert result.stderr.count(cause) == 1 and "5.15" not in result.stderr
    assert cause not in lab.run(*BRIEFLY, "--source", "cpu", prefix=prefix).stderr


@needs_bpf
def test_bpf_is_not_mentioned_to_those_who_have_it_or_cannot_expect_it(lab):
    for user in (None, NOBODY):
        assert "bpf" not in lab.run(*BRIEFLY, user=user).stderr.lower()


@needs_bpf
def test_a_root_without_capabilities_is_not_told_to_use_sudo(lab):
    result = lab.run("--source", "bpf", prefix=["setpriv", "--bounding-set=-bpf,-sys_admin"])
    assert "this root lacks" in refusal(result) and "sudo" not in result.stderr


def test_a_target_that_is_not_dumpable_is_named_and_read_from_proc(lab):
    if not perf_allowed(NOBODY):
        pytest.skip("an ordinary user has no perf events here")
    target = lab.workload("lives", "is-not-dumpable", user=NOBODY)
    result = lab.run("-j", "-n", 1, "-I", "10ms", "-p", target.pid, user=NOBODY)
    assert f"pid {target.pid} is not dumpable" in result.stderr
    assert result.report.header["source"] == "proc"


def test_any_number_of_descriptors_gives_the_right_rate_or_the_right_error(lab):
    faulters = [lab.workload("faulter", 100, 100) for _ in range(10)]
    pids = ",".join(str(faulter.pid) for faulter in faulters)
    runs = {limit: lab.start("-j", "--duration", "500ms", "-p", pids,
                             prefix=["prlimit", f"--nofile={limit}"])
            for limit in (8, 10, 12, 17, 18, 19, 22, 28, 40)}
    needed = 8 + int(refusal(runs[8].finish()).split("raise ulimit -n by at least ")[1])
    assert needed <= 22
    for limit, run in runs.items():
        result = run.finish()
        if limit < needed:
            assert f"raise ulimit -n by at least {needed - limit}" in refusal(result)
        else:
            assert rate(result.report.summary["total"]) == STEADY, limit


@needs_root
def test_a_missing_or_foreign_proc_is_refused(lab):
    missing = with_proc(lab, "-t tmpfs none")
    if os.environ.get("SANITIZED") == "1":
        pytest.skip("the sanitizers need /proc themselves")
    for arguments in (BRIEFLY, ["true"], ["--doctor"]):
        assert "/proc is not mounted" in refusal(lab.run(*arguments, prefix=missing))
        assert "another pid namespace" in refusal(lab.run(*arguments, prefix=["unshare", "-pf"]))


@needs_root
@pytest.mark.parametrize("level", [1, 2])
def test_hidden_tasks_are_not_taken_for_idle_or_ended(lab, level):
    how = {"prefix": with_proc(lab, f"-t proc -o hidepid={level} proc"), "user": NOBODY}
    hidden, own = lab.workload("faulter", 1000), lab.workload("faulter", 1000, user=NOBODY)
    assert "hidepid" in refusal(lab.run(*BRIEFLY, "-p", hidden.pid, **how))
    assert "hidepid" in refusal(lab.run(*BRIEFLY, "-u", "root", **how))
    machine = lab.run(*BRIEFLY, **how)
    assert "hidepid" in machine.stderr
    assert rate(machine.report.task(pid=own.pid)) == STEADY


@needs_root
@pytest.mark.parametrize("source", ["bpf", "cpu", "task"])
@pytest.mark.parametrize("offset_s", [1000, -5])
def test_a_time_namespace_changes_nothing(lab, source, offset_s):
    lab.require_source(source)
    prefix = ["unshare", "--fork", "--time", f"--monotonic={offset_s}"]
    if lab.spawn(*prefix, "true").finish().status != 0:
        pytest.skip("needs a time namespace")
    report = lab.measure("--source", source, "--sample-event", "page-faults", "-c", 10,
                         lab.program("faulter"), "-d", 0.1, 40_000, prefix=prefix)
    assert count(report.task(name="faulter")) == approx(4000, abs=200)
    assert report.summary["profile"]["weight"] == approx(4000, abs=200)


@needs_root
def test_an_unreadable_sysctl_is_not_blamed_on_a_security_policy(lab):
    if perf_allowed(NOBODY, cpu_wide=True):
        pytest.skip("an ordinary user is refused nothing here")
    result = lab.run(*BRIEFLY, prefix=with_proc(lab, "-t proc -o subset=pid proc"), user=NOBODY)
    assert result.status == 0 and "probably perf_event_paranoid" in result.stderr
