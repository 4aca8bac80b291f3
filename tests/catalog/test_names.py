import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

import whisperlite
from checkpoints import TinyCopy
from support import CLI, LIGHTS, run
from whisperlite import BundleError
from whisperlite.catalog import find_bundle, store
from whisperlite.catalog.names import locate


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hub(bundle, tmp_path):
    """Serves the bundle as me/bundle. Gives the environment that uses it, and what was asked."""
    folder, asked = bundle(), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            file = folder / self.path.rpartition("/")[2]
            found = self.path.startswith("/me/bundle/") and file.exists()
            self.send_response(200 if found else 404)
            self.send_header("Content-Length", file.stat().st_size if found else 0)
            self.send_header("X-Error-Code", "" if found else "RepoNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", file.name)
            self.end_headers()
            return file

        def do_GET(self):
            self.wfile.write(self.do_HEAD().read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, files = f"http://127.0.0.1:{server.server_port}", str(tmp_path / "hub")
        yield os.environ | {"HF_ENDPOINT": address, "HF_HUB_CACHE": files, "NO_PROXY": "*"}, asked
        server.shutdown()


def test_two_first_uses_share_one_export_which_then_works_offline(hub):
    command = [*CLI, "transcribe", LIGHTS, "--model", "tiny"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    results = [
        process.communicate() for process in [subprocess.Popen(command, **pipes) for _ in "ab"]
    ]
    assert all("kitchen" in output for output, _ in results)
    notes = "".join(log for _, log in results)
    assert (notes.count("\n"), "`whisperlite verify tiny`" in notes) == (1, True)

    environment, asked = hub
    flags = "--model", "openai/whisper-tiny", "--draft", "tiny"
    status, output, log = run("transcribe", LIGHTS, *flags, env=environment)
    assert (status, "kitchen" in output, log, asked) == (0, True, "", [])

    assert "openai/whisper-tiny  45" in run("cache")[1]
    assert run("cache", "clear", "base")[0] == 1
    assert (run("cache", "clear", "tiny")[0], store.entries()) == (0, [])


def test_a_repository_may_hold_a_bundle(hub):
    environment, _ = hub
    assert "kitchen" in run("transcribe", LIGHTS, "--model", "me/bundle", env=environment)[1]
    status, _, log = run("transcribe", LIGHTS, "--model", "me/absent", env=environment)
    assert (status, "neither a folder nor a checkpoint that the Hub" in log) == (1, True)
    assert [entry.source for entry in store.entries()] == ["me/bundle"]


def test_a_local_path_wins(bundle, tmp_path):
    assert locate("base") == locate("hf://openai/whisper-base") == "openai/whisper-base"
    (tmp_path / "base").symlink_to(bundle())
    assert find_bundle("base").resolve() == bundle()
    (tmp_path / "small").mkdir()
    with pytest.raises(BundleError, match=r"local path.*write openai/whisper-small"):
        find_bundle("small")


@pytest.mark.parametrize(
    "name", ["models/bsae", "./a/b", "/a/b", "~/a", "a/b/c", "a/b.zip", "bsae"]
)
def test_a_mistyped_path_stays_off_the_hub(name, tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(BundleError, match=r"no such folder.*Hub"):
        locate(name)


@pytest.mark.slow
def test_a_checkpoint_is_exported_again_when_it_or_its_copy_changes(tmp_path):
    folder = TinyCopy().save(tmp_path / "tuned")
    first = find_bundle(folder)
    (folder / "notes.txt").touch()
    assert find_bundle(folder) == first
    (folder / "generation_config.json").write_text(json.dumps({"language": "german"}))
    second = find_bundle(folder)
    assert not first.exists()
    (second / "decoder.tflite").unlink()
    assert whisperlite.load(folder).transcribe(LIGHTS, max_new_tokens=2).language == "de"


@pytest.mark.parametrize("inside", ["", "my model/", "a\\b\\"])
def test_a_zip_opens_however_it_was_made(bundle, tmp_path, inside):
    with ZipFile("Model.ZIP", "w") as archive:
        for file in bundle().iterdir():
            archive.write(file, inside + file.name)
        for stray in ("__MACOSX/._manifest.json", "../outside"):
            archive.writestr(stray, "x")
    assert "kitchen" in whisperlite.load("Model.ZIP").transcribe(LIGHTS).text
    assert not list(tmp_path.rglob("outside"))


def test_a_bad_zip_leaves_nothing_behind(bundle):
    with ZipFile("half.zip", "w") as archive:
        archive.write(bundle() / "manifest.json", "manifest.json")
    ZipFile("empty.zip", "w").close()
    shutil.copy(LIGHTS, "audio.zip")
    for name, cause in (("half", "is missing"), ("empty", "0 bundles"), ("audio", "not a zip")):
        with pytest.raises(BundleError, match=cause):
            whisperlite.load(f"{name}.zip")
    assert store.entries() == []
