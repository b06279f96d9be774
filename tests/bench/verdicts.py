"""The table that the benchmark prints."""

import statistics
from fractions import Fraction
from typing import Iterable, NamedTuple

LAYOUT = "{:<45}{:>10}{:>10}  {:<12}{:>6}  {:<14}{:<9}{}"
HEADING = LAYOUT.format("", "ratetop", "other", "", "ratio", "(rounds)", "target", "").rstrip()


class Line(NamedTuple):
    text: str
    missed: bool = False


def _amount(values: Iterable[float], unit: str) -> str:
    median = statistics.median(values)
    return f"{median:.3g}{unit}" if abs(median) < 100 else f"{median:,.0f}{unit}"


def _verdict(met: bool, *fields: str) -> Line:
    return Line(LAYOUT.format(*fields, "met" if met else "MISSED"), not met)


def compare(what: str, unit: str, ours: list[float], other_name: str, others: list[float],
            limit: str) -> Line:
    """The ratio is the median of each round's own ratio. `limit` is such as "1/50"."""
    ratios = [mine / theirs for mine, theirs in zip(ours, others, strict=True)]
    ratio = statistics.median(ratios)
    return _verdict(ratio <= Fraction(limit), what, _amount(ours, unit), _amount(others, unit),
                    other_name, f"{ratio:.3f}", f"{min(ratios):.3f}-{max(ratios):.3f}",
                    f"<= {limit}")


def difference(what: str, ours_pct: list[float], other_name: str, others_pct: list[float],
               limit_pt: float) -> Line:
    """For figures near 0, whose ratio says nothing."""
    apart = [mine - theirs for mine, theirs in zip(ours_pct, others_pct, strict=True)]
    median = statistics.median(apart)
    return _verdict(median <= limit_pt, what, _amount(ours_pct, "%"), _amount(others_pct, "%"),
                    other_name, f"{median:+.1f}", f"{min(apart):.1f} to {max(apart):.1f}",
                    f"<= +{limit_pt:g}")


def bound(what: str, unit: str, ours: list[float], limit: float) -> Line:
    return _verdict(statistics.median(ours) <= limit, what, _amount(ours, unit), "", "", "",
                    f"{min(ours):.1f} to {max(ours):.1f}" if len(ours) > 1 else "",
                    f"<= {limit:g}{unit}")


def remark(what: str, unit: str, ours: list[float], other_name: str = "",
           others: list[float] | None = None) -> Line:
    """A figure that has no target, and goes with the line above it."""
    return Line(LAYOUT.format(f"  {what}", _amount(ours, unit), _amount(others, unit) if others
                              else "", other_name, "", "", "", "").rstrip())
