"""The probes that a recorder starts by itself, and the allowance that cuts one off."""

import pytest

from debian import BPF_KERNELS, boot, parameters

# What one CPU may have in a turn: see collect/bpf/automatic.c. The interval is the longest with
# this allowance, since attaching a hook takes a slow guest most of a second.
ALLOWANCE = 2_700_000 // 330
SCRIPT = """
nproc >/out/cpus
dd if=/dev/zero of=/dev/null bs=1 &
start -I 2700ms --no-profile --record /tmp/store/
until_true grep -q '"syscalls":' /out/run.stdout
pass_intervals 2
stop
"""


@pytest.fixture(scope="module", params=parameters(BPF_KERNELS, "budget"))
def guest(request):
    return boot(request.param, SCRIPT)


def test_a_storm_of_calls_is_cut_off_at_the_allowance(guest):
    turn, after = next(pair for pair in zip(guest.report().intervals, guest.report().intervals[1:])
                       if "syscalls" in pair[0]["total"])
    calls = sum(call["calls"] for call in turn["total"]["syscalls"])
    assert ALLOWANCE <= calls <= ALLOWANCE * int(guest.files["cpus"])
    assert turn["total"]["quality"]["syscalls"] == "estimated"
    assert "syscalls" not in after["total"]


def test_the_other_probes_take_their_turn_with_no_note(guest):
    for field in "waits", "net_sent_bytes":
        assert any(field in interval["total"] for interval in guest.report().intervals)
    assert "refused" not in guest.stderr()
