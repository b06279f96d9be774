"""Fixtures for the tests of the real program. harness/lab.py is the place to start."""

import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab, Programs  # noqa: E402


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
