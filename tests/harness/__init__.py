"""Runs the real ratetop and the workloads, with and without a terminal or privilege."""

from .lab import Lab
from .machine import (
    BUILD, NOBODY, PROJECT, ROOT, Programs, bpf_allowed, has_pmu, is_running, needs_bpf,
    needs_cpu_wide, needs_perf, needs_root, paranoid_level, perf_allowed, wait_until,
)
from .report import Report, check_rows_add_up, count, rate, stolen_ns, stolen_pct

__all__ = [
    "BUILD", "NOBODY", "PROJECT", "ROOT", "Lab", "Programs", "Report", "check_rows_add_up", "count",
    "has_pmu", "is_running", "needs_cpu_wide", "needs_perf", "needs_root", "paranoid_level",
    "perf_allowed", "rate", "wait_until", "bpf_allowed", "needs_bpf", "stolen_ns", "stolen_pct",
]
