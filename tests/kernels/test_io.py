"""--io counts to the byte on each kernel."""

from debian import boot, on_each_bpf_kernel
from harness.io import check_many_files, check_moved

FILES = 1000


@on_each_bpf_kernel
def test_reads_and_writes_are_counted(kernel):
    results = boot(kernel, f"""
ip link set lo up
cd /tmp
keep run ratetop -j --no-profile --io -- sh -c 'mover known; mv moved /out; mover uring'
cat moved >>/out/moved
keep files ratetop -j --no-profile --io -- mover files {FILES}
""")
    check_moved(results.report(), results.files["moved"])
    check_many_files(results.report("files"), FILES)
