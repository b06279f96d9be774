"""A decoy, two faults at once, and a fault that is over."""

import time

from ..case import Truth, case
from ..stage import all_of, on_cpu, pace, slower
from .cpu import pinned_beside_a_hog, redis_under_its_quota
from .waits import flock_holder_sleeps, nginx_before_a_sleeping_upstream


def start_decoy(stage):
    stage.need_cpus(2)
    stage.python("encoder", job="hasher", prefix=on_cpu(1)).started()


@case("cpu-contention")
def decoy_beside_a_hog(stage):
    start_decoy(stage)
    return pinned_beside_a_hog(stage)


@case("blocked")
def decoy_beside_a_slow_upstream(stage):
    start_decoy(stage)
    return nginx_before_a_sleeping_upstream(stage)


@case("blocked")
def a_lock_and_a_quota_at_once(stage):
    lock, quota = flock_holder_sleeps(stage), redis_under_its_quota(stage)
    return Truth(all_of(lock.proof, quota.proof), lock.victim, lock.culprits,
                 other=("cpu-quota", quota.culprits[0]))


@case("blocked", seconds=26, over=True)
def lock_that_ended_20_s_ago(stage):
    lock = stage.path("orders.lock")
    victim = stage.python("billing", "flock", 1, lock, job="locker").started()
    usual = pace(victim.jobs)

    def back_up():
        holder = stage.python("backup", "flock", 100_000, lock, job="locker").started()
        truth.culprits.append(holder.pid)
        proof = slower(victim.jobs, usual)
        time.sleep(4)
        harm = proof()
        truth.proof = lambda: harm
        holder.process.close()

    truth = Truth(lambda: (False, "the backup never ran"), victim.pid, meanwhile=back_up)
    return truth
