"""Cached models, output ledgers and JSON that a release wrote, and the answers of its server."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from support import CLI, EACH_RELEASE, LAST_RELEASE, LIGHTS, TINY, TRAIN, WEATHER, run, spawn
from whisperlite.catalog import find_bundle

# Each release's own code puts a bundle in its cache, as the one for the name in argv[2].
FILL_THE_CACHE = """
import inspect, shutil, sys
from whisperlite.catalog import store
device = ["cpu"] if "device" in inspect.signature(store.get).parameters else []
copy = lambda folder, *_: shutil.copytree(sys.argv[1], folder, dirs_exist_ok=True)
print(store.get(sys.argv[2], *device, copy), end="")
"""


def fields(value, path=""):
    """The path and the type of every value in a JSON document, except nulls."""
    if isinstance(value, dict):
        return {path}.union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return {f"{path}[]"}.union(*(fields(inner, f"{path}[]") for inner in value))
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return set() if value is None else {f"{path}: {kind}"}


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty cache, and the environment of a process that has no Hub and no checkpoint."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


@pytest.mark.parametrize("commit", EACH_RELEASE[1:])  # the first had no cache
def test_a_cached_export_is_listed_and_opens_offline(released, stored, offline, commit):
    released("-c", FILL_THE_CACHE, stored("", commit), TINY, commit=commit)
    assert TINY in run("cache")[1]
    status, output, log = spawn("transcribe", LIGHTS, "--model", "tiny", env=offline)
    assert (status, "kitchen" in output) == (0, True), log


def test_a_cached_download_is_used_as_it_is(released, stored, offline):
    released("-c", FILL_THE_CACHE, stored("", LAST_RELEASE), "me/bundle", commit=LAST_RELEASE)
    status, output, log = spawn("transcribe", LIGHTS, "--model", "me/bundle", env=offline)
    assert (status, "kitchen" in output, log) == (0, True, "")


def test_a_cached_export_outlives_todays_export_of_the_same_model(released, stored, offline):
    fill = "-c", FILL_THE_CACHE, stored("", LAST_RELEASE), TINY
    older = Path(released(*fill, commit=LAST_RELEASE))
    before = contents(older)
    assert (newer := find_bundle("tiny")) != older
    assert Path(released(*fill, commit=LAST_RELEASE)) == older
    assert (contents(older) == before, newer.is_dir()) == (True, True)


def test_an_output_folders_ledger_still_says_whose_each_file_is(released, stored, tmp_path):
    talk, namesake, out = tmp_path / "talk.mp3", tmp_path / "talk.mpga", tmp_path / "out"
    shutil.copy(LIGHTS, talk)
    shutil.copy(TRAIN, namesake)
    flags = "--model", stored("", LAST_RELEASE), "--format", "srt,json", "--output-dir", out
    released("-m", "whisperlite", "transcribe", talk, namesake, *flags, commit=LAST_RELEASE)
    written = contents(out)
    del written[".whisperlite.jsonl"]
    assert len(written) == 4

    def outputs():
        return {name: file for name, file in contents(out).items() if not name.startswith(".")}

    # Given alone, and with no ledger, the recording's outputs would be talk.srt and talk.json.
    assert (run("transcribe", talk, *flags, "--skip-existing")[0], outputs()) == (0, written)
    shutil.copy(WEATHER, talk)
    assert (run("transcribe", talk, *flags)[0], outputs()) == (1, written)


@pytest.mark.parametrize("commit", EACH_RELEASE)
def test_json_keeps_every_field_and_still_renders(released, stored, commit, tmp_path):
    command = "transcribe", WEATHER, "--model", stored("", commit), "--format", "json"
    command += ("--word-timestamps",)
    (file := tmp_path / "then.json").write_text(
        released("-m", "whisperlite", *command, commit=commit)
    )
    then = json.loads(file.read_text())
    assert ".segments[].words[].start: number" in fields(then)
    assert fields(then) - fields(json.loads(run(*command)[1])) == set()
    again = json.loads(run("render", file, "--format", "json")[1])
    assert (again["text"], fields(then) - fields(again)) == (then["text"], set())
    assert "cold and clear" in run("render", file, "--format", "srt")[1].replace("\n", " ")


@contextmanager
def client_of(model, environment):
    command = [*CLI, "serve", "--model", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", line := server.stderr.readline())
            assert address, line
            with httpx.Client(base_url=f"http://{address[0]}", trust_env=False, timeout=300) as web:
                yield web
        finally:
            server.kill()


def answers(web):
    """The status, the media type and the JSON fields of an answer on each route."""

    def post(route, **form):
        files = {"file": LIGHTS.read_bytes()}
        return web.post(f"/v1/audio/{route}", data={"model": "whisper-1"} | form, files=files)

    pages = "/health", "/v1/models", "/v1/models/whisper-1", "/v1/models/absent"
    found = {page: web.get(page) for page in pages}
    for form in ("json", "text", "srt", "vtt"):
        found[form] = post("transcriptions", response_format=form)
    words = {"timestamp_granularities[]": ["word", "segment"]}
    found["verbose"] = post("transcriptions", response_format="verbose_json", **words)
    found["stream"] = post("transcriptions", stream="true")
    found["translation"] = post("translations")
    found["no file"] = web.post("/v1/audio/transcriptions", files={"model": (None, "whisper-1")})
    for name, answer in found.items():
        kind = answer.headers["content-type"]
        events = [json.loads(data) for data in re.findall(r"^data: (\{.*)", answer.text, re.M)]
        body = answer.json() if "json" in kind else {event["type"]: event for event in events}
        yield from ((name, answer.status_code, kind, field) for field in fields(body))


def test_every_route_answers_as_it_did(stored, release_environment):
    model = stored("", LAST_RELEASE)
    with client_of(model, release_environment(LAST_RELEASE)) as old, client_of(model, None) as new:
        then, now = set(answers(old)), set(answers(new))
    assert {status for _, status, _, _ in then} == {200, 400, 404}
    assert then - now == set()
