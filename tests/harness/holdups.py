"""Real programs that are held up in known ways. Each scene yields a Holdup once it is under way."""

import contextlib
import subprocess
import sys
from dataclasses import dataclass

from . import servers
from .machine import NOBODY, as_user, wait_until

SLOW_UPSTREAM = """\
import ctypes, http.server, sys, time
ctypes.CDLL(None).prctl(15, b"upstream")
class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.23)
        self.send_response(204)
        self.end_headers()
    def log_message(self, *_):
        pass
http.server.HTTPServer((sys.argv[1], int(sys.argv[2])), Slow).serve_forever()
"""

MAKEFILE = """\
all: slow a b c
slow:
\tsleep 600
a b c:
\tsleep 0.05
"""

MONITOR = """\
import java.util.concurrent.*;

public class Shop {
    static final Object stock = new Object();
    static final Semaphore taken = new Semaphore(0), served = new Semaphore(0);

    static void hold() {
        try {
            synchronized (stock) { taken.release(); Thread.sleep(100); }
        } catch (InterruptedException e) { return; }
        served.acquireUninterruptibly();
    }

    static void buy() {
        taken.acquireUninterruptibly();
        synchronized (stock) { served.release(); }
    }

    public static void main(String[] arguments) {
        ((ThreadPoolExecutor) Executors.newFixedThreadPool(20)).prestartAllCoreThreads();
        new Thread(() -> { for (;;) hold(); }, "holder").start();
        new Thread(() -> { for (;;) buy(); }, "buyer").start();
        System.out.println("ready");
    }
}
"""


@dataclass
class Holdup:
    waiter: int  # the pid of a process that is held up
    chain: list  # the pids that it waits for, from the nearest to the end
    via: list


@contextlib.contextmanager
def slow_upstream(lab):
    """wrk waits for nginx's worker, and that for an upstream that sleeps."""
    port = servers.free_port()
    upstream = lab.spawn(sys.executable, "-c", SLOW_UPSTREAM, servers.HOST, port, user=NOBODY)
    wait_until(lambda: servers.is_listening(port), "the upstream")
    with servers.nginx(f"proxy_pass http://{servers.HOST}:{port};", prefix=as_user(NOBODY)) as web:
        client = lab.spawn(servers.installed("wrk"), "-t1", "-c1", "-d600", web.url, user=NOBODY)
        yield Holdup(client.pid, [*web.children(), upstream.pid], ["socket", "socket"])


@contextlib.contextmanager
def slow_command(lab):
    """A client that only pings waits for Redis, which another keeps busy with KEYS."""
    with servers.redis(prefix=as_user(NOBODY)) as cache:
        cache.command("debug", "populate", 300000)
        lab.spawn(*cache.client("redis-cli", "-r", -1, "keys", "none*"), user=NOBODY,
                  stdout=subprocess.DEVNULL)
        client = lab.spawn(*cache.client("redis-cli", "-r", -1, "ping"), user=NOBODY,
                           stdout=subprocess.DEVNULL)
        yield Holdup(client.pid, [cache.pid], ["socket"])


@contextlib.contextmanager
def row_lock(lab, hold_s=0.2):
    """An update waits for its backend, and that for the backend that sleeps with the row locked."""
    with servers.postgres("fsync=off") as database:
        database.sql("create table stock as select 0 as n")

        def connect(name, script, state):
            (lab.directory / name).write_text(script)
            client = lab.spawn(*database.client("pgbench", "-n", "-T", 600, "-f", name),
                               user=NOBODY, env={"PGAPPNAME": name})
            find = f"select pid from pg_stat_activity where application_name = '{name}' and {state}"
            return client, int(wait_until(lambda: database.sql(find), f"the {name}"))

        update = "update stock set n = n + 1;\n"
        _, holder = connect("holder", f"begin;\n{update}select pg_sleep({hold_s});\nend;\n",
                            "wait_event = 'PgSleep'")
        client, backend = connect("buyer", update, "wait_event_type = 'Lock'")
        yield Holdup(client.pid, [backend, holder], ["socket", "other"])


@contextlib.contextmanager
def slow_job(lab):
    """make -j has one job left."""
    (lab.directory / "Makefile").write_text(MAKEFILE)
    make = lab.spawn(servers.installed("make"), "-s", "-j2", user=NOBODY)

    def only_job():
        jobs = servers.Server(make.pid, 0, lab.directory).children()
        return len(jobs) == 1 and jobs

    yield Holdup(make.pid, wait_until(only_job, "the quick jobs' end"), ["child"])


@contextlib.contextmanager
def contended_monitor(lab):
    """In a JVM with an idle pool, the thread `buyer` waits for a monitor that `holder` has."""
    (lab.directory / "Shop.java").write_text(MONITOR)
    servers.output_of([servers.installed("javac"), lab.directory / "Shop.java"])
    # Compiler threads would wait for `holder` too, which asks them for work at the start.
    java = lab.spawn(servers.installed("java"), "-Xmx32m", "-Xint", "-XX:-UsePerfData", "Shop",
                     user=NOBODY)
    assert java.line() == "ready"
    yield Holdup(java.pid, [java.pid], ["futex"])
