"""Victims that want a CPU, and programs that burn one."""

import os
from pathlib import Path

from harness import servers

from ..case import Truth, case
from ..stage import CPUS, meter, on_cpu, pace, slower


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def burns_cpu(pid):
    cpus = meter(lambda: cpu_seconds(pid))
    return lambda: (cpus() > 0.5, f"{cpus():.0%} of a CPU")


def contend(stage, start_hog, work=("5",)):
    victim = stage.python("renderer", *work, job="worker", prefix=on_cpu(0)).started()
    usual = pace(victim.jobs)
    hog = start_hog()
    return Truth(slower(victim.jobs, usual), victim.pid, [hog.pid])


@case("cpu-contention")
def hog_on_every_cpu(stage):
    victim = stage.python("renderer", 20, 5, job="worker").started()
    usual = pace(victim.jobs)
    hogs = [stage.python("miner", job="hasher") for _ in range(2 * len(CPUS))]
    hogs[-1].started()
    return Truth(slower(victim.jobs, usual), victim.pid, [hog.pid for hog in hogs])


@case("cpu-contention")
def pinned_beside_a_hog(stage):
    return contend(stage, lambda: stage.python("miner", job="hasher", prefix=on_cpu(0)).started())


@case("cpu-contention")
def stream_of_brief_children(stage):
    stage.names |= {"head", "gzip"}
    return contend(stage, lambda: stage.script(
        "rotate-logs", "while :; do head -c 500000 /dev/urandom | gzip >/dev/null; done",
        prefix=on_cpu(0)))


@case("cpu-contention")
def real_time_hog(stage):
    stage.lab.require_prefix(["chrt", "--fifo", 1], "real-time priority")
    return contend(stage, lambda: stage.python(
        "mixer", 40, 10, job="worker", prefix=[*on_cpu(0), "chrt", "--fifo", 1],
        real_time=True).started(), work=(5, 5))


def redis_under_quota(stage, limited, cgroup):
    cache = stage.serve(servers.redis, cgroup=cgroup)
    client = stage.python("storefront", cache.port, 0, job="cache_client").started()
    usual = pace(client.jobs)
    limited.limit_cpu(0.05)
    return Truth(slower(client.jobs, usual), cache.pid, [cache.pid])


@case("cpu-quota")
def redis_under_its_quota(stage):
    cgroup = stage.cgroup.child("redis")
    return redis_under_quota(stage, cgroup, cgroup)


@case("cpu-quota")
def redis_under_an_ancestors_quota(stage):
    pod = stage.cgroup.child("pod")
    return redis_under_quota(stage, pod, pod.child("redis"))


@case("cpu-quota")
def sidecar_uses_up_the_quota(stage):
    pod = stage.cgroup.child("pod")
    pod.limit_cpu(0.3)
    victim = stage.python("api", 1, 9, job="worker", cgroup=pod).started()
    usual = pace(victim.jobs)
    sidecar = stage.python("log-shipper", job="hasher", cgroup=pod).started()
    return Truth(slower(victim.jobs, usual), victim.pid, [sidecar.pid])


@case("busy-poll")
def spin_on_eagain(stage):
    poller = stage.python("poller", "read").started()
    return Truth(burns_cpu(poller.pid), poller.pid, [poller.pid])


@case("busy-poll")
def spin_on_sched_yield(stage):
    poller = stage.python("poller", "yield").started()
    return Truth(burns_cpu(poller.pid), poller.pid, [poller.pid])


@case("own-code", targeted=True)
def hot_function(stage):
    hasher = stage.python("hasher").started()
    return Truth(burns_cpu(hasher.pid), hasher.pid, [hasher.pid])


@case("own-code", targeted=True)
def jvm_collects_garbage(stage):
    shop = stage.java("hoard", options=["-Xmx48m", "-Xmn4m", "-XX:+UseSerialGC"]).started()
    share = meter(lambda: int(shop.last_line()) / 1000)
    return Truth(lambda: (share() > 0.5, f"collecting {share():.0%} of the time"), shop.pid,
                 [shop.pid])
