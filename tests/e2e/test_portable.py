"""The file that `make portable` gives, in a root folder that has only /proc, /sys and /dev."""

import shutil
import subprocess

import pytest

from harness import BUILD, NOBODY, count, needs_bpf, needs_perf, needs_root

pytestmark = needs_root

PORTABLE = BUILD / "portable/ratetop"
MOUNT_AND_ENTER = """
    for folder in proc sys dev; do mount --rbind /$folder "$0/$folder" || exit; done
    exec chroot "$0" /ratetop "$@"
"""


@pytest.fixture
def root(lab):
    if not PORTABLE.exists():
        pytest.skip("make portable does not work on this system; it says why")
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    folder = lab.directory / "root"
    for name in ("proc", "sys", "dev"):
        (folder / name).mkdir(parents=True)
    shutil.copy(PORTABLE, folder)
    return folder


def inside(root, *arguments):
    """The command that runs ratetop there. Its mounts are seen by nobody else, and end with it."""
    return ["unshare", "--mount", "--propagation=private", "sh", "-c", MOUNT_AND_ENTER, root,
            *arguments]


def run(lab, root, *arguments, **how):
    result = lab.spawn(*inside(root, *arguments), **how).finish()
    assert result.status == 0, result.stderr
    return result


@pytest.mark.parametrize("source", ["bpf", "cpu", "task", "proc"])
def test_every_source_counts(lab, root, source):
    lab.require_source(source)
    faulter = lab.workload("faulter", 1000)
    report = run(lab, root, "-j", "--source", source, "-p", faulter.pid, "--duration", "1s").report
    assert report.header["source"] == source
    assert count(report.task(name="faulter")) == pytest.approx(1000, rel=0.1)


@needs_bpf
def test_text_has_waits_and_the_names_of_functions(lab, root):
    spin = lab.workload("spin")
    text = run(lab, root, "-b", "--waits", "-g", "-p", spin.pid, "--duration", "0.5s").stdout
    assert "RUN%" in text and "hot_a" in text


def test_users_come_from_the_passwd_file_and_root_needs_none(lab, root):
    run(lab, root, "-j", "-u", "root", "--duration", "0.1s")
    assert "no user 'guest'" in lab.spawn(*inside(root, "-u", "guest")).finish().stderr

    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0::/:\nguest:x:65534:65534::/:\n")
    spin = lab.workload("spin", user=NOBODY)
    report = run(lab, root, "-j", "-u", "guest", "--duration", "0.3s").report
    assert report.task(pid=spin.pid)["user"] == "guest"


@needs_perf
def test_libpfm4_is_inside(lab, root):
    event = "perf::PERF_COUNT_SW_PAGE_FAULTS"
    faulter = lab.workload("faulter", 1000)
    report = run(lab, root, "-j", "-e", event, "-p", faulter.pid, "--duration", "0.3s").report
    assert count(report.summary["total"], event) > 0


@needs_perf
def test_debuginfod_is_said_to_be_missing(lab, root):
    stripped = lab.directory / "stripped"
    subprocess.run(["strip", "-o", stripped, lab.program("spin")], check=True)
    text = run(lab, root, "-b", "-g", "--debuginfod", "-p", lab.spawn(stripped).pid,
               "--duration", "0.5s").stdout
    assert "libdebuginfod cannot be loaded" in text


@needs_perf
def test_capstone_is_inside(lab, root):
    terminal = lab.terminal(*inside(root, "-p", lab.workload("spin").pid), size=(120, 40))
    terminal.wait_for(r"FUNCTION.*\n.*hot_[ab]")
    terminal.keys("a")
    terminal.wait_for(r"\b(imulq|madd|mul)\s")


@pytest.mark.parametrize("term", ["tmux-256color", "linux", "never-heard-of"])
def test_the_screen_draws_and_takes_keys_without_terminfo(lab, root, term):
    spin = lab.workload("spin")
    terminal = lab.terminal(*inside(root, "-p", spin.pid), prefix=["env", f"TERM={term}"])
    terminal.wait_for(rf"{spin.pid} .*spin")
    terminal.keys("q")
    assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("locale, shown", [
    ("C.UTF-8", True), ("de_DE.utf8", True), ("C", False), ("de_DE.ISO-8859-1", False),
])
def test_the_screen_is_in_utf8_without_locale_files(lab, root, locale, shown):
    spin = lab.spawn(shutil.copy(lab.program("spin"), lab.directory / "größe計"))
    terminal = lab.terminal(*inside(root, "-p", spin.pid), env={"LC_ALL": None, "LANG": locale})
    screen = terminal.wait_for(rf"^\W*{spin.pid} +gr")
    assert ("größe計" in screen) == shown and screen.isascii() != shown
