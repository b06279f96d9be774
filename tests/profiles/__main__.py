"""Profiles programs with ratetop and perf, and prints each figure with its target.

Usage: python3 -m profiles BUILD [CASE...]
GO and PYTHON3 name other toolchains than those on the PATH. A missed target is only reported.
"""

import os
import sys
import tempfile
from pathlib import Path

from . import large, runtimes


def main() -> None:
    ratetop = Path(sys.argv[1]).resolve() / "ratetop"
    known = [*runtimes.CASES, "large"]
    names = sys.argv[2:] or known
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"bench-profiles: there is no case {unknown[0]}; there are {', '.join(known)}")
    if os.geteuid() != 0:
        sys.exit("bench-profiles: sampling the kernel needs root; run it with sudo")
    print(runtimes.HEADING)
    for name in names:
        with tempfile.TemporaryDirectory(dir=ratetop.parent, prefix="profiles-") as home:
            os.chdir(home)
            try:
                print(large.measure(ratetop) if name == "large"
                      else runtimes.measure(ratetop, name), flush=True)
            except runtimes.Missing as missing:
                print(f"{name:<14}skipped: {missing}")


main()
