"""A lack of memory that only a guest may have. Each case is a script for guests.py."""

from ..case import case


@case("memory-limit", in_guest=True)
def memory_high():
    return """
mkswap /dev/vda && swapon /dev/vda
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/service
in_cgroup service cache 32 10 >jobs &
victim=$! culprit=$!
usual_pace
echo 16M >/sys/fs/cgroup/service/memory.high
"""


@case("memory-shortage", in_guest=True)
def swapping():
    return """
mkswap /dev/vda && swapon /dev/vda
cache 64 10 >jobs &
victim=$!
usual_pace
ln -s /bin/cache analytics
./analytics $(($(available_mib) + 50)) 10 >more &
culprit=$!
until_true test -s more
"""


@case("memory-shortage", in_guest=True)
def direct_reclaim():
    return """
cache 150 10 /dev/vda >jobs &
victim=$!
usual_pace
ln -s /bin/cache analytics
./analytics $(($(available_mib) - 90)) 100 >more &
culprit=$!
until_true test -s more
"""
