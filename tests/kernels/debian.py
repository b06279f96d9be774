"""Boots one of Debian's x86-64 kernels in QEMU, runs a script there, and checks the kernel's log.

A guest's clock counts instructions and skips idle time, so the host's load does not show in it.
Its CPUs take turns on that clock: while two are busy, each stands still for a millisecond or two
at a time. Compare ratetop with what the guest's kernel or the workload says.
"""

import os
import re
import warnings

import pytest

from harness.guest import TIMEOUT_S, run_guest
from harness.machine import BUILD

FILES = BUILD / "kernels"
KERNELS = os.environ.get("KERNELS", "6.1 6.12").split()
WITHOUT_BPF = {"5.10"}
TROUBLE = re.compile(
    r"WARNING:|BUG:|\bOops\b|Call Trace|detected stall|soft lockup|hard LOCKUP|blocked for more"
    r"|bad: scheduling|general protection fault")
# QEMU 7.2 gives the first busy CPU all the time until the guest's next timer, and starves the
# others. A timer on the host's clock ends a turn too, so this starts the RTC's, at 1024 Hz. Nobody
# answers its interrupt. Linux 6.1 would wait for a starved CPU for ever, so the others start late.
TAKE_TURNS = r"""
printf '\013\102' | dd of=/dev/port bs=1 seek=112 conv=notrunc
for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
    [ ! -e $online ] || echo 1 >$online
done
"""
# The TSC then runs at 1 GHz, and `lpj` spares each CPU a second of finding that out.
COUNTED_TIME_OPTIONS = "maxcpus=1 lpj=4000000"
# No program can set these bits of EFLAGS. On that clock QEMU 7.2 does, in a few boots of 100.
RESERVED_FLAGS = 0xffc08028
MOST_EMULATOR_FAULTS = 3
# Debian's default refuses perf to ordinary users; a test that wants it says so.
PRELUDE = "echo 2 >/proc/sys/kernel/perf_event_paranoid\n"


def parameters(names, group=None):
    """Tests that share a boot name a `group`, which keeps them in one of pytest's processes."""
    return [pytest.param(name, marks=[pytest.mark.xdist_group(f"{group}-{name}")] if group else [])
            for name in names]


BPF_KERNELS = [name for name in KERNELS if name not in WITHOUT_BPF]
on_each_kernel = pytest.mark.parametrize("kernel", KERNELS)
on_each_bpf_kernel = pytest.mark.parametrize("kernel", BPF_KERNELS)


def sources_of(kernel):
    return ["cpu", "task", "proc"] if kernel in WITHOUT_BPF else ["bpf", "cpu", "task", "proc"]


def kernel_totals(results, name):
    """What a process did between its first and its last `freeze`."""
    first, *_, last = [list(map(int, line.split())) for line in results.files[name].splitlines()]
    return dict(zip(("faults", "cpu_ns", "runq_ns"), (b - a for a, b in zip(first, last))))


def near(row, name, truth):
    """A guest's CPU can stand still in the middle of a reading, and ratetop then marks the row."""
    return pytest.approx(truth, rel=0.2 if name in row["quality"] else 0.02)


def boot(*arguments, **options):
    """Takes what boot_once does, and boots again only if the emulator itself has gone wrong."""
    disk = None if options.get("host_clock") else options.get("disk")
    disk_before = disk and disk.read_bytes()
    for _ in range(MOST_EMULATOR_FAULTS):
        try:
            return boot_once(*arguments, **options)
        except (AssertionError, pytest.fail.Exception) as failure:
            flags = re.findall(r"EFLAGS: ([0-9a-f]{8})\b", str(failure))
            if not any(int(word, 16) & RESERVED_FLAGS for word in flags):
                raise
            warnings.warn(f"QEMU corrupted the guest's flags, so it boots again: {flags}")
        if disk:
            disk.write_bytes(disk_before)
    return boot_once(*arguments, **options)


def boot_once(kernel, script, cpus=2, memory_mib=1024, options="", timeout_s=TIMEOUT_S,
              expected=None, disk=None, initramfs=FILES / "initramfs", host_clock=False):
    """`expected` matches the start of a report in the log that the script means to cause.

    The file `disk` becomes /dev/vda. That needs the drivers in the initramfs of systemd.sh. Idle
    time then passes on the host's clock, or seconds would be skipped during each request.

    With `host_clock` all time is the host's, and the disk is as slow as the host's.
    """
    clock = ["-icount", f"shift=2,sleep={'on' if disk else 'off'}", "-rtc", "clock=rt"]
    cache = "writeback" if host_clock else "unsafe"  # a flushed write must outlast only QEMU
    script = PRELUDE + script
    if not host_clock:
        options, script = f"{COUNTED_TIME_OPTIONS} {options}", TAKE_TURNS + script
    results = run_guest(
        # With a thread for each CPU, QEMU 7.2 crashes a guest that patches its own code.
        ["qemu-system-x86_64", "-accel", "tcg,thread=single", "-M", "q35", "-cpu", "qemu64",
         *([] if host_clock else clock),
         *(["-drive", f"file={disk},if=virtio,format=raw,cache={cache}"] if disk else []),
         "-smp", str(cpus), "-m", str(memory_mib), "-vga", "none",
         "-kernel", FILES / f"{kernel}.vmlinuz"],
        # On PREEMPT_RT the kernel would take a long output for a stuck interrupt.
        f"console=ttyS0 loglevel=4 tsc=reliable no_timer_check noirqdebug {options}",
        initramfs, script, timeout_s)
    log = results.files["dmesg"]
    if expected:
        log = re.sub(rf"(?s)({expected}).*?Call Trace", "", log)
    trouble = TROUBLE.search(log)
    assert not trouble, log[max(trouble.start() - 500, 0):][:6000]
    return results
