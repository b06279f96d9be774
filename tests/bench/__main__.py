"""Measures ratetop beside htop and perf, and prints each ratio with its target.

Usage: python3 -m bench BUILD [SCENARIO...]
Fails if a monitor showed wrong numbers. A missed target is only reported: it may be the machine.
"""

import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from . import (baseline, calls, comparing, costs, crowds, defaults, files, network, recorder,
               starts, storms, waits)
from .rig import Rig
from .verdicts import HEADING

WITH_TARGETS = [defaults.overhead, defaults.slowdowns,
                crowds.large, crowds.charge, crowds.small, crowds.awake, crowds.scaling,
                crowds.keys, crowds.stuck,
                starts.launch, starts.attach, storms.pingpong, waits.pgbench,
                storms.records, storms.user, storms.syscalls, storms.faults, network.network,
                files.io, calls.calls, comparing.verdicts, comparing.repeats,
                recorder.recorder]
SCENARIOS = {scenario.__name__: scenario
             for scenario in (*WITH_TARGETS, costs.costs, baseline.baseline)}


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    names = sys.argv[2:] or [scenario.__name__ for scenario in WITH_TARGETS]
    if unknown := [name for name in names if name not in SCENARIOS]:
        sys.exit(f"bench: there is no scenario {unknown[0]}; there are {', '.join(SCENARIOS)}")
    if os.geteuid() != 0:
        sys.exit("bench: watching the whole machine needs root; run it with sudo")
    if missing := [tool for tool in ("htop", "perf", "strace", "nethogs")
                   if not shutil.which(tool)]:
        sys.exit(f"bench: {missing[0]} is not installed; run make deps bench")
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))

    start_s, missed = time.monotonic(), 0
    print(HEADING)
    with tempfile.TemporaryDirectory(dir=build, prefix="bench-") as home:
        rig = Rig(build, Path(home))
        for name in names:
            with rig.checking():
                for line in SCENARIOS[name](rig):
                    print(line.text, flush=True)
                    missed += line.missed
    print(f"{missed} targets missed, {rig.wrong_runs} runs with wrong numbers, "
          f"in {time.monotonic() - start_s:.0f} s")
    return 1 if rig.wrong_runs else 0


sys.exit(main())
