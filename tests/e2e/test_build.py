"""Installing, the source archive, make deps, and the check of the folder order."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from harness import BUILD, PROJECT


def make(*words):
    """Takes the program as it is built: a test must not start compiling it."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    subprocess.run(["make", "-s", "-C", PROJECT, "-o", BUILD / "ratetop", f"BUILD={BUILD}", *words],
                   env=env, check=True)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_install_runs_elsewhere_and_uninstall_leaves_nothing(lab):
    stage = lab.directory / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/rt")
    prefix = stage / "opt/rt"
    assert files_under(prefix) >= {
        "bin/ratetop", "share/man/man1/ratetop.1", "share/bash-completion/completions/ratetop",
        "share/zsh/site-functions/_ratetop", "share/fish/vendor_completions.d/ratetop.fish",
        "lib/systemd/system/ratetop-recorder.service", "lib/sysusers.d/ratetop.conf",
        *(f"share/doc/ratetop/docs/{name}" for name in files_under(PROJECT / "docs")
          if name != "ratetop.1"),
    }
    assert (prefix / "bin/ratetop").stat().st_mode & 0o7777 == 0o755
    result = lab.spawn(prefix / "bin/ratetop", "-j", "--", lab.program("spin"), "-d", 0.1).finish()
    assert result.report.task(name="spin")["cpu_ns"] > 0

    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/rt")
    assert files_under(stage) == set()


def test_dist_holds_the_sources_and_is_reproducible(tmp_path):
    for directory in ("one", "two"):
        make("dist", f"BUILD={tmp_path / directory}")
    (one,), (two,) = ((tmp_path / name).glob("ratetop-*.tar.gz") for name in ("one", "two"))
    assert one.read_bytes() == two.read_bytes()
    with tarfile.open(one) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    sources = {str(path.relative_to(PROJECT))
               for folder in ("src", "ui", "tests") for path in (PROJECT / folder).rglob("*.[ch]")}
    assert names >= sources | {"Makefile", "LICENSE", "contrib/debian/rules"}
    assert not any(name.startswith("build/") or "__pycache__" in name for name in names)


QUERIES = {"apt-get": "dpkg-query", "dnf": "rpm", "pacman": "pacman"}


def run_deps(tmp_path, manager, uid, missing, *goals, disabled=()):
    """Runs deps.sh among scripted package tools, and returns the lines that they were given."""
    log = tmp_path / "log"
    log.write_text("")
    tool = f"""#!/bin/sh
        case $1 in -W | -q | -T)
            for last; do :; done
            case " {missing} " in *" $last "*) exit 1 ;; esac
            echo installed; exit ;;
        esac
        [ "$1" != repolist ] || {{ printf '%s  A name\\n' {" ".join(disabled)}; exit; }}
        echo "${{0##*/}} $*" >>{log}
    """
    scripts = {"id": f"#!/bin/sh\necho {uid}", "sudo": tool, manager: tool, QUERIES[manager]: tool}
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    for name in ("awk", "cat", "env", "grep"):
        if not (tmp_path / name).exists():
            (tmp_path / name).symlink_to(shutil.which(name))
    subprocess.run(["/bin/sh", PROJECT / "contrib/deps.sh", *goals], env={"PATH": str(tmp_path)},
                   check=True)
    return log.read_text().splitlines()


@pytest.mark.parametrize("manager, library", [
    ("apt-get", "libpfm4-dev"), ("dnf", "libpfm-devel"), ("pacman", "libpfm"),
])
def test_deps_installs_only_what_is_needed_and_missing(tmp_path, manager, library):
    missing = f"{library} tmux shellcheck ShellCheck"
    assert run_deps(tmp_path, manager, 0, "", "test", "lint") == []

    words = run_deps(tmp_path, manager, 0, missing, "run")[-1].split()
    assert words[0] == manager and words[-2].startswith("-") and words[-1] == library

    words = run_deps(tmp_path, manager, 1000, missing, "test")[-1].split()
    assert words[0] == "sudo" and words[-3].startswith("-") and words[-2:] == [library, "tmux"]


@pytest.mark.parametrize("builder", [
    "crb", "powertools", "codeready-builder-for-rhel-9-x86_64-rpms",
    "codeready-builder-for-rhel-9-rhui-rpms",
])
def test_deps_uses_the_builder_repository_of_rhel(tmp_path, builder):
    others = ["crb-source", "codeready-builder-for-rhel-9-x86_64-debug-rpms", "updates-testing"]
    assert run_deps(tmp_path, "dnf", 0, "libbpf-devel", "run", disabled=[*others, builder]) == [
        f"dnf install --enablerepo={builder} -y libbpf-devel"]


def make_with(tmp_path, libbpf, *words):
    """Runs make where pkg-config knows that version of libbpf, and compiles nothing."""
    if libbpf:
        (tmp_path / "libbpf.pc").write_text(f"Name: libbpf\nDescription: -\nVersion: {libbpf}\n")
    return subprocess.run(
        ["make", "-s", "-C", PROJECT, "-o", tmp_path / "ratetop", f"BUILD={tmp_path}", "CLANG=true",
         *words], env={"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": str(tmp_path)},
        capture_output=True, text=True)


@pytest.mark.parametrize("libbpf, words, cause, cure", [
    ("0.5.0", [], "libbpf is 0.5.0", "PKG_CONFIG_PATH"),
    (None, [], "libbpf is not installed", "make deps"),
    ("1.1.0", ["CLANG=clang-0"], "clang-0 is not installed", "make deps"),
])
def test_a_build_without_bpf_is_silent_only_if_asked_for(tmp_path, libbpf, words, cause, cure):
    for more, status in ([], 0), (["BPF=yes"], 2):
        result = make_with(tmp_path, libbpf, *words, *more)
        said = " ".join(result.stderr.split())
        assert result.returncode == status and cause in said and cure in said
    assert make_with(tmp_path, libbpf, *words, "BPF=no").stderr == ""
    assert make_with(tmp_path, "1.1.0").stderr == ""


@pytest.mark.parametrize("path, header, allowed", [
    ("src/output/a.c", '"table/table.h"', True),
    ("src/model/a.c", '"os/os.h"', False),
    ("src/store/a.c", '"table/table.h"', False),
    ("src/app/a.c", '"ui/screen.h"', False),
    ("src/app/a.c", "<ncurses.h>", False),
    ("src/store/a.c", "<zstd.h>", True),
    ("ui/a.c", "<zstd.h>", False),
])
def test_lint_holds_the_folder_order(tmp_path, path, header, allowed):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {header}\n")
    result = subprocess.run([sys.executable, PROJECT / "tests/lint/layers.py", path], cwd=tmp_path,
                            capture_output=True, text=True)
    assert (result.returncode == 0) == allowed
    assert (f"{path}:1:" in result.stderr) != allowed
