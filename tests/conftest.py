"""Fixtures for the tests of the real program. harness/lab.py is the place to start."""

import fcntl
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab, Programs  # noqa: E402

# These check what is said and written, mostly by waiting, and other work may run beside them.
TOLERANT_MODULES = {
    "test_build", "test_choosing", "test_command_line", "test_control", "test_devices",
    "test_launch", "test_manual", "test_outputs", "test_prometheus", "test_recording",
    "test_screens", "test_signals", "test_stuck", "test_symbol_kinds", "test_symbols",
    "test_timeline",
}


def pytest_configure(config):
    config.addinivalue_line("markers", "quiet: needs the machine to itself")
    # A background job ignores these, and so would every program that the tests stop with them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def needs_quiet(item):
    return item.path.stem not in TOLERANT_MODULES


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(needs_quiet, items):
        item.add_marker("quiet")


def pytest_runtest_setup(item):
    """Whoever runs other work beside the tests holds a lock on the file that QUIET_LOCK names."""
    if needs_quiet(item) and "QUIET_LOCK" in os.environ:
        with open(os.environ["QUIET_LOCK"], "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)


def open_directory():
    """Unlike tmp_path, one that an ordinary user can reach and write."""
    path = Path(tempfile.mkdtemp(prefix="ratetop-test-"))
    path.chmod(0o777)
    return path


@pytest.fixture(scope="session")
def programs():
    directory = open_directory()
    yield Programs(directory)
    shutil.rmtree(directory)


@pytest.fixture
def lab(programs):
    lab = Lab(programs, open_directory())
    yield lab
    lab.close()
    shutil.rmtree(lab.directory)
