"""Cgroups as container runtimes and thread pools make them, under every source."""

import os
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness import count, rate, wait_until

BRIEFLY = ("--duration", "500ms")
TWO_THREADS = """
import mmap, threading, time
def fault(pages):
    while True:
        with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
            memory[::mmap.PAGESIZE] = bytes(pages)
        time.sleep(0.01)
worker = threading.Thread(target=fault, args=(10,))
worker.start()
print(worker.native_id, flush=True)
fault(200)
"""


@pytest.fixture(params=["bpf", "cpu", "task", "proc"])
def source(request, lab):
    lab.require_source(request.param)
    return ("--source", request.param)


def own_place(controller):
    """The test's own cgroup in the v1 tree of that controller, or with "" the root of v2."""
    for mount in map(str.split, Path("/proc/self/mounts").read_text().splitlines()):
        if not os.access(mount[1], os.W_OK):
            continue
        if not controller and mount[2] == "cgroup2":
            return Path(mount[1])
        if controller and mount[2] == "cgroup" and controller in mount[3].split(","):
            for line in Path("/proc/self/cgroup").read_text().splitlines():
                _, controllers, path = line.split(":", 2)
                if controller in controllers.split(","):
                    return Path(mount[1] + path)
    pytest.skip(f"needs a writable cgroup tree: {controller or 'v2'}")


@pytest.fixture
def make_cgroup():
    """Ask for it before `lab`, so that its tasks are ended first."""
    made = []

    def make(path):
        path.mkdir()
        made.append(path)
        return path

    def remove(path):
        try:
            path.rmdir()
        except OSError:
            return False
        return True

    yield make
    for path in reversed(made):
        wait_until(lambda: remove(path), f"{path} to empty")


@pytest.mark.parametrize("controller", ["", "cpu", "pids"])
def test_a_cgroup_of_one_thread_counts_that_thread(make_cgroup, lab, source, controller):
    process = lab.spawn(sys.executable, "-c", TWO_THREADS)
    tid = int(process.line())
    outer = make_cgroup(own_place(controller) / lab.directory.name)
    inner = make_cgroup(outer / "pool")
    (outer / "cgroup.procs").write_text(str(process.pid))
    if not controller:
        (inner / "cgroup.type").write_text("threaded")
    members = inner / ("tasks" if controller else "cgroup.threads")
    members.write_text(str(tid))
    report = lab.measure(*source, "-H", "-G", inner, *BRIEFLY)
    assert report.task()["tid"] == tid and report.task()["cgroup"].endswith("/pool")
    assert 0 < count(report.summary["total"]) == approx(count(report.task()), abs=10)
    assert report.summary["total"]["rss_bytes"] == approx(report.task()["rss_bytes"], rel=0.2)
    assert len(lab.measure(*source, "-H", "-G", outer, *BRIEFLY).tasks()) == 2


@pytest.mark.parametrize("controller,spelling,runtime", [
    ("", "kubepods-pod1.slice:cri-containerd:{}", "containerd"),
    ("", "crio-{}.scope", "crio"),
    ("cpu", "docker-{}.scope", "docker"),
    ("pids", "docker-{}.scope", "docker"),
])
def test_a_container_is_found_and_named(make_cgroup, lab, source, controller, spelling, runtime):
    container_id = os.urandom(32).hex()
    place = make_cgroup(own_place(controller) / spelling.format(container_id))
    make_cgroup(place.with_name(f"crio-conmon-{container_id}.scope"))
    inside = lab.workload("faulter", 1000)
    lab.workload("faulter", 3000)
    (place / "cgroup.procs").write_text(str(inside.pid))
    report = lab.measure(*source, "-G", container_id[:12], *BRIEFLY)
    assert report.task()["pid"] == inside.pid and report.task()["cgroup"].endswith(place.name)
    assert rate(report.summary["total"]) == approx(1000, rel=0.1)
    groups = lab.measure(*source, "--group-by", "cgroup", *BRIEFLY)
    assert rate(groups.task(name=f"{runtime}:{container_id[:12]}")) == approx(1000, rel=0.1)


@pytest.mark.parametrize("controller", ["cpu", "pids"])
@pytest.mark.parametrize("name", ["bpf", "cpu"])
def test_short_lived_tasks_count_in_their_v1_cgroup(make_cgroup, lab, name, controller):
    lab.require_source(name)
    place = make_cgroup(own_place(controller) / f"docker-{os.urandom(32).hex()}.scope")
    script = f"echo $$ >{place}/cgroup.procs; sleep 0.3; exec {lab.program('spawner')} 100 400"
    report = lab.measure("--source", name, "-G", place, "-I", "100ms", "--", "sh", "-c", script)
    assert 40_000 <= count(report.summary["total"]) <= 48_000


def test_a_sleeper_that_is_moved_is_listed_in_its_new_cgroup(make_cgroup, lab, source):
    place = make_cgroup(own_place("") / lab.directory.name)
    sleeper = lab.workload("holder", "shared", 8, 0)
    watchers = [lab.start("-j", *source, *target, "--idle", "-I", "200ms")
                for target in (("-p", sleeper.pid), ("-G", place))]
    for ratetop in watchers:
        ratetop.interval()
    (place / "cgroup.procs").write_text(str(sleeper.pid))

    def shows_it(interval):
        return [(row["cgroup"], (row["rss_bytes"] or 0) >> 23) for row in interval["tasks"]] == [
            (f"/{place.name}", 1)]

    for ratetop in watchers:
        ratetop.interval(shows_it)
        assert shows_it(ratetop.interval())
