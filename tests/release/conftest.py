import io
import os
import subprocess
import sys
import tarfile

import pytest

from support import ROOT

RELEASE = "72b42d0"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs Python on the released code, taken from git history, and returns what it prints."""
    command = ["git", "-C", ROOT, "archive", RELEASE, "runtime", "export"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"needs commit {RELEASE}: run `git fetch --unshallow` in a clone")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    paths = os.pathsep.join(str(folder / part) for part in ("runtime", "export"))

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths},
        )  # fmt: skip
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(folder) in run("-c", "import whisperlite; print(whisperlite.__file__)")
    return run
