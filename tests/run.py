"""`make test`: runs the unit programs and pytest, and ends with one count for both.

Usage: run.py BUILD_DIRECTORY UNIT_PROGRAM...
"""

import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

UNIT_TIMEOUT_S = 300
CMOCKA_RESULT = re.compile(r"^\[ +(OK|FAILED|SKIPPED) +\] (\w+)$", re.MULTILINE)
OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def describe(counts: Counter) -> str:
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES.values())


def run_unit(program: str) -> Counter:
    result = subprocess.run(["timeout", str(UNIT_TIMEOUT_S), program], stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    # A set, because cmocka lists the failed and the skipped tests a second time.
    counts = Counter(OUTCOMES[word] for word, _ in set(CMOCKA_RESULT.findall(result.stdout)))
    if not counts["failed"] and (result.returncode != 0 or not counts):
        counts["failed"] = 1  # a crash, a leak, or a program that ran no test
    shown = result.stdout if counts["failed"] else ""
    print(f"{shown}unit {Path(program).name}: {describe(counts)}", flush=True)
    return counts


def run_pytest(build: Path, name: str, *options: str) -> Counter:
    report = build / f"pytest-{name}.xml"
    report.unlink(missing_ok=True)
    status = subprocess.call([sys.executable, "-B", "-m", "pytest", "-ra", "-p", "no:cacheprovider",
                              f"--junitxml={report}", *options, "tests/e2e"],
                             env={**os.environ, "BUILD": str(build)})
    counts: Counter = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else
               "skipped" if "skipped" in tags else "passed"] += 1
    if status != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main(build: str, *programs: str) -> int:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        units = pool.map(run_unit, programs)
        # The tolerant tests mostly wait, so four of them run at once, beside the unit programs.
        counts = run_pytest(Path(build).resolve(), "tolerant", "-m", "not quiet",
                            "--numprocesses=4", "--dist=loadfile")
        counts = sum(units, counts)
    counts += run_pytest(Path(build).resolve(), "quiet", "-m", "quiet")
    print(describe(counts))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
