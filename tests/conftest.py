"""Fixtures for every Python test."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TRIGA_BUILD_DIR", ROOT / "build")).resolve()

# The Python package of that build, for the tests and for the processes that they start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")
# Halves the time that PoCL takes to compile kernels.
os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"


class Triga(os.PathLike):
    """The command under test. It also stands for its own path."""

    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __call__(self, *arguments, status=0, **options):
        """Runs it, checks the exit status unless that is None, and returns the ended process."""
        command = [self.path, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, errors="replace", **options)
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, **options):
        """The message of a run that must fail with status 1 and print no result."""
        done = self(*arguments, status=1, **options)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The build folder under test: $TRIGA_BUILD_DIR, else build/."""
    return BUILD


@pytest.fixture(scope="session")
def triga(build):
    if not (build / "triga").exists():
        pytest.fail(f"{build / 'triga'} is missing: run scripts/build")
    return Triga(build / "triga")


@pytest.fixture(scope="session")
def shared():
    """The public models and inputs beside the checkout. Tests that ask for it skip without it."""
    folder = ROOT.parent / "shared"
    if not (folder / "models").is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture
def vendors(monkeypatch):
    """Lets the command find the runtimes of the installed wheels, as the Python package does."""
    from triga._libraries import find_vendor_libraries

    for backend, library in find_vendor_libraries().items():
        monkeypatch.setenv(f"TRIGA_{backend.upper()}_LIBRARY", str(library))


@pytest.fixture(scope="session")
def demo_model():
    return ROOT / "demo" / "fashion.tflite"


@pytest.fixture(autouse=True)
def cache_dir(tmp_path_factory, monkeypatch):
    """Gives each test an empty cache, and keeps it away from the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TRIGA_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def save(tmp_path):
    """Writes bytes, or an array as .npy, to a file of this test, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            with path.open("wb") as file:
                np.save(file, content)
        return path

    return write
