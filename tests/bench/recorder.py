"""The recorder beside atop, under PostgreSQL at 1,500 transactions a second; a week's folder."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Iterator

from . import gauges
from .rig import Rig, rates
from .screens import WrongNumbers
from .verdicts import Line, bound, compare, remark

TRANSACTIONS_PER_S = 1500
# Two whole chunks, so that each one's first frame has its true share.
SECONDS = int(os.environ.get("RECORDER_SECONDS", 240))
WARM_UP_S = 6
DAY_S = 86400
WEEK_S = 7 * DAY_S
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def postgres_programs() -> Path:
    """Debian keeps them off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"),
                                          default=None)
    if not found or not shutil.which("atop"):
        sys.exit("bench: PostgreSQL and atop are needed; run make deps bench")
    return Path(found).resolve().parent


@contextmanager
def pgbench(seconds: int) -> Iterator[subprocess.Popen[str]]:
    """On a socket in a folder of its own. Without fsync, since a slow disk would cap the rate."""
    programs = postgres_programs()
    with tempfile.TemporaryDirectory(prefix="ratetop-bench-") as home:
        shutil.chown(home, 65534)

        def run(name: str, *arguments: str) -> None:
            subprocess.run([*AS_NOBODY, programs / name, *arguments], cwd=home, check=True,
                           stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        run("initdb", "-D", "data", "-A", "trust")
        run("pg_ctl", "-D", "data", "-w", "-l", "log", "-o",
            f"-k {home} -c listen_addresses= -c fsync=off", "start")
        try:
            run("pgbench", "-h", home, "-i", "-s", "10", "postgres")
            options = f"-c 8 -j 2 -R {TRANSACTIONS_PER_S} -T {seconds} postgres".split()
            with subprocess.Popen([*AS_NOBODY, programs / "pgbench", "-h", home, *options],
                                  cwd=home, text=True, stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL) as load:
                yield load
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


@contextmanager
def running(*command: object) -> Iterator[int]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def record_load(rig: Rig, folder: Path) -> Iterator[Line]:
    raw = folder.with_name("atop.raw")
    with (pgbench(SECONDS + WARM_UP_S + 1) as load,
          running(*rig.ratetop("--config", "/dev/null", "--record", f"{folder}/").command) as ours,
          running("atop", "-w", raw, 1) as atop, rig.start(rig.ratetop()) as screen):
        screen.run_for(WARM_UP_S)
        resident = []

        def wait() -> None:
            for _ in range(2):
                screen.run_for(SECONDS / 2)
                resident.append(gauges.resident_bytes(ours) / gauges.MIB)

        our_bytes, atop_bytes, our_ns, screen_ns, atop_ns = rates(
            [lambda: folder_bytes(folder), lambda: raw.stat().st_size,
             *(lambda pid=pid: gauges.cpu_ns(pid) for pid in (ours, screen.pid, atop))], wait)
        peak_mib = gauges.peak_resident_bytes(ours) / gauges.MIB
        reached = float(re.search(r"tps = ([\d.]+)", load.communicate()[0])[1])
    ours_mb, atop_mb = [our_bytes * DAY_S / 1e6], [atop_bytes * DAY_S / 1e6]
    yield bound("recorder beside pgbench: a day", " MB", ours_mb, 150)
    yield remark("transactions a second", "", [reached])
    yield compare("recorder beside pgbench: a day", " MB", ours_mb, "atop", atop_mb, "1/4")
    yield compare("recorder: own CPU", "%", [our_ns / 1e7], "the screen", [screen_ns / 1e7], "1")
    yield remark("beside atop", "%", [our_ns / 1e7], "atop", [atop_ns / 1e7])
    yield bound("recorder: peak memory", " MiB", [peak_mib], 64)
    yield remark("its growth in the second half", " MiB", [resident[1] - resident[0]])


def time_to_screen_ms(rig: Rig, week: Path, wall_s: int) -> float:
    moment = datetime.fromtimestamp(wall_s, timezone.utc)
    with rig.start(rig.ratetop("--replay", week, "--from", moment.isoformat())) as console:
        try:
            return 1000 * (console.await_text("postgres") - console.started_s)
        except (TimeoutError, EOFError) as failure:
            raise WrongNumbers(f"the replay from {moment} shows no postgres: {failure}") from None


def times_to_jump_ms(rig: Rig, week: Path, walls_s: list[int]) -> Iterator[float]:
    """From Enter, after a time is typed, to the last byte of the screen that shows it."""
    with rig.start(rig.ratetop("--replay", week)) as console:
        console.await_text("CPU%")
        for wall_s in walls_s:
            console.type(f"@{datetime.fromtimestamp(wall_s, timezone.utc).isoformat()}")
            console.await_repaint()
            pressed_s = time.monotonic()
            console.type("\r")
            yield 1000 * (console.await_repaint() - pressed_s)
            console.chunks.clear()
            console.type("\f")
            try:
                console.await_text(f"{datetime.fromtimestamp(wall_s):%F}")
                console.await_text("postgres")
            except (TimeoutError, EOFError) as failure:
                raise WrongNumbers(f"the jump to {wall_s} went astray: {failure}") from None


def recorder(rig: Rig) -> Iterator[Line]:
    with tempfile.TemporaryDirectory(prefix="bench-") as home:
        folder, week = Path(home, "folder"), Path(home, "week")
        yield from record_load(rig, folder)
        end_s = int(time.time())
        subprocess.run([rig.program("fill_folder"), folder, f"{week}/", str(WEEK_S)],
                       check=True)
        walls_s = [end_s - WEEK_S + day * DAY_S + 457 * (day + 1) for day in range(7)]
        times_ms = [time_to_screen_ms(rig, week, wall_s) for wall_s in walls_s]
        yield bound("a week's folder: to the screen, at worst", " ms", [max(times_ms)], 200)
        yield bound("a jump on that screen, at worst", " ms",
                    [max(times_to_jump_ms(rig, week, walls_s[::-1]))], 200)
