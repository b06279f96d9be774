"""What a case is: a function that sets a stage, and returns the truth about it."""

from dataclasses import dataclass, field
from typing import Callable

CASES = []

# Says whether the victim was harmed since the proof was made, and by what figures.
Proof = Callable[[], tuple[bool, str]]


@dataclass
class Truth:
    proof: Proof
    victim: int  # a pid
    culprits: list[int] = field(default_factory=list)  # any one is right; none if none is asked
    victim_name: str | None = None  # for a cause without a culprit
    other: tuple[str, int] | None = None  # the cause and culprit of a second fault, as bad
    meanwhile: Callable[[], None] | None = None  # runs once ratetop watches


@dataclass
class Case:
    name: str
    cause: str | None  # None for a healthy machine
    play: Callable
    targeted: bool = False  # its cause is found only for a target
    seconds: int = 5
    over: bool = False  # the fault ends long before the run does
    in_guest: bool = False


def case(cause, **traits):
    def register(play):
        CASES.append(Case(play.__name__.replace("_", "-"), cause, play, **traits))
        return play

    return register


healthy = case(None)
