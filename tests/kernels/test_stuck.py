"""Waits that do not end, on each kernel. A guest has no modules, so it has no sock_diag."""

from debian import boot, on_each_kernel, sources_of

OWNERS = {
    "file-lock": ("flock", "posix", "ofd", "left", "files"),
    "futex": ("mutex", "pi", "robust", "cycle", "shared", "rwlock"),
    "pipe": ("full", "stop"),
    "socket": ("tcp", "queue"),
    "child": ("vfork",),
}
SCENES = [scene for scenes in OWNERS.values() for scene in scenes]


@on_each_kernel
def test_sleeps_from_before_the_start_have_owners_ages_and_stacks(kernel):
    results = boot(kernel, f"""
        ip link set lo up
        mkdir /sys/fs/cgroup/ice
        cd /tmp
        as_nobody jams {" ".join(SCENES)} cond pool &
        is_staged() {{ [ "$(cat /proc/*/task/*/comm | grep -c :waiter)" = {len(SCENES) + 2} ]; }}
        until_true is_staged
        sleep 2
        pidof full:holder >/sys/fs/cgroup/ice/cgroup.procs
        echo 1 >/sys/fs/cgroup/ice/cgroup.freeze
        options="-j -H --waits --no-profile -n 6 -d 1"
        keep root ratetop $options
        keep nobody as_nobody ratetop $options
    """)
    for user in ("root", "nobody"):
        report = results.report(user)
        interval = report.intervals[-1]
        rows = {row["name"]: row for row in interval["tasks"]}
        assert {f"{scene}:waiter" for scene in SCENES} <= set(rows), user
        assert not [name for name in rows if name.startswith(("cond:", "pool:"))]
        for via, scenes in OWNERS.items():
            for scene in scenes:
                edge, = rows[f"{scene}:waiter"]["waits_for"]
                assert (edge["tid"], edge["via"]) == (rows[f"{scene}:holder"]["tid"], via), scene
        assert rows["full:holder"]["waits_for"][0]["what"] == "frozen"
        assert rows["stop:holder"]["waits_for"][0]["what"] == "stopped"
        waiter = rows["flock:waiter"]
        assert waiter["asleep_for_ns"] > report.summary["elapsed_ns"] + 1e9
        assert "asleep_for_ns" not in waiter["quality"]
        assert waiter["asleep_at"][0]["function"] == "lock_file"
        if user == "root" and "bpf" in sources_of(kernel):
            assert ";main;file_lock;lock_file;" in waiter["asleep_at"][0]["stack"]
