"""Exits, errors, descriptors and the limits of cgroup v2, on each kernel."""

import pytest
from pytest import approx

from debian import BPF_KERNELS, boot, parameters

MIB = 1 << 20
SCRIPT = """
cd /sys/fs/cgroup
echo '+memory +pids' >cgroup.subtree_control
mkdir outer forks
echo +memory >outer/cgroup.subtree_control
echo +pids >forks/cgroup.subtree_control
mkdir outer/inner outer/high forks/inner
echo 32M >outer/memory.max
echo 512M >outer/inner/memory.max
echo 24M >outer/high/memory.high
echo 4 >forks/pids.max
cd /tmp
cat >work <<'END'
limited ends
limited fail 200
(echo 0 >/sys/fs/cgroup/forks/inner/cgroup.procs; exec limited forks 25)
(echo 0 >/sys/fs/cgroup/outer/inner/cgroup.procs; exec limited ooms 2)
END
keep work ratetop -j --syscalls -- sh work
cp /sys/fs/cgroup/outer/memory.events.local /out/events

WORKLOAD_SAYS_READY=1 in_cgroup outer/high limited hold 600 1000 8 >few &
few=$!
ulimit -n 200000
WORKLOAD_SAYS_READY=1 limited hold 100000 200000 0 >many &
many=$!
until_true grep -q ready few
until_true grep -q ready many
keep bpf ratetop -j -d 0.2 -n 1 -p $few,$many
keep proc ratetop -j -d 0.2 -n 1 -p $few,$many --source proc
"""


@pytest.fixture(scope="module", params=parameters(BPF_KERNELS, "limits"))
def guest(request):
    return request.param, boot(request.param, SCRIPT, expected="invoked oom-killer")


def cgroups(report):
    return {row["path"]: row for row in report.summary["cgroups"]}


def test_each_process_ends_once(guest):
    total = guest[1].report("work").summary["total"]
    ends = {(end["status"], end["signal"], end["oom"]): end["count"] for end in total["exits"]}
    del ends[0, None, False]
    assert ends == {(None, "SIGSEGV", False): 12, (7, None, False): 5, (3, None, False): 1,
                    (4, None, False): 1, (None, "SIGKILL", False): 2 + 3,
                    (None, "SIGKILL", True): 2}


def test_errors_and_empty_calls_are_counted(guest):
    total = guest[1].report("work").summary["total"]
    errors = {(error["syscall"], error["errno"]): error["count"] for error in total["errors"]}
    assert (errors["dup", "EMFILE"], errors["dup", "EBADF"]) == (200, 400)
    assert errors["read", "EINTR"] == 3
    assert not [call for call, _ in errors if call == "rt_sigreturn"]
    assert {"syscall": "ppoll", "count": 200} in total["empty_calls"]


def test_hits_of_limits_are_what_the_cgroups_say(guest):
    _, results = guest
    rows = cgroups(results.report("work"))
    events = dict(line.split() for line in results.files["events"].splitlines())
    assert rows["/outer"]["memory_limit_hits"] == int(events["max"]) > 0
    assert (rows["/forks"]["pids_limit"], rows["/forks"]["forks_refused"]) == (4, 25)


@pytest.mark.parametrize("source", ["bpf", "proc"])
def test_descriptors_and_memory_stand_against_their_limits(guest, source):
    kernel, results = guest
    report = results.report(source)
    few, many = report.task(fd_limit=1000), report.task(fd_limit=200000)
    assert (few["fds"], "fds" in few["quality"]) == (600, False)
    sampled = source == "proc" and kernel.split("-")[0] == "6.1"
    assert many["fds"] == approx(100000, rel=0.05 if sampled else 0)
    assert ("fds" in many["quality"]) == sampled
    assert few["anon_bytes"] == approx(8 * MIB, abs=MIB)
    assert (few["memory_cgroup"], few["memory_limit_bytes"]) == ("/outer/high", 24 * MIB)
    assert few["memory_charged_bytes"] == approx(12.5 * MIB, abs=1.5 * MIB)
    assert many["memory_limit_bytes"] is None
