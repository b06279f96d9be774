"""Victims that wait for another task."""

import os
import signal
import time

from harness import servers
from harness.machine import wait_until

from ..case import Truth, case
from ..stage import BUILT, pace, slower


def hold_file_lock(stage, kind):
    lock = stage.path("orders.lock")
    victim = stage.python("billing", kind, 1, lock, job="locker").started()
    usual = pace(victim.jobs)
    holder = stage.python("backup", kind, 100_000, lock, job="locker").started()
    return Truth(slower(victim.jobs, usual), victim.pid, [holder.pid])


@case("blocked")
def flock_holder_sleeps(stage):
    return hold_file_lock(stage, "flock")


@case("blocked")
def record_lock_holder_sleeps(stage):
    return hold_file_lock(stage, "lockf")


@case("blocked")
def sqlite_transaction_stays_open(stage):
    """The victim polls for the lock, so its holder cannot be known."""
    database = stage.path("orders.db")
    victim = stage.python("billing", database, 1, job="sql_writer").started()
    usual = pace(victim.jobs)
    stage.python("backup", database, 100_000, job="sql_writer").started()
    return Truth(slower(victim.jobs, usual), victim.pid, victim_name="billing")


def upset_bank(bank, pid):
    usual = pace(bank.started().jobs)
    os.kill(pid, signal.SIGUSR1)
    return Truth(slower(bank.jobs, usual), pid, [pid])


@case("blocked")
def mutex_holder_sleeps(stage):
    bank = stage.bank("audit")
    return upset_bank(bank, bank.pid)


@case("blocked")
def mutex_holder_writes(stage):
    os.mkfifo(stage.path("log"))
    reader = stage.run("sh", "-c", 'exec "$0" 100 <log', stage.python_program("logger", "consumer"))
    bank = stage.run("sh", "-c", 'exec "$0" log 3>log', BUILT / "bank")
    truth = upset_bank(bank, bank.pid)
    truth.culprits = [reader.pid]
    return truth


@case("blocked")
def jvm_monitor_holder_sleeps(stage):
    shop = stage.java("pay").started()
    return Truth(slower(shop.jobs, 100), shop.pid, [shop.pid])


@case("blocked")
def python_lock_holders_sleep(stage):
    notifier = stage.python("notifier", 4).started()
    return Truth(slower(notifier.jobs, 4 * 20), notifier.pid, [notifier.pid])


@case("blocked")
def python_threads_share_the_gil(stage):
    threads = stage.python("scorer", 4, job="threads").started()
    # Each job takes 5 ms of a CPU, and there are CPUs for two threads at least.
    stage.need_cpus(2)
    return Truth(slower(threads.jobs, 400), threads.pid, [threads.pid])


@case("deadlock")
def threads_lock_in_opposite_orders(stage):
    bank = stage.bank("refund")
    return upset_bank(bank, bank.pid)


@case("deadlock")
def processes_lock_in_opposite_orders(stage):
    locks = [stage.path("stock.lock"), stage.path("orders.lock")]
    first = stage.python("billing", "flock", 10, *locks, job="locker").started()
    usual = pace(first.jobs)
    second = stage.python("shipping", "flock", 50, *locks[::-1], job="locker").started()
    return Truth(slower(first.jobs, usual), first.pid, [first.pid, second.pid])


def behind_nginx(stage, upstream, slow_down):
    """`slow_down` returns the culprit's pid."""
    url = f"unix:{upstream}:/" if isinstance(upstream, os.PathLike) else f"127.0.0.1:{upstream}"
    web = stage.serve(servers.nginx, f"proxy_pass http://{url};")
    browser = stage.python("browser", web.port).started()
    usual = pace(browser.jobs)
    culprit = slow_down()
    return Truth(slower(browser.jobs, usual), web.pid, [culprit])


def replace(stage, server, name, *arguments):
    """Deploys a new version of a backend, and returns its pid."""
    server.process.close()
    if isinstance(arguments[0], os.PathLike):
        os.unlink(arguments[0])
    return stage.backend(name, *arguments).pid


@case("blocked")
def nginx_before_a_sleeping_upstream(stage):
    port = servers.free_port()
    app = stage.backend("app", port)
    return behind_nginx(stage, port, lambda: replace(stage, app, "app", port, "sleep", 200))


@case("blocked")
def nginx_before_a_computing_upstream(stage):
    port = servers.free_port()
    app = stage.backend("app", port)
    return behind_nginx(stage, port, lambda: replace(stage, app, "app", port, "compute", 80))


def chain(stage, gateway, orders, stock):
    last = stage.backend("stock", stock)
    stage.backend("orders", orders, "fetch", stock)
    stage.backend("gateway", gateway, "fetch", orders)
    return behind_nginx(stage, gateway, lambda: replace(stage, last, "stock", stock, "sleep", 150))


@case("blocked")
def chain_over_tcp(stage):
    return chain(stage, *(servers.free_port() for _ in range(3)))


@case("blocked")
def chain_over_unix_sockets(stage):
    old_mask = os.umask(0)  # nginx's workers run as another user
    try:
        return chain(stage, *(stage.path(f"{name}.sock") for name in "abc"))
    finally:
        os.umask(old_mask)


@case("blocked")
def redis_busy_with_keys(stage):
    cache = stage.serve(servers.redis)
    cache.command("debug", "populate", 300_000)
    client = stage.python("storefront", cache.port, job="cache_client").started()
    usual = pace(client.jobs)
    stage.run(*cache.client("redis-cli", "-r", -1, "keys", "*session*")).started()
    return Truth(slower(client.jobs, usual), client.pid, [cache.pid])


@case("blocked")
def writer_with_a_full_pipe(stage):
    os.mkfifo(stage.path("records"))
    reader = stage.run("sh", "-c", 'exec "$0" 100 <records',
                       stage.python_program("uploader", "consumer"))
    writer = stage.run("sh", "-c", 'exec "$0" 3>records', stage.python_program("producer"))
    return Truth(slower(writer.started().jobs, 300), writer.pid, [reader.pid])


@case("blocked")
def stopped_backend(stage):
    port = servers.free_port()
    app = stage.backend("app", port)
    return behind_nginx(stage, port, lambda: app.process.signal(signal.SIGSTOP) or app.pid)


@case("blocked")
def frozen_backend(stage):
    port, container = servers.free_port(), stage.cgroup.child("container")
    app = stage.backend("app", port, cgroup=container)
    return behind_nginx(stage, port, lambda: container.freeze() or app.pid)


@case("blocked")
def grandchild_is_stuck(stage):
    lock = stage.path("packages.lock")
    step = stage.program("install-step", f"#!/bin/sh\nflock {lock} true\nsleep 0.02\n")
    stage.names |= {"flock", "sleep"}
    deploy = stage.script("deploy", f"while {step}; do echo; done").started()
    usual = pace(deploy.jobs)
    holder = stage.python("updater", "flock", 100_000, lock, job="locker").started()
    return Truth(slower(deploy.jobs, usual), deploy.pid, [holder.pid])


@case("blocked", targeted=True)
def grandchild_never_returns(stage):
    os.mkfifo(stage.path("answers"))
    step = stage.program("install-step", "#!/bin/sh\ncat answers\nexit\n")
    deploy = stage.script("deploy", f"while {step}; do echo; done")
    parent = deploy.child()
    stuck = wait_until(lambda: servers.Server(parent, 0, None).children(), "a grandchild")
    return Truth(slower(deploy.jobs, 1), deploy.pid, stuck)


def transactions(database):
    return lambda: int(database.sql("select sum(n) from counters"))


@case("blocked")
def postgres_row_lock(stage):
    database = stage.serve(servers.postgres, "fsync=off")
    database.sql("create table counters as select 0 as n")
    stage.path("update.sql").write_text("update counters set n = n + 1;\n")
    client = stage.run(*database.client("pgbench", "-nf", "update.sql", "-c", 2, "-R", 100,
                                        "-T", 100))
    count = transactions(database)
    wait_until(count, "a transaction")
    usual = pace(count)
    stage.run(*database.client("psql", "-c", "begin", "-c", "update counters set n = n", "-c",
                               r"\! echo; sleep 100")).started()
    time.sleep(0.1)
    # The kernel does not know who holds a lock that lives in the database's own tables.
    return Truth(slower(count, usual), client.pid)
