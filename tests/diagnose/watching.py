"""Plays a case on this machine, while ratetop watches it in three ways at once."""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from harness import Lab, Programs
from harness.machine import NOBODY, TIMEOUT_S

from .cgroups import Cgroup
from .stage import Stage, meter
from .verdicts import Outcome, belongs_to, judge

WAYS = ("why", "screen", "user")
# Under --crowded, the case and ratetop each weigh as much as this many other tasks.
CROWDED_WEIGHT = 50
SLACK_S = 0.3


def busy_seconds():
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def watch(lab, case, truth, prefix, targeted, kept):
    """Returns the Result of each --why."""
    target = ["-p", truth.victim] if targeted else []
    why = ["--why", "-j", "--duration", f"{case.seconds}s", *target]
    runs = {way: lab.start(*why, "--record", f"{way}.rec", user=user, prefix=prefix)
            for way, user in (("why", None), ("user", NOBODY))}
    # Loading their hooks takes a CPU for a moment, which the screen's first second would show.
    for run in runs.values():
        run.header()
    terminal = lab.screen(*target, "--record", "screen.rec", prefix=prefix)
    terminal.wait_for("LIVE")
    end = time.monotonic() + case.seconds + SLACK_S
    if truth.meanwhile:
        time.sleep(1)
        truth.meanwhile()
    results = {way: run.finish(case.seconds + TIMEOUT_S) for way, run in runs.items()}
    time.sleep(max(end - time.monotonic(), 0))
    (kept / "screen.txt").write_text(terminal.screen())
    terminal.keys("q")
    terminal.wait_for_exit()
    return results


def read_reports(lab, results, kept):
    """--why writes only a summary, so the intervals are those of the replay."""
    reports = {}
    for way in WAYS:
        assert way not in results or results[way].status == 0, results[way].stderr
        reports[way] = lab.measure("--replay", shutil.copy(lab.directory / f"{way}.rec", kept))
        if way in results:
            reports[way].summary = results[way].report.summary
    return reports


@contextlib.contextmanager
def new_stage(weight):
    with tempfile.TemporaryDirectory(prefix="ratetop-diagnose-") as name:
        folder = Path(name)
        folder.chmod(0o777)
        (folder / "bin").mkdir()
        with contextlib.closing(Lab(Programs(folder / "bin"), folder)) as lab:
            lab.programs.ratetop()
            with contextlib.closing(Stage(lab, weight)) as stage:
                yield stage


def play(case, kept, crowded, targeted):
    """Leaves what ratetop wrote in the folder `kept`."""
    weight = CROWDED_WEIGHT if crowded else 1
    with (new_stage(weight) as stage,
          contextlib.closing(Cgroup(f"ratetop-watchers-{os.getpid()}")) as watchers):
        watchers.weigh(weight)
        truth = case.play(stage)
        pids = stage.cgroup.pids()
        foreign_cpus = meter(
            lambda: busy_seconds() - stage.cgroup.cpu_seconds() - watchers.cpu_seconds())
        results = watch(stage.lab, case, truth, watchers.prefix(), targeted or case.targeted, kept)
        outcome = Outcome(*truth.proof(), foreign_cpus=foreign_cpus())
        pids |= stage.cgroup.pids()
        stage.close()

        accepts = belongs_to(pids, stage.names) if crowded else lambda finding: True
        for way, report in read_reports(stage.lab, results, kept).items():
            outcome.verdicts[way] = judge(report, case, truth, accepts, on_screen=way == "screen")
        return outcome


def record_fixture(case, kept, options):
    """Records only the case's own tasks, for tests/fixtures/diagnose/."""
    with new_stage(CROWDED_WEIGHT) as stage:
        truth = case.play(stage)
        report = stage.lab.measure(
            "--cgroup", f"/{stage.cgroup.path}", "--duration", f"{case.seconds}s", "--no-commands",
            "--no-profile", "--record", kept / f"{case.name}.rec", *options.split())
        return Outcome(*truth.proof(), {"why": judge(report, case, truth, lambda finding: True)})
