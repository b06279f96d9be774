"""Names are right or absent, however a binary was linked, stripped, moved or hidden."""

import ctypes.util
import os
import shutil
import subprocess

import pytest

from harness import NOBODY, ROOT, needs_cpu_wide, needs_perf, needs_root, wait_until
from harness.binaries import (
    FIXTURES, SAMPLING, SPIN, attach, build, build_library, gather, names, profile_of, share,
    start, tool,
)

pytestmark = needs_perf

LINKERS = ["bfd", "gold", "lld", "mold"]
OTHER_NAMES = ("-Dhot_a=other_a", "-Dhot_b=other_b")


def check_named(profile, object_name):
    assert share(profile, "hot_a", object_name) > share(profile, "hot_b", object_name) > 0, profile
    assert share(profile, "hot_a") + share(profile, "hot_b") > 0.9, profile


def check_unknown(profile, object_name):
    assert share(profile, None, object_name) > 0.9, profile


@pytest.fixture(scope="module")
def built(programs):
    directory = programs.directory / "symbols"
    directory.mkdir(mode=0o755)
    build(directory / "spin", SPIN, "-g", "-Wl,--build-id")
    build(directory / "other", SPIN, "-g", "-Wl,--build-id", *OTHER_NAMES)
    build(directory / "static", SPIN, "-static")
    build(directory / "host", FIXTURES / "host.c", "-pthread", "-ldl")
    build_library(directory / "libspin.so")
    for code in ("pie", "no-pie"):
        build(directory / f"{code}.o", SPIN, "-c", f"-f{code}")
    return directory


@pytest.fixture
def app(lab, built):
    return shutil.copy(built / "spin", lab.directory / "app")


@pytest.mark.parametrize("form", ["pie", "no-pie", "static", "shared"])
@pytest.mark.parametrize("linker", LINKERS)
def test_split_resolves_under_each_linker_and_form(lab, built, linker, form):
    path = lab.directory / "app"
    if form == "shared":
        process = lab.spawn(built / "host", "dlopen", build_library(path, linker=linker),
                            env={"WORKLOAD_SAYS_READY": 1})
        assert [process.line(), process.line()] == ["waiting", "ready"]
    else:
        code = built / ("pie.o" if form == "pie" else "no-pie.o")
        process = start(lab, build(path, code, f"-{form}", linker=linker))
    profile = profile_of(lab, process, samples=600)
    check_named(profile, "app")
    assert share(profile, "hot_a") == pytest.approx(0.75, abs=0.08)


@pytest.mark.parametrize("user", [ROOT, NOBODY])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_binary_that_is_gone_keeps_its_names(lab, built, app, fate, user):
    lab.require_source("task", user)
    process = start(lab, app, user=user)
    os.unlink(app)
    if fate == "replaced":
        shutil.copy(built / "other", app)
    check_named(profile_of(lab, process, user=user), "app")


def test_replaced_library_is_unknown_rather_than_wrong(lab, built):
    lab.require_source("task", NOBODY)
    library = shutil.copy(built / "libspin.so", lab.directory / "lib.so")
    process = lab.spawn(built / "host", "dlopen", library, env={"WORKLOAD_SAYS_READY": 1},
                        user=NOBODY)
    assert [process.line(), process.line()] == ["waiting", "ready"]
    os.rename(build_library(lab.directory / "new.so", *OTHER_NAMES), library)
    check_unknown(profile_of(lab, process, user=NOBODY), "lib.so")


@pytest.mark.parametrize("change", ["cp {other} app", "rm app; cp {other} app"])
def test_two_builds_at_one_path_are_not_confused(lab, built, app, change):
    """Both are over before the first refresh, and the second may well get the first's inode."""
    script = f"./app -d 0.15; sleep 0.05; {change.format(other=built / 'other')}; ./app -d 0.15"
    report = lab.measure(*SAMPLING, "-I", "5s", "--", "sh", "-c", script)
    profile = report.summary["profile"]
    first = share(profile, "hot_a") + share(profile, "hot_b") + share(profile, None, "app")
    assert first > 0.1 and share(profile, "other_a") > 0.1, profile


def test_processes_that_have_exited_are_named(lab, app):
    script = "for i in 1 2 3 4 5 6; do ./app -d 0.04; done"
    # The delay leaves out the few instructions before the first exec, which no record maps.
    report = lab.measure(*SAMPLING, "-I", "5s", "-D", "5ms", "--", "sh", "-c", script)
    profile = report.summary["profile"]
    assert share(profile, "hot_a", "app") > 0.4
    assert share(profile, None, "app") == share(profile, None, "[unknown]") == 0


@pytest.mark.parametrize("how, name", [("dlopen", "libspin.so"), ("exec", "spin")])
def test_code_loaded_after_the_attach(lab, built, how, name):
    process = lab.spawn(built / "host", how, built / name, stdin=subprocess.PIPE)
    assert process.line() == "waiting"
    watcher = attach(lab, process)
    watcher.interval()
    process.popen.stdin.close()
    check_named(gather(watcher, 400), name)


def test_process_whose_first_thread_has_ended(lab, built):
    process = lab.spawn(built / "host", "thread", built / "libspin.so",
                        env={"WORKLOAD_SAYS_READY": 1})
    assert [process.line(), process.line()] == ["waiting", "ready"]
    wait_until(lambda: not open(f"/proc/{process.pid}/maps").read(), "the first thread's end")
    check_named(profile_of(lab, process), "libspin.so")


CONTAINERS = {
    "chroot": "cp {static} root/app && exec chroot root /app",
    "mount": "mount -t tmpfs none root && cp {static} root/app && exec root/app",
    "overlay": "mkdir -p lower upper work && mount -t tmpfs none lower && cp {static} lower/app &&"
               " mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work root &&"
               " exec chroot root /app",
}


@needs_root
@pytest.mark.parametrize("launched", [False, True])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_process_in_a_container(lab, built, kind, launched):
    """The same path leads to another program outside."""
    (lab.directory / "root").mkdir()
    shutil.copy(built / "other", lab.directory / "root/app")
    words = ["unshare", "-m", "sh", "-c", CONTAINERS[kind].format(static=built / "static")]
    trial = lab.spawn(*words[:-1], words[-1] + " -d 0").finish()
    if trial.status != 0:
        pytest.skip(f"no {kind} container here: {trial.stderr}")
    if launched:
        profile = gather(lab.start("-j", *SAMPLING, "--", *words), 600)
    else:
        profile = profile_of(lab, start(lab, *words))
    assert share(profile, "hot_a", "app") > 0.5 and "other_a" not in names(profile)


def split_off_debug_file(binary, debug_file):
    tool("objcopy", "--only-keep-debug", binary, debug_file)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", binary)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink_is_used_only_if_it_matches(lab, build_id):
    app, other = lab.directory / "app", lab.directory / "other"
    debug_file = lab.directory / "app.debug"
    split_off_debug_file(build(app, SPIN, f"-Wl,--build-id={build_id}"), debug_file)
    process = start(lab, app)
    check_named(profile_of(lab, process), "app")

    build(other, SPIN, f"-Wl,--build-id={build_id}", *OTHER_NAMES)
    tool("objcopy", "--only-keep-debug", other, debug_file)
    check_unknown(profile_of(lab, process), "app")

    debug_file.unlink()
    os.mkfifo(debug_file)
    check_unknown(profile_of(lab, process), "app")


def test_the_screen_tells_stripped_functions_apart_by_their_starts(lab, app):
    listed = tool("nm", app, capture_output=True, text=True).stdout.splitlines()
    starts = {line.split()[2]: int(line.split()[0], 16) for line in listed if " hot_" in line}
    tool("strip", app)
    terminal = lab.screen("-p", start(lab, app).pid, "-I", "100ms")
    terminal.wait_for(rf"app\+{starts['hot_a']:#x} \(no symbol\).*\n.*app\+{starts['hot_b']:#x} ")


def build_id_of(binary):
    notes = tool("readelf", "-n", binary, capture_output=True, text=True).stdout
    return notes.split("Build ID:")[1].split()[0]


@needs_root
def test_debug_file_by_build_id_in_the_process_root(lab, built):
    root = lab.directory / "root"
    build_id = build_id_of(built / "static")
    debug_file = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    tool("objcopy", "--only-keep-debug", built / "static", root / "symbols")
    debug_file.symlink_to("/symbols")
    tool("strip", "-o", root / "app", built / "static")
    check_named(profile_of(lab, start(lab, shutil.which("chroot"), root, "/app")), "app")


def test_debuginfod_is_asked_only_with_the_flag(lab, app):
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("libdebuginfod is not installed")
    served = lab.directory / "server/buildid" / build_id_of(app) / "debuginfo"
    served.parent.mkdir(parents=True)
    tool("objcopy", "--only-keep-debug", app, served)
    tool("strip", app)
    cache = lab.directory / "cache"
    env = {"DEBUGINFOD_URLS": f"file://{lab.directory}/server", "DEBUGINFOD_CACHE_PATH": cache}
    process = start(lab, app)
    check_unknown(profile_of(lab, process, env=env), "app")
    assert not cache.exists()
    check_named(profile_of(lab, process, "--debuginfod", env=env), "app")


@pytest.mark.parametrize("damaged", [False, True])
def test_mini_debug_info(lab, app, damaged):
    mini = lab.directory / "mini"
    tool("objcopy", "--only-keep-debug", app, mini)
    packed = tool("xz", "-0", "--stdout", mini, capture_output=True).stdout
    mini.write_bytes(packed[:len(packed) // 2] if damaged else packed)
    tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}", app)
    profile = profile_of(lab, start(lab, app), sanitized=damaged)
    (check_unknown if damaged else check_named)(profile, "app")


def test_names_are_demangled(lab):
    app = build(lab.directory / "app", SPIN, "-Dhot_a=_ZN2ns3hotEv",
                "-Dhot_b=_RNvCs1234_5crate3hot")
    assert {"ns::hot", "crate::hot"} <= names(profile_of(lab, start(lab, app)))


def test_vdso(lab):
    process = start(lab, build(lab.directory / "app", FIXTURES / "calls.c"), "vdso")
    profile = profile_of(lab, process)
    inside = [entry for entry in profile["symbols"] if entry["object"] == "[vdso]"]
    assert sum(entry["share"] for entry in inside) > 0.3
    assert all("clock_gettime" in (entry["symbol"] or "clock_gettime") for entry in inside)


@pytest.mark.parametrize("linker", LINKERS)
def test_plt_entry(lab, linker):
    app = build(lab.directory / "app", FIXTURES / "calls.c", "-fno-builtin", linker=linker)
    watcher = attach(lab, start(lab, app, "plt"))
    watcher.interval(lambda interval: "labs@plt" in names(interval["profile"]))
    profile = gather(watcher, 0)
    assert {entry["symbol"] for entry in profile["symbols"] if entry["object"] == "app"} <= {
        "middle", "labs@plt", "strcmp@plt", "write@plt", "outer", "main"}


@needs_root
@needs_cpu_wide
def test_kernel_functions(lab):
    with open("/proc/kallsyms") as listing:
        if not any(int(line.split()[0], 16) for line in listing):
            pytest.skip("kernel addresses are hidden here")
    process = lab.spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M")
    profile = profile_of(lab, process, "--sample-event", "cpu-clock")
    assert any("chacha" in (name or "") for name in names(profile))
    assert share(profile, None, "[kernel]") < 0.05


class TestJitMaps:
    @pytest.fixture
    def jit(self, lab):
        process = lab.spawn(build(lab.directory / "jit", FIXTURES / "jit.c"))
        process.address = process.line()
        process.map = f"/tmp/perf-{process.pid}.map"
        yield process
        if os.path.lexists(process.map):
            os.unlink(process.map)

    @staticmethod
    def append(path, text):
        with open(path, "a") as file:
            file.write(text)

    def test_later_entries_win_and_junk_is_skipped(self, lab, jit):
        self.append(jit.map, f"{jit.address} 100 old\n")
        watcher = attach(lab, jit)
        watcher.interval(lambda interval: names(interval["profile"]) == {"old"})
        self.append(jit.map, f"junk\n{jit.address} 10 new name\n{jit.address} 10 hal")
        watcher.interval(lambda interval: names(interval["profile"]) == {"new name"})
        self.append(jit.map, "f\n")
        watcher.interval(lambda interval: names(interval["profile"]) == {"half"})
        assert "hal" not in names(gather(watcher, 0))

    @pytest.mark.parametrize("trick", ["fifo", "symlink", "hard link", "stale", "foreign"])
    def test_map_that_is_not_the_process_own_is_ignored(self, lab, jit, trick):
        planted = lab.directory / "planted"
        planted.write_text(f"{jit.address} 100 planted\n")
        if trick == "fifo":
            os.mkfifo(jit.map)
        elif trick == "symlink":
            os.symlink(planted, jit.map)
        elif trick == "hard link":
            if os.stat(planted).st_dev != os.stat("/tmp").st_dev:
                pytest.skip("the test directory is not on /tmp's file system")
            os.link(planted, jit.map)
        elif trick == "stale":
            os.utime(shutil.copy(planted, jit.map), (1e9, 1e9))
        elif os.geteuid() == 0:
            os.chown(shutil.copy(planted, jit.map), 65534, 65534)
        else:
            pytest.skip("needs root")
        check_unknown(profile_of(lab, jit), "[jit]")

    @needs_root
    def test_map_in_another_pid_and_mount_namespace(self, lab):
        build(lab.directory / "jit", FIXTURES / "jit.c")
        if lab.spawn("unshare", "-mpf", "true").finish().status != 0:
            pytest.skip("no namespaces here")
        outer = lab.spawn("unshare", "-mpf", "sh", "-c", "mount -t tmpfs none /tmp && exec ./jit")
        address = outer.line()
        pid = int(open(f"/proc/{outer.pid}/task/{outer.pid}/children").read())
        self.append(f"/proc/{pid}/root/tmp/perf-1.map", f"{address} 100 inside\n")
        profile = gather(lab.start("-j", *SAMPLING, "-p", pid), 100)
        assert share(profile, "inside", "[jit]") > 0.9
