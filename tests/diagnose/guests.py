"""Plays a case in a guest of QEMU, where it may swap and use up all memory."""

import base64
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.machine import BUILD, PROJECT
from kernels.debian import boot

from .case import Truth
from .stage import HARMED_SHARE
from .verdicts import Outcome, judge

INITRAMFS = BUILD / "diagnose/initramfs"
MEMORY_MIB = 384

# A case sets $victim and $culprit, and calls `usual_pace` before its fault.
BEFORE = """
for module in $(cat /modules/order); do insmod $module; done
cd /tmp
mark() { echo $(wc -l <jobs) $(cut -d ' ' -f 1 /proc/uptime) >>/out/marks; }
usual_pace() { until_true test -s jobs; mark; sleep 1; mark; }
available_mib() { awk '/MemAvailable/ { print int($2 / 1024) }' /proc/meminfo; }
"""
AFTER = """
echo $victim $culprit >/out/parties
mark
keep why ratetop --why -j --no-commands --no-profile --record why.rec
mark
kill $victim $culprit
keep replay ratetop --replay why.rec -j
base64 why.rec >/out/recording
"""


def build_guest():
    goal = INITRAMFS.relative_to(PROJECT) if INITRAMFS.is_relative_to(PROJECT) else INITRAMFS
    made = subprocess.run([os.environ.get("MAKE", "make"), "--silent", goal], text=True,
                          capture_output=True)
    if made.returncode != 0:
        pytest.skip(f"cannot make a guest: {made.stderr.strip()[-300:]}")


def play(case, kept):
    build_guest()
    with tempfile.TemporaryDirectory() as folder:
        disk = Path(folder, "disk")
        disk.touch()
        os.truncate(disk, 512 << 20)
        results = boot("disk", BEFORE + case.play() + AFTER, memory_mib=MEMORY_MIB, disk=disk,
                       initramfs=INITRAMFS, options="transparent_hugepage=never", host_clock=True)
    (kept / "why.rec").write_bytes(base64.b64decode(results.files["recording"]))
    marks = [list(map(float, line.split())) for line in results.files["marks"].splitlines()]
    usual, now = ((last[0] - first[0]) / (last[1] - first[1])
                  for first, last in (marks[:2], marks[2:]))
    victim, culprit = map(int, results.files["parties"].split())
    truth = Truth(lambda: (now < HARMED_SHARE * usual, f"{now:.0f} jobs/s, of {usual:.0f}"),
                  victim, [culprit])
    report = results.report("replay")
    report.summary = results.report("why").summary
    return Outcome(*truth.proof(), {"why": judge(report, case, truth, lambda finding: True)})
