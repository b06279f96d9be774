"""Holds --help, the man page, the docs, the completions and the README to the program."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, PROJECT, has_pmu, perf_allowed

COMPLETIONS = PROJECT / "contrib/completions"


def text_of(path):
    return (PROJECT / path).read_text()


def man_section(title):
    page = re.sub(r"\\f.", "", text_of("docs/ratetop.1")).replace("\\-", "-")
    return re.search(rf"^\.SH {title}\n(.*?)^\.SH", page, re.MULTILINE | re.DOTALL)[1]


def find_options(prefix, text):
    """(short, long, argument) for each line that starts with the prefix and an option."""
    pattern = rf"^{prefix}(?:(-\w), )?(--[a-z-]+)(?: ([A-Z=]+\b|fifo:\S+)(?= \||$|  | [a-z]))?"
    return set(re.findall(pattern, text, re.MULTILINE))


@pytest.fixture
def options(lab):
    text = lab.run("--help").stdout
    assert max(map(len, text.split("\n"))) <= 80
    found = find_options("  +", text)
    assert ("-I", "--interval", "TIME") in found and ("", "--exact", "") in found
    return found


def spellings(options):
    return {word for short, long, _ in options for word in (short, long) if word}


def run_shell(lab, *words):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    path = f"{Path(lab.programs.ratetop()).parent}:{os.environ['PATH']}"
    result = lab.spawn(*words, env={"PATH": path}).finish()
    assert (result.status, result.stderr) == (0, "")
    return result.stdout


def test_the_man_page_and_the_docs_have_the_options_of_help(options):
    assert find_options(r"\.TP\n", man_section("OPTIONS")) == options
    tables = text_of("docs/reference/usage.md").split("\n## Options\n")[1].split("\n## ")[0]
    assert find_options(r"\| ", tables.replace("`", "")) == options


@pytest.mark.parametrize("path", [PROJECT / "docs/ratetop.1", PROJECT / "docs/reference/usage.md",
                                  *sorted(COMPLETIONS.iterdir())], ids=lambda path: path.name)
def test_the_lists_of_options_are_current(lab, path):
    with path.open() as old:
        fresh = lab.spawn(BUILD / "option-lists", stdin=old).finish()
    assert "BEGIN options" in fresh.stdout
    assert (fresh.status, fresh.stdout) == (0, path.read_text()), "run make option-lists"


def test_the_man_page_renders_without_warnings(lab):
    assert "ratetop" in run_shell(lab, "groff", "-man", "-ww", "-Tutf8", PROJECT / "docs/ratetop.1")


def test_the_man_page_and_the_docs_have_the_keys():
    bindings = re.findall(r"^    \{\{(.*?)\}, [\".]", text_of("ui/bindings.c"), re.MULTILINE)
    keys = set(re.findall(r"(?<!\()'(\S)'", " ".join(bindings)))
    keys |= set(re.findall(r'\.key = "(\S)"', text_of("src/model/probe_table.h")))
    assert {"q", "m", "{", "y"} <= keys
    tags = " ".join(re.findall(r"^\.B (.*)", man_section("KEYS"), re.MULTILINE)).split()
    assert {tag for tag in tags if len(tag) == 1} == keys
    assert keys <= set(re.findall(r"`(\S)`", text_of("docs/reference/screen.md")))


def test_the_man_page_and_the_docs_have_the_control_commands(lab):
    control = lab.control()
    lab.start(control.option)
    commands = set(control.ask("?").split("there are:")[1].split())
    tags = ", ".join(re.findall(r"^\.TP\n(.*)", man_section("CONTROL FIFO"), re.MULTILINE))
    assert {tag.split()[0] for tag in tags.split(", ")} == commands
    assert commands <= set(re.findall(r"`([a-z-]+)", text_of("docs/reference/usage.md")))


def test_the_docs_and_the_completions_have_the_presets(lab):
    names = lab.run("--preset", "?").stderr.split("there are: ")[1].strip().split(", ")
    assert "`" + "`, `".join(names) + "`" in text_of("docs/reference/usage.md")
    for path in COMPLETIONS.iterdir():
        assert " ".join(names) in path.read_text()


def complete_in_bash(lab, line):
    script = ('. "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _ratetop ratetop; '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return run_shell(lab, "bash", "-c", script, COMPLETIONS / "ratetop.bash", line).split()


def complete_in_fish(lab, line):
    script = "source $argv[1]; complete -C $argv[2]"
    lines = run_shell(lab, "fish", "--no-config", "-c", script, COMPLETIONS / "ratetop.fish", line)
    return [line.split("\t")[0] for line in lines.splitlines()]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_bash_and_fish_complete_options_and_events(lab, options, complete):
    assert set(complete(lab, "ratetop -")) == spellings(options)
    assert complete(lab, "ratetop -e cs,major-f") == ["cs,major-faults"]
    assert complete(lab, "ratetop -H --source pr") == ["proc"]


def test_zsh_completes_options_and_events(lab, options):
    specs = re.findall(r"\{(-\w)\+?,(--[a-z-]+)|'\*?(--[a-z-]+)",
                       (COMPLETIONS / "_ratetop").read_text())
    assert {word for spec in specs for word in spec if word} == spellings(options)

    run_shell(lab, "zsh", "-n", COMPLETIONS / "_ratetop")
    (lab.directory / ".zshrc").write_text(
        f"path+=({shlex.quote(str(Path(lab.programs.ratetop()).parent))})\n"
        f"fpath=({shlex.quote(str(COMPLETIONS))} $fpath)\n"
        "autoload compinit; compinit -u -D; PS1='ready> '\n")
    terminal = lab.terminal("zsh", "-d")
    terminal.wait_for("ready>")
    terminal.type("ratetop --exa\t-e cs,major-f\t")
    terminal.wait_for("ratetop --exact -e cs,major-faults")


def pages():
    return [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]


def links_of(page):
    """(file, anchor) for each link within the project."""
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [(page.name, target.name, anchor)
              for page in pages() for target, anchor in links_of(page)
              if not target.exists() or (anchor and anchor not in anchors_of(target))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = pages()
    assert set(others) - {target for target, _ in links_of(readme)} == set()


def test_the_pages_that_the_code_names_exist():
    files = [PROJECT / "Makefile", *(path for folder in ("src", "ui", "contrib", "tests")
                                     for path in (PROJECT / folder).rglob("*")
                                     if path.suffix in (".c", ".h", ".mk", ".py", ".sh"))]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named and {name for name in named if not (PROJECT / name).exists()} == set()


def examples_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.replace("\\\n", " ").split("\n")
            if line.startswith("ratetop")]


def write_script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_examples_run(lab, page):
    """In order and in one directory, cut short, with workloads in place of what they watch."""
    stand_ins = lab.directory / "bin"
    stand_ins.mkdir()
    write_script(stand_ins / "ratetop", f'[ "$1" = -r ] || set -- --duration 200ms "$@"\n'
                 f'exec {lab.programs.ratetop()} "$@"')
    workload = f"exec {lab.program('faulter')} 500"
    write_script(stand_ins / "make", workload)
    # Under half of the guide's limit on faults, so that an estimate can be judged too.
    pid = lab.workload("faulter", 500).pid

    examples = examples_of(page)
    assert examples
    for example in examples:
        for program in re.findall(r"[ ']\./([\w.-]+)", example):
            write_script(lab.directory / program, "" if " -r " in example else workload)
        line = re.sub(r" -p (\$\(.*?\)|\S+)", f" -p {pid}", example)
        line = re.sub(r" (--duration|--delay|-D) \d\S*", r" \1 200ms", line)
        result = lab.spawn("sh", "-c", line,
                           env={"PATH": f"{stand_ins}:{os.environ['PATH']}"}).finish()
        lacks_means = re.search("cannot (count|sample)", result.stderr) and not (
            has_pmu() and perf_allowed(cpu_wide=True))
        # An expectation is about the reader's program, so either verdict will do for a stand-in.
        was_judged = result.status == 3 and "FAILED" in result.stderr
        is_excused = was_judged or (result.status == 1 and lacks_means)
        assert result.status == 0 or is_excused, (example, result.stderr)
