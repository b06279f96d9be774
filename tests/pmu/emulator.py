"""Boots an arm64 guest whose PMU QEMU emulates, runs a shell script there, and returns its results.

With -icount one instruction is one cycle and one nanosecond, and idle time is skipped. The script's
commands (keep, start, tell, stop...) are in guest/init.sh. Limits of the emulation:

- Only cycles and instructions count. There are six general counters and one for cycles.
- Instruction counts are exact only while a single virtual CPU is busy.
- General counters overflow late. A sampler that cannot have the cycle counter (during a toggle, or
  while cycles are counted too) needs guest/ticker.c.
- BPF is off unless the script calls allow_bpf.
"""

import base64
import io
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness.machine import BUILD
from harness.report import Report

FILES = BUILD / "pmu"
TIMEOUT_S = 240
# These take two fifths of a boot, and no test needs them.
SLOW_INITCALLS = "cubictcp_register,init_blk_tracer,crypto_kdf108_init"


class Results:
    """The files that the script left in /out."""

    def __init__(self, archive):
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            self.files = {Path(member.name).name: tar.extractfile(member).read().decode()
                          for member in tar if member.isfile()}

    def status(self, name):
        return int(self.files[f"{name}.status"])

    def stderr(self, name="run"):
        return self.files[f"{name}.stderr"]

    def report(self, name="run"):
        assert self.status(name) == 0, self.stderr(name)
        return Report(self.files[f"{name}.stdout"])


def boot(script, cpus=1, model="cortex-a57"):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "scenario").write_text(script)
        addition = subprocess.run(["cpio", "--create", "--format=newc", "--quiet"], cwd=directory,
                                  input=b"scenario\n", stdout=subprocess.PIPE, check=True).stdout
        initramfs = Path(directory, "initramfs")
        initramfs.write_bytes((FILES / "initramfs").read_bytes() + addition)
        console = subprocess.run(
            ["qemu-system-aarch64", "-M", "virt,gic-version=3", "-accel", "tcg", "-cpu", model,
             "-smp", str(cpus), "-m", "512", "-icount", "shift=0,sleep=off", "-nic", "none",
             "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
             "-kernel", FILES / ".sysroot/kernel", "-initrd", initramfs, "-append",
             "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests "
             f"initcall_blacklist={SLOW_INITCALLS}"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace",
            timeout=TIMEOUT_S, check=True).stdout
    encoded = re.search("-----BEGIN RESULTS-----(.*)-----END RESULTS-----", console, re.S)
    assert encoded, console
    results = Results(base64.b64decode(encoded[1]))
    assert results.status("scenario") == 0, results.files
    return results
