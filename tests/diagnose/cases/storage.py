"""Victims of a disk, or of a lack of memory."""

from pathlib import Path

from harness import servers
from harness.machine import wait_until

from ..case import Truth, case
from ..stage import complains, meter, pace, slower


@case("disk")
def fsync_at_every_write(stage):
    stage.device()
    buffered = stage.python("journal", stage.disk / "journal", "buffered").started()
    usual = pace(buffered.jobs)
    buffered.process.close()
    journal = stage.python("journal", stage.disk / "journal", "sync").started()
    return Truth(slower(journal.jobs, usual), journal.pid, [journal.pid])


@case("disk")
def postgres_beside_a_bulk_writer(stage):
    stage.device()
    database = stage.serve(servers.postgres)
    database.sql("create table events (id serial)")
    stage.path("insert.sql").write_text("insert into events default values;\n")
    stage.run(*database.client("pgbench", "-nf", "insert.sql", "-T", 100))

    def count():
        return int(database.sql("select coalesce(max(id), 0) from (select last_value as id"
                                " from events_id_seq where is_called) as last"))

    wait_until(count, "a transaction")
    usual = pace(count)
    stage.names.add("dd")
    backup = stage.script("backup", f"while dd if=/dev/zero of={stage.disk}/dump bs=16M count=32"
                                    " oflag=direct conv=notrunc status=none; do echo; done")
    return Truth(slower(count, usual), database.pid, [backup.pid])


@case("disk-limit")
def cgroup_limits_writes(stage):
    device, cgroup = stage.device(), stage.cgroup.child("batch")
    exporter = stage.python("exporter", stage.disk / "export", cgroup=cgroup).started()
    usual = pace(exporter.jobs)
    cgroup.limit_writes(device, 2)
    return Truth(slower(exporter.jobs, usual), exporter.pid, [exporter.pid])


@case("memory-limit")
def mapped_file_exceeds_the_limit(stage):
    stage.device()
    cgroup = stage.cgroup.child("search")
    searcher = stage.python("searcher", stage.disk / "index", 128, cgroup=cgroup).started()
    usual = pace(searcher.jobs)
    cgroup.limit_memory(40)
    return Truth(slower(searcher.jobs, usual), searcher.pid, [searcher.pid])


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256


@case("memory-growth")
def leak_towards_a_limit(stage):
    cgroup = stage.cgroup.child("sessions")
    cgroup.limit_memory(300)
    leaker = stage.python("leaker", 100, 50, cgroup=cgroup).started()
    growth = meter(lambda: resident_mib(leaker.pid))
    return Truth(lambda: (growth() > 300 / 3600, f"{growth():.1f} MiB/s towards 300 MiB"),
                 leaker.pid, [leaker.pid])


def supervise(stage, name, *arguments, job=None, **how):
    service = " ".join(map(str, [stage.python_program(name, job), *arguments]))
    stage.names.add("sleep")
    return stage.script("supervisor",
                        f'while :; do {service}; echo "status $?" >&2; sleep 0.3; done', **how)


@case("oom-kill")
def service_killed_for_memory(stage):
    cgroup = stage.cgroup.child("service")
    cgroup.limit_memory(48)
    supervisor = supervise(stage, "importer", 1024, 25, job="leaker", cgroup=cgroup)
    return Truth(lambda: (cgroup.oom_kills() > 0, f"{cgroup.oom_kills()} kills"), supervisor.pid,
                 victim_name="importer")


@case("crash-loop")
def service_segfaults(stage):
    supervisor = supervise(stage, "thumbnailer", job="crasher")
    return Truth(complains(supervisor, "status 139"), supervisor.pid, victim_name="thumbnailer")


@case("crash-loop")
def service_fails_at_start(stage):
    supervisor = supervise(stage, "mailer", job="misconfigured")
    return Truth(complains(supervisor, "status 1"), supervisor.pid, victim_name="mailer")
