import functools
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub.constants import HF_HOME
from hypothesis import settings

import whisperlite
from bundle_cache import copy_of, fingerprint
from checkpoints import TinyCopy
from support import FIRST_RELEASE, RELEASES, ROOT, SAMPLES, TINY, missing, onnx_flags
from whisperlite.bundle import open_bundle
from whisperlite.engine.interpreter import GraphFile
from whisperlite.engine.network import Network
from whisperlite_export import ExportOptions, export
from whisperlite_export.checkpoint.checkpoint import Checkpoint
from whisperlite_export.graph import flatbuffer
from whisperlite_export.graph.ir import Graph

RUNTIME = ROOT / "runtime" / "whisperlite"
# What decides an exported file. Calibration also runs the model, and so depends on all the runtime.
EXPORTER = ROOT / "export", RUNTIME / "bundle", RUNTIME / "audio" / "features.py", RUNTIME / "text"
EXPORT = """
import pickle, sys, whisperlite_export
checkpoint, folder, options = pickle.load(sys.stdin.buffer)
whisperlite_export.export(checkpoint, folder, verify=False, **options)
"""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    """Workers fill the cores between them, so each has one thread unless a test asks for more."""
    for library in ("OMP", "OPENBLAS"):  # read by workers and their children as they start
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each child compiles our source again
    if "PYTEST_XDIST_WORKER" in os.environ:
        os.sched_getaffinity = lambda process: {0}  # where the default for `threads` comes from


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


def _is_local(value):
    return isinstance(value, Path) or (isinstance(value, str) and os.path.isabs(value))


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """Gives the folder of an export. Those of Hub checkpoints come from the cache on disk."""
    sources = {False: fingerprint(*EXPORTER), True: fingerprint(*EXPORTER, RUNTIME, SAMPLES)}

    @functools.cache
    def make(checkpoint=TINY, **options):
        options.setdefault("pooling", "standard")  # what measuring it chooses for tiny and base

        def export_apart(folder):
            """In another process, which no test has patched."""
            task = pickle.dumps((checkpoint, folder, options))
            paths = os.pathsep.join(str(ROOT / part) for part in ("runtime", "export"))
            environment = os.environ | {"PYTHONPATH": paths}
            subprocess.run([sys.executable, "-c", EXPORT], input=task, env=environment, check=True)

        folder = tmp_path_factory.mktemp("bundle")
        named = {key: "samples" if value == SAMPLES else value for key, value in options.items()}
        if not any(map(_is_local, (checkpoint, *named.values()))):
            defaults = vars(ExportOptions())
            changed = {key: value for key, value in named.items() if value != defaults.get(key)}
            if "target" in named:  # its default depends on the other options
                changed["target"] = named["target"]
            key = checkpoint, sorted(changed.items()), sources["calibration" in options]
            with suppress(subprocess.CalledProcessError):  # the export below raises the real error
                return copy_of(key, export_apart, folder)
        return export(checkpoint, folder, verify=False, **options)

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
    return Network(open_bundle(bundle()), 1)


@pytest.fixture(scope="session")
def sums_in_order(tmp_path_factory):
    """Whether equal columns of a float product give equal results, as they do except on Zen 1.

    Where they do not, tests of equal bits allow for the rounding that was measured there.
    """
    g, file = Graph("product"), tmp_path_factory.mktemp("product") / "product.tflite"
    g.output("y", g.matmul(g.input("a", (1, 9, 64)), g.input("b", (1, 4, 64)), transpose_b=True))
    flatbuffer.write(file, [g])
    a = np.random.default_rng(0).standard_normal((1, 9, 64), np.float32)
    y = GraphFile(file, 1).signature("product").run(a=a, b=a[:, [0] * 4])["y"]
    return bool((y == y[..., :1]).all())


@pytest.fixture(scope="session")
def ids(network):
    return network.manifest.tokens


@pytest.fixture(scope="session")
def reference():
    from whisperlite_export.reference.model import Reference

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
    python, paths = folder / "bin" / "python", [ROOT / "runtime"]
    if lane := os.environ.get("WHISPERLITE_INTERPRETERS"):
        python, paths = Path(lane, "python/bin/python"), [*paths, Path(lane, "2.14")]
    else:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        requirements = ROOT / "requirements-tflite-2.14.txt"
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        return subprocess.run([python, *arguments], capture_output=True, text=True, env=environment)

    return run


@pytest.fixture(scope="session")
def release_folder(tmp_path_factory):
    """Gives the code and the manual of a release, taken from git history."""

    @functools.cache
    def unpack(commit):
        command = ["git", "-C", ROOT, "archive", commit, "runtime", "export", "docs", "README.md"]
        archive = subprocess.run(command, capture_output=True)
        if archive.returncode:
            missing(f"needs commit {commit}: run `git fetch --unshallow` in a clone")
        folder = tmp_path_factory.mktemp("release")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        return folder

    return unpack


@pytest.fixture(scope="session")
def release_environment(release_folder):
    """Gives the environment in which Python imports a release."""

    @functools.cache
    def search_path(commit):
        folder = release_folder(commit)
        paths = {"PYTHONPATH": os.pathsep.join(str(folder / p) for p in ("runtime", "export"))}
        where = "import importlib.util as u; print(u.find_spec('whisperlite').origin)"
        found = subprocess.check_output([sys.executable, "-c", where], env=os.environ | paths)
        assert os.fsencode(folder) in found
        return paths

    return lambda commit: os.environ | search_path(commit)


@pytest.fixture(scope="session")
def released(release_environment):
    """Runs Python on a release's code, and returns what it prints."""

    def run(*arguments, commit):
        command, environment = [sys.executable, *map(str, arguments)], release_environment(commit)
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def stored(released, tmp_path_factory):
    """Gives whisper-tiny as a release exports it with these flags."""

    @functools.cache
    def export(flags, commit):
        key = commit, flags.replace(str(ROOT), ""), fingerprint(SAMPLES)
        flags = flags.replace("ONNX", " ".join(onnx_flags())) if "ONNX" in flags else flags
        command = "-m", "whisperlite", "export", TINY, "--no-verify", *flags.split(), "-o"
        folder = tmp_path_factory.mktemp("stored")
        copy_of(key, lambda entry: released(*command, entry, commit=commit), folder)
        assert json.loads((folder / "manifest.json").read_bytes())["format"] == RELEASES[commit]
        return folder

    return lambda flags, commit=FIRST_RELEASE: export(flags, commit)
