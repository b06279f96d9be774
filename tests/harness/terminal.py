"""A program in a tmux server of its own, with keys going in and the screen coming out."""

import os
import re
import shlex
import signal
import subprocess

from .machine import TIMEOUT_S, wait_until

CONFIG = """\
set -g status off
set -g default-shell /bin/sh
set -g default-terminal screen-256color
set -s escape-time 0
"""

# The pane outlives the program, so that a test can see what it left on the terminal.
WRAPPER = """\
trap : INT QUIT
sh -c 'echo $$ >"$0/pid"; exec "$@"' "$0" "$@"
echo $? >"$0/status"
exec sleep 600
"""


class Terminal:
    def __init__(self, command, env, directory, cwd, size):
        self._directory = directory
        self._tmux = ["tmux", "-u", "-S", str(directory / "socket")]
        (directory / "config").write_text(CONFIG)
        columns, lines = size
        words = shlex.join(["exec", "sh", "-c", WRAPPER, str(directory), *command])
        subprocess.run([*self._tmux, "-f", directory / "config", "new-session", "-d", "-c", cwd,
                        "-x", str(columns), "-y", str(lines), words],
                       env=env, check=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT_S)
        self._pane_pid = int(self.query("pane_pid"))
        self.pid = self._wait_for_number("pid")

    def _wait_for_number(self, name):
        path = self._directory / name
        return int(wait_until(lambda: path.exists() and path.read_text(),
                              lambda: f"the program's {name}; the screen:\n{self.screen()}"))

    def tmux(self, *words):
        return subprocess.run([*self._tmux, *map(str, words)], check=True, capture_output=True,
                              timeout=TIMEOUT_S).stdout.decode(errors="replace")

    def query(self, variable):
        """One of tmux's format variables, such as alternate_on or cursor_flag."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def screen(self, colors=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colors else []))

    def keys(self, *names):
        """By tmux's names: "q", "Enter", "Escape", "C-z", "PageDown", "BTab"."""
        self.tmux("send-keys", "--", *names)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, wanted, timeout_s=TIMEOUT_S):
        """Returns the first screen that a regular expression is found in, or a function accepts."""
        def accepted():
            screen = self.screen()
            found = wanted(screen) if callable(wanted) else re.search(wanted, screen, re.MULTILINE)
            return found and screen

        return wait_until(accepted, lambda: f"{wanted!r}; the screen:\n{self.screen()}", timeout_s)

    def wait_for_exit(self):
        """Returns the exit status."""
        return self._wait_for_number("status")

    def close(self):
        try:
            os.killpg(self._pane_pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        subprocess.run([*self._tmux, "kill-server"], capture_output=True, timeout=TIMEOUT_S)
