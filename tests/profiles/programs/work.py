"""Compares texts for two seconds."""

import difflib
import inspect
import time

LINES = inspect.getsource(difflib)[:6000]
START_S = time.monotonic()
while time.monotonic() - START_S < 2:
    difflib.SequenceMatcher(None, LINES, LINES[::-1], autojunk=False).find_longest_match()
