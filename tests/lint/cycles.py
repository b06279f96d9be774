"""Checks that no module includes one that includes it. A module is a .c file with its .h."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)\.h"', re.MULTILINE)


def includes(paths: list[Path]) -> dict[str, set[str]]:
    graph: dict[str, set[str]] = {}
    for path in paths:
        module = path.with_suffix("").as_posix().removeprefix("src/")
        others = set(INCLUDE.findall(path.read_text(encoding="utf-8"))) - {module}
        graph.setdefault(module, set()).update(others)
    return graph


if __name__ == "__main__":
    sources = [path for folder in sys.argv[1:] for path in Path(folder).rglob("*.[ch]")]
    try:
        TopologicalSorter(includes(sources)).prepare()
    except CycleError as cycle:
        sys.exit("include cycle: " + " -> ".join(reversed(cycle.args[1])))
