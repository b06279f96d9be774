"""Machines on which nothing is wrong."""

from harness import servers
from harness.machine import wait_until

from ..case import Truth, healthy
from ..stage import CPUS, any_of, meter, pace, slower


def keeps_pace(program, usual_per_s=None):
    usual_per_s = usual_per_s or pace(program.started().jobs)
    return Truth(slower(program.started().jobs, usual_per_s), program.pid)


@healthy
def nothing_running(stage):
    sleeper = stage.run("sleep", 100)
    return Truth(lambda: (False, "there is nobody to harm"), sleeper.pid)


@healthy
def idle_pools_and_quiet_pipes(stage):
    stage.script("follow-log", "touch log; tail -f log | grep error | cat")
    return keeps_pace(stage.python("pool", 16), 10)


@healthy
def pool_whose_jobs_sleep(stage):
    return keeps_pace(stage.python("pool", 4, 100), 10)


@healthy
def jvm_with_an_idle_pool(stage):
    return keeps_pace(stage.java("serve"), 20)


@healthy
def jvm_with_a_scheduled_pool(stage):
    return keeps_pace(stage.java("schedule"), 20)


@healthy
def busy_process_with_a_cpu_to_spare(stage):
    stage.need_cpus(2)
    return keeps_pace(stage.python("worker"), 200)


@healthy
def nginx_under_light_load(stage):
    port = servers.free_port()
    stage.backend("app", port, "compute", 1)
    web = stage.serve(servers.nginx, f"proxy_pass http://127.0.0.1:{port};", workers=2)
    return keeps_pace(stage.python("browser", web.port, 20))


@healthy
def redis_under_light_load(stage):
    cache = stage.serve(servers.redis)
    stage.run(*cache.client("redis-cli", "subscribe", "news"))
    stage.run(*cache.client("redis-cli", "blpop", "jobs", 0))
    return keeps_pace(stage.python("storefront", cache.port, 5, job="cache_client"))


def pgbench(stage, database, per_s, *options):
    """pgbench reports each second how far it is behind its schedule."""
    client = stage.run(*database.client("pgbench", "-n", "-c", 4, "-R", per_s, "-T", 100, "-P", 1,
                                        *options))

    def proof():
        rates = [float(line.split()[3]) for line in client.process.stderr.splitlines()
                 if line.startswith("progress")]
        mean = sum(rates) / max(len(rates), 1)
        return mean < 0.75 * per_s, f"{mean:.0f} transactions/s, of {per_s}"

    return Truth(proof, database.pid)


@healthy
def postgres_under_light_load(stage):
    database = stage.serve(servers.postgres)
    servers.output_of(database.client("pgbench", "-iq"))
    return pgbench(stage, database, 50)


@healthy
def postgres_warms_its_buffers(stage):
    cgroup = stage.cgroup.child("database")
    cgroup.limit_memory(512)
    database = stage.serve(servers.postgres, "fsync=off", "autovacuum=off", cgroup=cgroup)
    servers.output_of(database.client("pgbench", "-iqs", 3))
    return pgbench(stage, database, 500, "--select-only")


@healthy
def far_below_every_limit(stage):
    cgroup = stage.cgroup.child("roomy")
    cgroup.limit_cpu(1)
    cgroup.limit_memory(1024)
    cgroup.limit_processes(100)
    return keeps_pace(stage.python("api", 1, 9, job="worker", cgroup=cgroup,
                                   prefix=["prlimit", "--nofile=256"]))


@healthy
def script_whose_commands_say_no(stage):
    stage.names |= {"grep", "cmp", "sleep"}
    return keeps_pace(stage.script("health-check", """\
while sleep 0.05; do
    grep -q no-such-user /etc/passwd || cmp -s /etc/passwd /etc/group || echo
done"""))


@healthy
def lock_that_is_held_briefly(stage):
    lock = stage.path("orders.lock")
    stage.names |= {"flock", "sleep"}
    scripts = [stage.script(name, f"while flock {lock} echo; do sleep 0.05; done")
               for name in ("billing", "shipping")]
    return Truth(any_of(*(keeps_pace(script).proof for script in scripts)), scripts[0].pid)


@healthy
def build_with_a_job_for_each_cpu(stage):
    stage.names |= {"cc", "cc1", "as"}
    functions = (f"int f{n}(int x) {{ while (x % {n + 2}) x = x * 3 + {n}; return x; }}\n"
                 for n in range(200))
    stage.path("unit.c").write_text("".join(functions))
    targets = " ".join(f"{n}.o" for n in range(500 * len(CPUS)))
    stage.path("Makefile").write_text(f"all: {targets}\n%.o:\n\tcc -O2 -c -o /dev/null unit.c\n")
    build = stage.run("make", f"-j{len(CPUS)}")
    wait_until(lambda: build.jobs() > len(CPUS), "a first object")
    cpus = meter(stage.cgroup.cpu_seconds)
    return Truth(lambda: (cpus() < 0.75 * len(CPUS), f"{cpus():.1f} CPUs of {len(CPUS)}"),
                 build.pid)
