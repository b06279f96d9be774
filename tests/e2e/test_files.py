"""The one rule for the files that ratetop writes, and what a launched command is spared."""

import os
import shutil
import stat
import subprocess

import pytest

from harness import NOBODY, needs_perf, needs_root, wait_until

OTHER = 65534
SUDO = {"SUDO_UID": OTHER, "SUDO_GID": OTHER}
BRIEFLY = ("-I", 10, "-n", 1, "-p", os.getpid())
every_output = pytest.mark.parametrize("option", [
    "-o", "--record", "--prometheus", pytest.param("--folded", marks=needs_perf),
    pytest.param("--flamegraph", marks=needs_perf)])


def refused(lab, *arguments, **how):
    result = lab.run(*BRIEFLY, *arguments, **how)
    assert result.status in (1, 2), result.stderr
    return result.stderr


def write(lab, *arguments, **how):
    result = lab.run(*BRIEFLY, *arguments, **how)
    assert result.status == 0, result.stderr


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@needs_perf
def test_a_flame_graph_says_where_it_went(lab):
    assert "wrote a flame graph to a.svg" in lab.run(*BRIEFLY, "--flamegraph", "a.svg").stderr
    assert "wrote" not in lab.run(*BRIEFLY, "--flamegraph", "-").stderr


@every_output
def test_only_force_replaces_an_executable_or_a_recording(lab, option):
    program, recording = lab.directory / "app", lab.directory / "night.rec"
    shutil.copy(lab.program("work"), program)
    write(lab, "--record", recording)
    for path, word in ((program, "executable"), (recording, "recording")):
        before = path.read_bytes()
        assert f"{word}: choose another name, or pass --force" in refused(lab, option, path)
        assert path.read_bytes() == before
        write(lab, option, path, "--force")
        assert path.read_bytes() != before and not mode(path) & 0o111


def test_a_refusal_leaves_every_other_file_as_it_was(lab):
    (lab.directory / "kept").write_text("precious")
    shutil.copy(lab.program("work"), lab.directory / "app")
    refused(lab, "-o", "kept", "--record", "new", "--prometheus", "app")
    assert (lab.directory / "kept").read_text() == "precious"
    assert not (lab.directory / "new").exists()


@pytest.mark.parametrize("holder", ["-o", "--record", "--prometheus", "stdout"])
def test_a_file_in_use_is_spared_even_with_force(lab, holder):
    path = lab.directory / "live"
    if holder == "stdout":
        with open(path, "wb") as file:
            first = lab.start("-j", "-p", os.getpid(), stdout=file)
    else:
        first = lab.start("-j", "-p", os.getpid(), holder, path)
    wait_until(lambda: path.exists() and path.stat().st_size, "the first to write")
    for option in ("-o", "--record", "--prometheus"):
        assert "choose another name" in refused(lab, option, path, "--force")
    assert first.stop().status == 0
    write(lab, "-o", path, "--force")


@needs_root
@every_output
@pytest.mark.parametrize("kind", ["link", "dangling", "directory", "hard link", "file", "fifo"])
def test_root_uses_nothing_that_another_user_could_have_put_there(lab, option, kind):
    safe, path = lab.directory / "safe", lab.directory / "out"
    safe.mkdir(0o700)
    (safe / "victim").write_text("precious")
    {
        "link": lambda: path.symlink_to(safe / "victim"),
        "dangling": lambda: path.symlink_to(safe / "new"),
        "directory": lambda: path.symlink_to(safe),
        "hard link": lambda: os.link(safe / "victim", path),
        "file": path.touch,
        "fifo": lambda: os.mkfifo(path),
    }[kind]()
    if kind != "hard link":
        os.lchown(path, OTHER, OTHER)
    name = path / "victim" if kind == "directory" else path
    assert "root does not use it" in refused(lab, option, name, "--force")
    assert os.listdir(safe) == ["victim"] and (safe / "victim").read_text() == "precious"


@needs_root
def test_root_answers_into_no_fifo_of_another_user(lab):
    control = lab.control()
    os.chown(control.ack_path, OTHER, OTHER)
    assert "belongs to another user" in refused(lab, control.option)
    write(lab, control.option, env=SUDO)


@needs_root
def test_the_user_who_ran_sudo_is_no_other_user_and_gets_the_files(lab):
    link, out, recording = (lab.directory / name for name in ("link", "out", "run"))
    link.symlink_to(out)
    os.lchown(link, OTHER, OTHER)
    for _ in ("created", "replaced"):
        write(lab, "-o", link, "--record", recording, "--force", env=SUDO)
        for path in (out, recording):
            assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (OTHER, OTHER, 0o600)
    assert lab.run("-b", "--replay", recording, user=NOBODY).status == 0


@pytest.mark.parametrize("form", ["-b", "-j", "-x,"])
@pytest.mark.parametrize("user", [None, NOBODY])
def test_a_file_with_command_lines_is_private(lab, form, user):
    how = {"user": user, "prefix": ["sh", "-c", 'umask 022; exec "$@"', "sh"]}
    path = lab.directory / "out"
    write(lab, form, "-o", path, **how)
    path.chmod(0o644)
    write(lab, form, "-o", path, **how)
    assert mode(path) == 0o600
    write(lab, form, "-o", "new", **how)
    assert mode(lab.directory / "new") == 0o600


@pytest.mark.parametrize("form", ["-b", "-j", "-x,"])
def test_a_file_without_command_lines_is_private_since_paths_and_peers_can_come_later(lab, form):
    write(lab, form, "-o", "out", "--no-commands",
          prefix=["sh", "-c", 'umask 022; exec "$@"', "sh"])
    assert mode(lab.directory / "out") == 0o600


def test_a_file_that_the_shell_opened_is_not_emptied(lab):
    log = lab.directory / "log"
    log.write_text("earlier\n")
    with open(log, "ab") as file:
        write(lab, "-j", "-o", "/dev/stdout", stdout=file)
    assert log.read_text().startswith("earlier\n{")


@pytest.mark.parametrize("when", ["at once", "later"])
@pytest.mark.parametrize("option", ["-o", "--record"])
def test_a_launched_command_outlasts_a_full_disk(lab, option, when):
    path, limit = ("/dev/full", []) if when == "at once" else ("out", ["prlimit", "--fsize=3000"])
    ratetop = lab.start("-j", "-I", 10, option, path, "--", "sh", "-c", "read line && : >done",
                        prefix=limit, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    wait_until(lambda: "the command runs to its end" in ratetop.stderr, "the write to fail")
    ratetop.popen.stdin.write(b"go\n")
    ratetop.popen.stdin.flush()
    assert ratetop.finish().status == 1 and (lab.directory / "done").exists()


@needs_root
@pytest.mark.parametrize("runs", [(), ("-r", 2)])
@pytest.mark.parametrize("grant", ["ambient", "file"])
def test_a_launched_command_gets_none_of_our_capabilities(lab, grant, runs):
    ratetop = shutil.copy(lab.programs.ratetop(), lab.directory)
    words = ["setpriv", f"--reuid={OTHER}", f"--regid={OTHER}", "--clear-groups",
             "--inh-caps=+kill"]
    if grant == "ambient":
        words.append("--ambient-caps=+kill")
    else:
        permitted_kill = b"".join(n.to_bytes(4, "little") for n in (0x02000001, 1 << 5, 0, 0, 0))
        os.setxattr(ratetop, "security.capability", permitted_kill)
    result = lab.spawn(*words, ratetop, "-o", "/dev/null", *runs, "--", "grep", "-E",
                       "^Cap(Inh|Prm|Eff|Amb)", "/proc/self/status",
                       env={"ASAN_OPTIONS": "detect_leaks=0"}).finish()
    assert result.status == 0, result.stderr
    assert {line.split()[1] for line in result.stdout.splitlines()} == {"0" * 16}
