"""What --why says of real servers."""

from harness import servers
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
