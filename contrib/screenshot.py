"""`make screenshot`: pictures the real ratetop as it watches some of the test workloads.

Usage: screenshot.py BUILD_DIRECTORY DOCS_DIRECTORY

Only the launched script is watched, so no other process of this machine is in the picture. It
should run with CPU-wide permission, which is what shows the CPUs and the kernel's functions.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, List, Optional, Tuple
from xml.sax.saxutils import escape

PROJECT = Path(__file__).resolve().parent.parent
COLUMNS, LINES = 124, 30
RUN_S = 11
WORKLOAD = """\
#!/bin/sh
faulter 20000 &
threads -f 5000 7 &
spawner -r 150 100000 200 &
waiter cycle 1000 500 &
waiter syncs 1000000 &
python3 cache.py --port 8000 &
sleep 3
taskset -c 0 python3 report.py &
taskset -c 0 spin
"""
LEAK = """\
import time
kept = []
while True:
    kept.append(b"x" * 200_000)
    time.sleep(0.1)
"""
# Each picture's file, and the keys that lead to it from the one before.
PICTURES = {"screenshot.svg": [], "why.svg": ["y", "/", "cycle", "Enter", "/", "Escape"]}
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 14
FOREGROUND, BACKGROUND = "#d8dade", "#16181d"
FONTS = "'DejaVu Sans Mono',Menlo,Consolas,monospace"

# Drawn as rectangles, which join up whatever the reader's font: top and height within the cell.
SHAPES = {"─": (0.47, 0.06), "━": (0.42, 0.18), "╸": (0.42, 0.18), "■": (0.28, 0.46),
          **{chr(0x2580 + eighths): (1 - eighths / 8, eighths / 8) for eighths in range(1, 9)}}


@dataclass(frozen=True)
class Look:
    foreground: str = FOREGROUND
    background: Optional[str] = None
    bold: bool = False


def palette(index: int) -> str:
    """One of the 240 fixed colours of a 256-colour terminal."""
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    steps = (index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6
    return "#" + "".join(f"{55 + 40 * step if step else 0:02x}" for step in steps)


def restyled(look: Look, parameters: str) -> Look:
    codes = iter(int(code or 0) for code in parameters.split(";"))
    for code in codes:
        color = None
        if code in (38, 48):
            next(codes)
            color = palette(next(codes))
        if code == 0:
            look = Look()
        elif code == 1:
            look = replace(look, bold=True)
        elif code in (38, 39):
            look = replace(look, foreground=color or FOREGROUND)
        elif code in (48, 49):
            look = replace(look, background=color)
    return look


def runs(capture: str) -> Iterator[Tuple[int, int, str, Look]]:
    """Column, line, text and look of each word, gap and stretch of one shape."""
    look = Look()
    shapes = "".join(SHAPES)
    for line, text in enumerate(capture.splitlines()):
        column = 0
        for match in re.finditer(rf"\x1b\[([\d;]*)m|([{shapes}])\2*| +|[^\x1b {shapes}]+", text):
            if match[1] is not None:
                look = restyled(look, match[1])
            else:
                yield column, line, match[0], look
                column += len(match[0])


def rectangle(x: float, y: float, width: float, height: float, color: str) -> str:
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{color}"/>')


def svg_of(capture: str) -> str:
    boxes: List[str] = []
    words: List[str] = []
    for column, line, text, look in runs(capture):
        x, y = MARGIN + column * CELL_WIDTH, MARGIN + line * CELL_HEIGHT
        width = len(text) * CELL_WIDTH
        if look.background:
            boxes.append(rectangle(x, y, width, CELL_HEIGHT, look.background))
        if text[0] in SHAPES:
            top, height = (CELL_HEIGHT * part for part in SHAPES[text[0]])
            boxes.append(rectangle(x, y + top, width / 2 if text == "╸" else width, height,
                                   look.foreground))
        elif text.strip():
            weight = ' font-weight="bold"' if look.bold else ""
            words.append(f'<text x="{x:.1f}" y="{y + 14}" textLength="{width:.1f}" '
                         f'fill="{look.foreground}"{weight}>{escape(text)}</text>')
    size = f"{COLUMNS * CELL_WIDTH + 2 * MARGIN:.0f} {LINES * CELL_HEIGHT + 2 * MARGIN}"
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" font-size="14" '
        f'font-family="{FONTS}">',
        "<title>ratetop watching a script</title>",
        f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>',
        '<g shape-rendering="crispEdges">', *boxes, "</g>", *words, "</svg>\n"])


def capture_screens(build: Path, directory: Path) -> List[str]:
    (directory / "demo").write_text(WORKLOAD)
    (directory / "cache.py").write_text(LEAK)
    (directory / "report.py").write_text("while True:\n    pass\n")
    (directory / "demo").chmod(0o755)
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(directory / "socket")]
    environment = {"PATH": f"{build}/workloads:{os.environ['PATH']}", "HOME": str(directory),
                   "LC_ALL": "C.UTF-8"}
    subprocess.run([*tmux, "new-session", "-d", "-x", str(COLUMNS), "-y", str(LINES), "-c",
                    str(directory), "env", "TERM=screen-256color", str(build / "ratetop"),
                    "-d", "0.5", "./demo", ";", "set", "status", "off"],
                   env=environment, check=True)
    group = int(subprocess.check_output([*tmux, "display-message", "-p", "#{pane_pid}"]))
    try:
        time.sleep(RUN_S)
        captures = []
        for keys in PICTURES.values():
            for key in keys:
                subprocess.run([*tmux, "send-keys", key], check=True)
                time.sleep(0.5)
            captures.append(subprocess.check_output([*tmux, "capture-pane", "-p", "-e", "-N"],
                                                    encoding="utf-8"))
        return captures
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        subprocess.run([*tmux, "kill-server"], capture_output=True, check=False)


def main(build: str, docs: str) -> Optional[str]:
    with tempfile.TemporaryDirectory() as directory:
        captures = capture_screens(Path(build).resolve(), Path(directory))
    for name, capture in zip(PICTURES, captures):
        if "LIVE" not in capture:
            return f"screenshot: the workload was not running; the screen was:\n{capture}"
        for private in directory, str(PROJECT), socket.gethostname():
            if re.search(rf"(?<!\w){re.escape(private)}(?!\w)", capture):
                return f"screenshot: the screen shows {private}; not saved"
        Path(docs, name).write_text(svg_of(capture), encoding="utf-8")
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
