"""Checks that each folder includes only the folders, and the libraries, that it may."""

import re
import sys
from pathlib import Path
from typing import Iterator, Optional

ORDER = [
    "base", "model", "os", "event", "symbol", "task", "collect", "table", "profile", "diagnose",
    "compare", "store", "output", "cli", "doctor", "app", "ui",
]
# Nothing after the frame knows the kernel.
NARROWER = {
    "task": ["base", "model", "os"],
    "table": ["base", "model"],
    "profile": ["base", "model", "table"],
    "diagnose": ["base", "model", "table", "profile"],
    "compare": ["base", "model", "table", "profile"],
    "store": ["base", "model"],
    "output": ["base", "model", "table", "profile", "diagnose", "compare"],
}
SOLE_USERS = {
    r"(ncursesw?/)?(n?curses|term|panel)\.h": "ui",
    r"perfmon/.*": "event",
    r"elfutils/.*|libelf\.h|gelf\.h|dwarf\.h|capstone.*": "symbol",
    r"libiberty/.*|demangle\.h": "symbol",
    r"zstd.*\.h": "store",
    r"ini\.h": "cli",
    r"bpf/.*": "collect",
}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def folder_of(path: Path) -> Optional[str]:
    """None for files that the rules do not bind, such as tests."""
    return {"src": path.parts[1], "ui": "ui"}.get(path.parts[0])


def objection(folder: str, header: str, ours: bool) -> Optional[str]:
    if not ours:
        for pattern, user in SOLE_USERS.items():
            if re.fullmatch(pattern, header) and folder != user:
                return f"only {user} may include <{header}>"
        return None
    allowed = [*NARROWER.get(folder, ORDER[:ORDER.index(folder)]), folder]
    if ".." in header or header.split("/")[0] not in allowed:
        return f'{folder} may not include "{header}", only from: {", ".join(allowed)}'
    return None


def faults(path: Path) -> Iterator[str]:
    folder = folder_of(path)
    if folder is None:
        return
    if folder not in ORDER:
        yield f"{path}: give {folder} a place in the order of folders in {__file__}"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        reason = include and objection(folder, include[2], ours=include[1] == '"')
        if reason:
            yield f"{path}:{number}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or None)
