"""Reads the numbers off what a monitor drew, after it was measured, to see that they are right."""

import re
from typing import Callable, Iterator, NamedTuple

import pyte

from .console import COLUMNS, LINES, Chunk

PREFIXES = {"k": 1e3, "M": 1e6, "G": 1e9}


class WrongNumbers(Exception):
    pass


class Cell(NamedTuple):
    value: float
    estimated: bool


def parse_cell(text: str) -> Cell:
    digits = text.lstrip("~<").replace(",", "")
    return Cell(float(digits.rstrip("kMG")) * PREFIXES.get(digits[-1], 1), text.startswith("~"))


class Screen:
    def __init__(self, lines: list[str]) -> None:
        self.text = "\n".join(line.rstrip() for line in lines)

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise WrongNumbers(f"expected {what}, on this screen:\n{self.text}")

    def require_near(self, shown: float, truth: float, tolerance: float, what: str) -> None:
        self.require(abs(shown - truth) <= tolerance,
                     f"{what} within {tolerance:.3g} of {truth:.4g}, not {shown:.4g}")

    def number(self, pattern: str) -> float:
        """The number in the pattern's one group."""
        found = re.search(pattern, self.text, re.MULTILINE)
        self.require(found, f"/{pattern}/")
        return parse_cell(found[1]).value

    def cells(self, name: str, column: str) -> list[Cell]:
        """One column of ratetop's rows with that name. Numbers end where their heading does."""
        heading = re.search(r"^ +[PT]ID  .*", self.text, re.MULTILINE)
        if not heading or column not in heading[0]:
            return []
        end = heading[0].index(column) + len(column)
        rows = re.findall(rf"^.{{8}}  {name} .*", self.text, re.MULTILINE)
        words = [row[:end].split()[-1] for row in rows]
        return [parse_cell(word) for word in words if word[-1] in "0123456789kMG"]

    def cell(self, name: str, column: str) -> Cell:
        cells = self.cells(name, column)
        self.require(len(cells) == 1, f"one row named {name} with a value for {column}")
        return cells[0]


class _Terminal(pyte.Screen):
    """ncurses moves rows with CSI S and T, which pyte would ignore."""

    def _scroll(self, count: int, edge: int, step: Callable[[], None]) -> None:
        row, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row

    def scroll_up(self, count: int = 1) -> None:
        self._scroll(count, 1, self.index)

    def scroll_down(self, count: int = 1) -> None:
        self._scroll(count, 0, self.reverse_index)


class _Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


def _replay(chunks: list[Chunk]) -> Iterator[tuple[float, pyte.Screen]]:
    terminal = _Terminal(COLUMNS, LINES)
    stream = _Stream(terminal)
    for chunk in chunks:
        stream.feed(chunk.data)
        yield chunk.at_s, terminal


def every_screen(chunks: list[Chunk]) -> Iterator[tuple[float, Screen]]:
    return ((at_s, Screen(terminal.display)) for at_s, terminal in _replay(chunks))


def last_screen(chunks: list[Chunk]) -> Screen:
    *_, (_, terminal) = _replay(chunks)
    return Screen(terminal.display)
