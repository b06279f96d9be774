"""call: and usdt: events count exactly on each kernel, and leave nothing behind."""

from debian import boot, on_each_bpf_kernel
from harness.calls import KINDS, X86_KINDS, check_kinds, total


@on_each_bpf_kernel
def test_calls_are_counted(kernel):
    results = boot(kernel, f"""
keep family ratetop -j -g --sample-event call:counted --folded /out/stacks -e call:counted \\
    -- callee family 100
keep brood ratetop -j --source task -e call:counted -- callee brood 20
keep kinds ratetop -j --source cpu -e {",".join(KINDS + X86_KINDS)} -- callee kinds 50
mount -t tracefs none /sys/kernel/tracing
mkfifo /tmp/lines
callee spin 500 <>/tmp/lines >/dev/null &
callee=$!
until [ "$(ls /proc/$callee/task | wc -l)" = 2 ]; do sleep 0.1; done
keep hot ratetop -j -n 2 -I 500ms -p $callee -e call:counted
ratetop -j -I 100ms --exact -p $callee -e call:counted >/tmp/watched &
until_true grep -q '"interval"' /tmp/watched
cat /sys/kernel/tracing/uprobe_events >/out/during
kill -9 $!
until_true sh -c '! grep -q . /sys/kernel/tracing/uprobe_events'
keep alive kill $callee
""")
    assert total(results.report("family")) == 500
    stacks = results.files["stacks"].splitlines()
    assert stacks and all(";make_calls;counted " in stack for stack in stacks), stacks
    # Before Linux 6.12 a grandchild that ends at once can take its parent's probe with it.
    brood = results.report("brood")
    marked = brood.summary["total"].get("quality", {}).get("call:counted") == "estimated"
    assert total(brood) == 180 or (kernel in ("6.1", "6.1-rt") and marked)
    check_kinds(results.report("kinds"), 50)
    hot = results.report("hot")
    assert total(hot) > 0 and hot.summary["total"]["quality"]["call:counted"] == "scaled"
    assert "ratetop_" in results.files["during"]
    assert results.status("alive") == 0
