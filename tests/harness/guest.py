"""Runs a shell script in a guest of QEMU, and returns the files that it left in /out.

The script's commands (keep, start, tell, stop...) are in guest_init.sh.
"""

import base64
import io
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from .report import Report

# Only a guest that has hung takes this long.
TIMEOUT_S = 600


class Results:
    def __init__(self, archive):
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            self.files = {Path(member.name).name:
                          tar.extractfile(member).read().decode(errors="replace")
                          for member in tar if member.isfile()}

    def status(self, name):
        return int(self.files[f"{name}.status"])

    def stdout(self, name="run"):
        return self.files[f"{name}.stdout"]

    def stderr(self, name="run"):
        return self.files[f"{name}.stderr"]

    def report(self, name="run"):
        assert self.status(name) == 0, self.stderr(name)
        return Report(self.stdout(name))


def run_guest(qemu, kernel_options, initramfs, script, timeout_s=TIMEOUT_S):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "scenario").write_text(script)
        addition = subprocess.run(["cpio", "--create", "--format=newc", "--quiet"], cwd=directory,
                                  input=b"scenario\n", stdout=subprocess.PIPE, check=True).stdout
        whole, log = Path(directory, "initramfs"), Path(directory, "console")
        whole.write_bytes(initramfs.read_bytes() + addition)
        try:
            subprocess.run(
                [*qemu, "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot",
                 "-serial", f"file:{log}", "-initrd", whole,
                 "-append", f"panic=-1 cryptomgr.notests {kernel_options}"],
                stdin=subprocess.DEVNULL, timeout=timeout_s, check=True)
        except subprocess.TimeoutExpired:
            pytest.fail(f"the guest hung:\n{log.read_text(errors='replace')[-5000:]}", False)
        console = log.read_text(errors="replace")
    encoded = re.search("-----BEGIN RESULTS-----(.*)-----END RESULTS-----", console, re.S)
    assert encoded, console
    results = Results(base64.b64decode(encoded[1]))
    assert results.status("scenario") == 0, "\n".join(
        f"{name}: {text}" for name, text in results.files.items()
        if name.endswith((".log", ".stderr")))
    return results
