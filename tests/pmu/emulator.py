"""Boots an arm64 guest whose PMU QEMU emulates, runs a shell script there, and returns its results.

With -icount one instruction is one cycle and one nanosecond, and idle time is skipped. The script's
commands (keep, start, tell, stop...) are in harness/guest_init.sh.

Limits of the emulation:

- Only cycles and instructions count. There are six general counters and one for cycles.
- Instruction counts are exact only while a single virtual CPU is busy.
- General counters overflow late. A sampler that cannot have the cycle counter (during a toggle, or
  while cycles are counted too) needs guest/ticker.c.
- BPF is off unless the script calls allow_bpf.
"""

from harness.guest import run_guest
from harness.machine import BUILD

FILES = BUILD / "pmu"
# These take two fifths of a boot, and no test needs them.
SLOW_INITCALLS = "cubictcp_register,init_blk_tracer,crypto_kdf108_init"
# Loading the BPF program takes seconds here, so the kernel's types are hidden until `allow_bpf`.
PRELUDE = """
mount -t tmpfs none /sys/kernel/btf
allow_bpf() { umount /sys/kernel/btf; }
"""


def boot(script, cpus=1, model="cortex-a57"):
    return run_guest(
        ["qemu-system-aarch64", "-M", "virt,gic-version=3", "-accel", "tcg", "-cpu", model,
         "-smp", str(cpus), "-m", "512", "-icount", "shift=0,sleep=off",
         "-kernel", FILES / ".sysroot/kernel"],
        f"console=ttyAMA0 loglevel=1 initcall_blacklist={SLOW_INITCALLS}",
        FILES / "initramfs", PRELUDE + script)
