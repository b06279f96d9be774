"""What --why says of real servers."""

from harness import servers, wait_until
from harness.machine import needs_bpf

pytestmark = needs_bpf


def findings_for(lab, pid):
    return lab.measure("--why", "-p", pid, "--duration", "2s").summary["findings"]


def test_servers_without_clients_are_idle(lab):
    with servers.nginx() as web, servers.redis() as cache, servers.postgres() as database:
        assert cache.command("ping") == "PONG"
        assert database.sql("select 6 * 7") == "42"
        for server in (web, cache, database):
            assert [finding["cause"] for finding in findings_for(lab, server.pid)] == ["idle"]


def test_a_wait_for_a_row_lock_is_found_and_an_idle_transaction_is_none(lab):
    with servers.postgres("deadlock_timeout=1min") as database:
        database.sql("create table t as select 0 as n")
        holder = lab.spawn(*database.client("psql", "-qc", "begin", "-c", "update t set n = 1",
                                            "-c", r"\! echo; sleep 60"))
        holder.line()
        waiter = lab.spawn(*database.client("psql", "-c", "update t set n = 2"))
        backend = int(wait_until(lambda: database.sql(
            "select pid from pg_stat_activity where wait_event_type = 'Lock'"), "the wait"))
        findings = lab.measure("--why", "--duration", "3s").summary["findings"]
        ours = {waiter.pid, holder.pid, *database.children()}
        assert [(one["victim"]["pid"], one["culprit"]["pid"]) for one in findings
                if one["cause"] == "blocked" and one["victim"]["pid"] in ours] == [
                    (waiter.pid, backend)]
