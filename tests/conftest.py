import functools
import io
import json
import os
import signal
import subprocess
import sys
import tarfile

import pytest
from huggingface_hub.constants import HF_HOME
from hypothesis import settings

import whisperlite
from checkpoints import TinyCopy
from support import ROOT, TINY, onnx_flags
from whisperlite.bundle import open_bundle
from whisperlite.network.network import Network
from whisperlite_export import export
from whisperlite_export.checkpoint import Checkpoint

RELEASE = "72b42d0"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Another interpreter is a slow lane."""
    for item in items:
        if "on_tflite_2_14" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests leave the user's cache alone, but share the checkpoints that are in it."""
    os.environ.setdefault("HF_HOME", HF_HOME)
    os.environ.setdefault("PIP_CACHE_DIR", os.path.expanduser("~/.cache/pip"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_reaches_children():
    """A shell's background job ignores SIGINT, and the programs it starts would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """Exports once for each set of options."""

    @functools.cache
    def make(checkpoint=TINY, **options):
        return export(checkpoint, tmp_path_factory.mktemp("bundle"), verify=False, **options)

    return make


@pytest.fixture(scope="session")
def model(bundle):
    return whisperlite.load(bundle())


@pytest.fixture(scope="session")
def exact(bundle):
    return whisperlite.load(bundle(precision="float32"))


@pytest.fixture(scope="session")
def base(bundle):
    return whisperlite.load(bundle("openai/whisper-base"))


@pytest.fixture(scope="session")
def network(bundle):
    return Network(open_bundle(bundle()), 2)


@pytest.fixture(scope="session")
def ids(network):
    return network.manifest.tokens


@pytest.fixture(scope="session")
def reference():
    from whisperlite_export.reference import Reference

    return Reference(Checkpoint(TINY))


@pytest.fixture(scope="session")
def v3_checkpoint(tmp_path_factory):
    return TinyCopy().like_v3().save(tmp_path_factory.mktemp("v3"))


@pytest.fixture(scope="session")
def english_checkpoint(tmp_path_factory):
    return TinyCopy().english_only().with_decoder_depth(2).save(tmp_path_factory.mktemp("tiny.en"))


@pytest.fixture(scope="session")
def on_tflite_2_14(tmp_path_factory):
    """Runs Python where the only interpreter is the real tflite-runtime 2.14."""
    if sys.platform != "linux" or sys.version_info[:2] != (3, 11):
        pytest.skip("tflite-runtime 2.14 has wheels only for Linux and Python up to 3.11")
    folder = tmp_path_factory.mktemp("tflite-2.14")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    python = folder / "bin" / "python"
    install = [python, "-m", "pip", "install", "-q", "-r", ROOT / "requirements-tflite-2.14.txt"]
    subprocess.run(install, check=True)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(ROOT / "runtime")}
        return subprocess.run([python, *arguments], capture_output=True, text=True, env=environment)

    return run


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


@pytest.fixture(scope="session")
def stored(released, tmp_path_factory):
    @functools.cache
    def export(flags):
        folder = tmp_path_factory.mktemp("format-1")
        flags = flags.replace("ONNX", " ".join(onnx_flags())) if "ONNX" in flags else flags
        released("-m", "whisperlite", "export", TINY, "-o", folder, "--no-verify", *flags.split())
        assert json.loads((folder / "manifest.json").read_bytes())["format"] == 1
        return folder

    return export
