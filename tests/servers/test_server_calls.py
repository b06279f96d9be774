"""call: and usdt: events agree with Redis's and PostgreSQL's own statistics."""

import re

from harness import servers
from harness.calls import require_uprobes, total
from harness.report import count

REQUESTS = 5000
CLIENTS, TRANSACTIONS = 3, 100


def watch(lab, pid, events):
    watcher = lab.start("-j", "-I", "100ms", "--exact", "-p", pid, "-e", events)
    watcher.header()
    watcher.interval()
    return watcher


def commands_processed(redis):
    return int(re.search(r"total_commands_processed:(\d+)", redis.command("INFO", "stats"))[1])


def test_redis_commands(lab):
    require_uprobes()
    with servers.redis() as redis, servers.redis() as other:
        before = commands_processed(redis)
        watcher = watch(lab, redis.pid, "call:processCommand,call:setCommand")
        for server in redis, other:
            servers.output_of(server.client("redis-benchmark", "-t", "set,get", "-n", REQUESTS))
        report = watcher.stop().report
        # The first INFO is counted once it has answered.
        assert total(report, "call:processCommand") == commands_processed(redis) - before - 1
        statistics = redis.command("INFO", "commandstats")
        assert f"cmdstat_set:calls={total(report, 'call:setCommand')}," in statistics
        assert total(report, "call:setCommand") == REQUESTS


def test_postgres_queries_in_backends_that_start_later(lab):
    require_uprobes()
    event, script = "usdt:postgresql:query__start", lab.directory / "script.sql"
    script.write_text("SELECT 1;\nSELECT 2;\n")
    with servers.postgres("log_statement=all", "autovacuum=off") as postgres:
        watcher = watch(lab, postgres.pid, f"{event},call:PortalRun")
        servers.output_of(postgres.client("pgbench", "-n", "-f", script, "-c", CLIENTS,
                                          "-t", TRANSACTIONS))
        report = watcher.stop().report
        logged = (postgres.directory / "server.log").read_text().count("statement: ")
    assert total(report, event) == total(report, "call:PortalRun") == logged
    rows = [count(row, event) for row in report.summary["tasks"]]
    assert logged == sum(rows) == 2 * CLIENTS * TRANSACTIONS
