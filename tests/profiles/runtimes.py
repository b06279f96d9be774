"""One run of each language's program, sampled by ratetop and by perf record at the same time."""

import collections
import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable, Counter, Optional

PROGRAMS = Path(__file__).resolve().parent / "programs"
LAYOUT = "{:<14}{:>9}{:>9}  {:<8}{:<8}{}"
HEADING = LAYOUT.format("named by", "ratetop", "perf", "share", "top", "top function")
FREQUENCY_HZ = 2999

Command = list[object]
Samples = Counter[Optional[str]]


class Missing(Exception):
    """A program that a case needs is not installed."""


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise Missing(f"{name} is not installed")
    return path


def run(*words: object) -> str:
    result = subprocess.run([str(word) for word in words], text=True, errors="replace",
                            capture_output=True)
    if result.returncode:
        sys.exit(f"bench-profiles: {' '.join(result.args)} failed: {result.stderr[-1000:]}")
    return result.stdout


def go(*flags: str) -> Command:
    run("env", f"GOCACHE={Path.cwd()}/cache", program(os.environ.get("GO", "go")), "build", *flags,
        "-o", "work", PROGRAMS / "work.go")
    return ["./work"]


def rust() -> Command:
    run(program("rustc"), "-O", "-o", "work", PROGRAMS / "work.rs")
    return ["./work"]


def java() -> Command:
    run(program("javac"), "-d", ".", PROGRAMS / "Work.java")
    return [program("java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Work"]


def python() -> Command:
    path = program(os.environ.get("PYTHON3", "python3"))
    if run(path, "-c", "import sys; print(sys.version_info >= (3, 12))") != "True\n":
        raise Missing("set PYTHON3 to a Python of 3.12 or later")
    return [path, "-X", "perf", PROGRAMS / "work.py"]


CASES: dict[str, Callable[[], Command]] = {
    "c": lambda: [program("perl"), PROGRAMS / "work.pl"],
    "c++": lambda: [program("clang++"), "-fsyntax-only", "-fconstexpr-steps=100000000",
                    PROGRAMS / "work.cpp"],
    "rust": rust,
    "go": go,
    "go-stripped": lambda: go("-ldflags=-s -w"),
    "java": java,
    "node-map": lambda: [program("node"), "--perf-basic-prof", PROGRAMS / "work.js"],
    "node-jitdump": lambda: [program("node"), "--perf-prof", PROGRAMS / "work.js"],
    "python": python,
}


def perf(*words: object) -> Command:
    """In a mount namespace of its own, since perf may mount tracefs."""
    return ["unshare", "-m", program("perf"), "--buildid-dir", Path.cwd() / "cache", *words]


def samples_of_perf(pid: int) -> Samples:
    recording = "perf.data"
    if Path(f"jit-{pid}.dump").exists():
        run(*perf("inject", "--jit", "-i", recording, "-o", recording := "injected.data"))
    lines = run(*perf("script", "-i", recording, "--pid", pid, "-F", "ip,sym")).splitlines()
    names = (line.split(maxsplit=1)[1] for line in lines)
    return collections.Counter(None if name == "[unknown]" else name for name in names)


def samples_of_ratetop() -> Samples:
    samples: Samples = collections.Counter()
    for entry in json.loads(Path("ours").read_text().splitlines()[-1])["profile"]["symbols"]:
        samples[entry["symbol"]] += entry["samples"]
    return samples


def named_pct(samples: Samples) -> float:
    return 100 * (1 - samples[None] / samples.total())


def judge_share(ours: Samples, theirs: Samples) -> str:
    """The two take their own samples, so with the very same names either may come out ahead."""
    variance = sum(named_pct(side) * (100 - named_pct(side)) / side.total()
                   for side in (ours, theirs))
    behind_pct = named_pct(theirs) - named_pct(ours)
    return "met" if behind_pct <= 0 else "tie" if behind_pct < 2 * math.sqrt(variance) else "MISSED"


def top(samples: Samples) -> Optional[str]:
    """Without the hash that some builds of perf leave on Rust's names."""
    names = (name for name, _ in samples.most_common() if name)
    return re.sub("::h[0-9a-f]{16}$", "", next(names, "")) or None


def measure(ratetop: Path, name: str) -> str:
    run(*perf("record", "-o", "perf.data", "-e", "cpu-clock", "-F", FREQUENCY_HZ, "-k", "mono"),
        ratetop, "-j", "-o", "ours", "--sample-event", "cpu-clock", "-F", FREQUENCY_HZ,
        "--", "sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *CASES[name]())
    pid = int(Path("pid").read_text())
    ours, theirs = samples_of_ratetop(), samples_of_perf(pid)
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    same = top(ours) == top(theirs)
    return LAYOUT.format(name, f"{named_pct(ours):.1f}%", f"{named_pct(theirs):.1f}%",
                         judge_share(ours, theirs),
                         "met" if same else "-" if named_pct(theirs) < 10 else "MISSED",
                         top(ours) if same else f"{top(ours)}; perf: {top(theirs)}")
