"""nginx, Redis and PostgreSQL from the distribution's packages, on loopback, in a temporary folder.

    with servers.postgres() as database:
        database.sql("create table t (n int)")
        lab.spawn(*database.client("pgbench", "-i"))

Each gives a server that answers, and ends it with all its children. `prefix` is words such as
taskset, which run before the server. A test whose server is not installed is skipped.
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from .machine import NOBODY, TIMEOUT_S, as_user, wait_until

HOST = "127.0.0.1"

NGINX_CONFIG = """\
daemon off;
worker_processes {workers};
pid nginx.pid;
error_log stderr;
events {{ worker_connections 1024; }}
http {{
    access_log {access_log};
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen {host}:{port};
        root {directory};
        location / {{ {location} }}
    }}
}}
"""


def installed(name):
    """The path of a program. Debian keeps nginx and PostgreSQL's own off a user's PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*map(str, versions), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=":".join(folders)) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def output_of(words, **how):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, cwd="/",
                          stdin=subprocess.DEVNULL, timeout=3 * TIMEOUT_S, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@dataclass
class Server:
    pid: int
    port: int
    directory: Path

    def children(self):
        """nginx's workers, or PostgreSQL's backends and helpers."""
        listed = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in listed.split()]


class Nginx(Server):
    @property
    def url(self):
        return f"http://{HOST}:{self.port}/"


class Redis(Server):
    def client(self, program, *words):
        """The words that run redis-cli or redis-benchmark on this server."""
        return [installed(program), "-h", HOST, "-p", self.port, *words]

    def command(self, *words):
        return output_of(self.client("redis-cli", *words))


class Postgres(Server):
    def client(self, program, *words):
        """The words that run psql or pgbench on this server's database `postgres`."""
        return [installed(program), "-h", HOST, "-p", self.port, "-U", "postgres", *words,
                "postgres"]

    def sql(self, statement):
        return output_of(self.client("psql", "-XAtc", statement))


@contextlib.contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="ratetop-server-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


@contextlib.contextmanager
def _running(words, directory, is_ready, stop_signal):
    log = directory / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen([str(word) for word in words], cwd=directory, stdout=output,
                                   stderr=output, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or is_ready(),
                   lambda: f"the server: {log.read_text()}")
        assert process.poll() is None, log.read_text()
        yield process.pid
    finally:
        # PostgreSQL's children leave the process group, so only the server can end them.
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGCONT)
            process.send_signal(stop_signal)
            process.wait(TIMEOUT_S)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def nginx(location="", workers=1, access_log="off", prefix=()):
    """Serves its folder, which has an index.html, unless `location` is "proxy_pass URL;"."""
    program, port = installed("nginx"), free_port()
    with _folder() as directory:
        (directory / "index.html").write_text("hello\n" * 100)
        (directory / "nginx.conf").write_text(NGINX_CONFIG.format(
            workers=workers, access_log=access_log, host=HOST, port=port, directory=directory,
            location=location))
        words = [*prefix, program, "-e", "stderr", "-p", directory, "-c", "nginx.conf"]
        with _running(words, directory, lambda: is_listening(port), signal.SIGTERM) as pid:
            server = Nginx(pid, port, directory)
            wait_until(lambda: len(server.children()) == workers, "nginx's workers")
            yield server


@contextlib.contextmanager
def redis(*options, prefix=()):
    """Saves nothing, unless `options` say so. DEBUG POPULATE and DEBUG SLEEP are allowed."""
    program, port = installed("redis-server"), free_port()
    with _folder() as directory:
        words = [*prefix, program, "--bind", HOST, "--port", port, "--save", "",
                 "--enable-debug-command", "local", *options]
        with _running(words, directory, lambda: is_listening(port), signal.SIGTERM) as pid:
            yield Redis(pid, port, directory)


@contextlib.contextmanager
def postgres(*settings, prefix=()):
    """A new cluster, run by an ordinary user. `settings` are such as "fsync=off"."""
    program, port = installed("postgres"), free_port()
    with _folder() as directory:
        data = directory / "data"
        output_of([*as_user(NOBODY), installed("initdb"), "--no-sync", "--auth=trust",
                   "--locale=C", "--username=postgres", data])
        words = [*prefix, *as_user(NOBODY), program, "-D", data, "-h", HOST, "-p", port,
                 "-k", directory, *(f"--{setting}" for setting in settings)]

        def is_ready():
            lock = data / "postmaster.pid"
            return lock.exists() and "ready" in lock.read_text().split()

        with _running(words, directory, is_ready, signal.SIGQUIT) as pid:
            yield Postgres(pid, port, directory)
