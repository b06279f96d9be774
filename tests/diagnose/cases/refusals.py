"""Victims that are refused something, or whose packets are dropped."""

from harness import servers

from ..case import Truth, case
from ..stage import complains, pace, slower

PORT = 8000  # only in a network namespace of the case's own


def refused(program, name, message):
    return Truth(complains(program.started(), message), program.pid, victim_name=name)


@case("limit-reached")
def out_of_descriptors(stage):
    return refused(stage.python("indexer", "files", "/dev/null", job="forgetful",
                                prefix=["prlimit", "--nofile=16"]), "indexer", "Too many open")


@case("limit-reached")
def nginx_out_of_descriptors(stage):
    web = stage.serve(servers.nginx, prefix=["prlimit", "--nofile=32"])
    stage.run(servers.installed("wrk"), "-t1", "-c64", "-d100", web.url)
    log = web.directory / "server.log"
    return Truth(lambda: ("Too many open" in log.read_text(), "nginx logs 'Too many open files'"),
                 web.pid, victim_name="nginx")


@case("limit-reached")
def out_of_processes(stage):
    cgroup = stage.cgroup.child("jobs")
    cgroup.limit_processes(10)
    return refused(stage.python("forker", cgroup=cgroup), "forker", "temporarily unavailable")


@case("limit-reached")
def out_of_disk_space(stage):
    stage.path("spool").mkdir()
    mount = ["unshare", "--mount", "sh", "-c",
             'mount -t tmpfs -o size=512k spool spool && exec "$@"', "sh"]
    stage.lab.require_prefix(mount, "a mount namespace")
    return refused(stage.python("spooler", "spool", "spool/queue", job="forgetful", prefix=mount),
                   "spooler", "No space left")


@case("limit-reached")
def out_of_ports(stage):
    inside = stage.network("echo 40000 40009 >/proc/sys/net/ipv4/ip_local_port_range")
    stage.python("acceptor", PORT, prefix=inside).started()
    return refused(stage.python("crawler", "connections", PORT, job="forgetful", prefix=inside),
                   "crawler", "Cannot assign")


@case("listen-overflow")
def full_accept_queue(stage):
    port = servers.free_port()
    app = stage.backend("app", port, "sleep", 50, 2)
    browser = stage.python("browser", port, 10, 20, 0.9)
    return Truth(complains(browser, "timed out"), app.pid, [app.pid])


@case("packet-loss")
def packets_are_dropped(stage):
    nft, inside = servers.installed("nft"), stage.network()
    stage.backend("app", PORT, prefix=inside)
    browser = stage.python("browser", PORT, 10, 4, prefix=inside).started()
    usual = pace(browser.jobs)
    stage.path("rules").write_text("table inet lossy {\nchain input {\n"
                                   "type filter hook input priority 0\n"
                                   "numgen random mod 100 < 10 drop\n}\n}\n")
    stage.lab.require_prefix([*inside, "sh", "-c", f"{nft} -f rules"], "nftables in the kernel")
    return Truth(slower(browser.jobs, usual), browser.pid)
