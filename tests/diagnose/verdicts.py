"""Judges what ratetop found against the truth of a case."""

from dataclasses import dataclass, field
from typing import Callable

NO_FAULTS = {"own-code", "idle"}


@dataclass
class Verdict:
    right: bool
    findings: list[dict]  # those that were judged
    seconds: float | None = None  # until the intervals first had the right finding first


@dataclass
class Outcome:
    harmed: bool
    figures: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by way
    foreign_cpus: float = 0


def pid_of(party):
    return party and party["pid"]


def is_about(finding, cause, culprits, victim_name=None):
    return (finding["cause"] == cause and (not culprits or pid_of(finding["culprit"]) in culprits)
            and (not victim_name or (finding["victim"] or {}).get("name") == victim_name))


def is_right(findings, case, truth):
    """The first finding must be the fault. Two faults must be the first two, in either order."""
    if not case.cause:
        return not findings
    if truth.other:
        cause, culprit = truth.other
        return (any(is_about(one, case.cause, truth.culprits) for one in findings[:2])
                and any(is_about(one, cause, [culprit]) for one in findings[:2]))
    return bool(findings) and is_about(findings[0], case.cause, truth.culprits, truth.victim_name)


def belongs_to(pids, names):
    """Accepts the findings that other work on the machine cannot have caused."""
    def is_ours(party):
        return party["pid"] in pids or party["name"] in names

    def accepts(finding):
        parties = [party for party in (finding["victim"], finding["culprit"]) if party]
        return bool(parties) and all(map(is_ours, parties))

    return accepts


def judge(report, case, truth, accepts: Callable[[dict], bool], on_screen=False):
    """A screen has no summary: its last whole second counts, and a healthy machine's every one."""
    def judged(line):
        return [finding for finding in line["findings"]
                if accepts(finding) and (case.cause or finding["cause"] not in NO_FAULTS)]

    seconds, elapsed_ns = None, 0
    for interval in report.intervals:
        elapsed_ns += interval["elapsed_ns"]
        if case.cause and seconds is None and is_right(judged(interval), case, truth):
            seconds = elapsed_ns / 1e9
    if not on_screen or case.over:
        findings = judged(report.summary)
    elif case.cause:
        findings = judged(report.intervals[-1])
    else:
        findings = [finding for interval in report.intervals for finding in judged(interval)]
    right = is_right(findings, case, truth)
    return Verdict(right, findings, seconds if right else None)
