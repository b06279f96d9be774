"""What --waits costs a real server: PostgreSQL under pgbench, over loopback."""

import glob
import json
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from . import gauges
from .crowds import AS_NOBODY
from .rig import Rig, rates
from .screens import WrongNumbers
from .verdicts import Line, bound, remark

ROUNDS = 15
CLIENTS = 4
WINDOW_S = 0.4
SETTLE_S = 0.2


def postgres_tool(name: str) -> list[str]:
    """Debian keeps them off the path. The server refuses to run as root."""
    found = shutil.which(name) or max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default="")
    if not found:
        raise SystemExit(f"bench: {name} is not installed; run make deps bench")
    return [*AS_NOBODY, found]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command: list[str], folder: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def busy_database() -> Iterator[list[int]]:
    """Yields the backends. They only read, which makes the most wake-ups for their work."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        subprocess.run([*postgres_tool("initdb"), "--no-sync", "-A", "trust", folder], cwd=folder,
                       check=True, capture_output=True)
        port = str(free_port())
        server = [*postgres_tool("postgres"), "-D", folder, "-k", folder, "-h", "127.0.0.1", "-p",
                  port]
        where = ["-h", "127.0.0.1", "-p", port]
        with running(server, folder) as postmaster:
            is_ready = [*postgres_tool("pg_isready"), "-q", *where]
            while subprocess.run(is_ready, cwd=folder).returncode:
                if postmaster.poll() is not None:
                    raise SystemExit("bench: PostgreSQL did not start")
                time.sleep(0.1)
            pgbench = [*postgres_tool("pgbench"), *where]
            subprocess.run([*pgbench, "-i", "postgres"], cwd=folder, check=True,
                           capture_output=True)
            with running([*pgbench, "-S", "-c", str(CLIENTS), "-T", "3600", "postgres"], folder):
                time.sleep(1)
                children = Path(f"/proc/{postmaster.pid}/task/{postmaster.pid}/children")
                yield sorted(map(int, children.read_text().split()), key=gauges.cpu_ns)[-CLIENTS:]


def queries() -> int:
    """Two segments each, on a machine with no other traffic."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()
                     if line.startswith("Tcp:"))
    return int(values[names.index("InSegs")]) // 2


def pace() -> float:
    return rates([queries], lambda: time.sleep(WINDOW_S))[0]


def watched_pace(rig: Rig, backends: list[int]) -> float:
    with rig.start(rig.ratetop("-j", "--no-profile", "--waits")) as console:
        console.await_text("header")
        console.run_for(SETTLE_S)
        watched = pace()
        console.stop()
    summary = json.loads(b"".join(chunk.data for chunk in console.chunks).splitlines()[-1])
    with rig.checking():
        ends = {row["waits_for"][0]["name"] for row in summary["tasks"] if row["pid"] in backends}
        if ends != {"pgbench"}:
            raise WrongNumbers(f"expected the backends to wait for pgbench, not for {ends}")
    return watched


def pgbench(rig: Rig) -> Iterator[Line]:
    """Each round is against the pace just before and just after it."""
    slower = []
    with busy_database() as backends:
        alone = [pace()]
        for _ in range(ROUNDS):
            watched = watched_pace(rig, backends)
            alone.append(pace())
            slower.append(100 * (sum(alone[-2:]) / 2 / watched - 1))
    yield bound("pgbench slower by, with --waits", "%", slower, 3)
    yield remark("queries a second, alone", "", alone)
