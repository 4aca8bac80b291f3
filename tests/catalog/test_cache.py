"""When a model in the cache is made again, and when it is not."""

import json
import shutil
import subprocess

import pytest

from checkpoints import TinyCopy
from support import CLI, LIGHTS, TINY, run, spawn
from whisperlite import BundleError
from whisperlite.bundle import read_manifest
from whisperlite.catalog import find_bundle, making, store


@pytest.fixture
def exports(bundle, monkeypatch):
    """The checkpoints that were exported. A copy of a ready bundle stands in for each export."""
    ready, asked = bundle(), []

    def export(checkpoint, folder, *_):
        asked.append(checkpoint)
        shutil.copytree(ready, folder, dirs_exist_ok=True)

    monkeypatch.setattr(making, "_export", export)
    return asked


def test_two_first_uses_share_one_export_which_then_works_offline(hub):
    command = [*CLI, "transcribe", LIGHTS, "--model", "tiny"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    results = [
        process.communicate() for process in [subprocess.Popen(command, **pipes) for _ in "ab"]
    ]
    assert all("kitchen" in output for output, _ in results)
    notes = "".join(log for _, log in results)
    assert (notes.count("\n"), "`whisperlite verify tiny`" in notes) == (1, True)

    server = hub()
    status, output, log = spawn("transcribe", LIGHTS, "--model", TINY, "--draft", "tiny")
    assert (status, "kitchen" in output, log, server.requests) == (0, True, "", [])

    assert "openai/whisper-tiny  45" in run("cache")[1]
    assert run("cache", "clear", "base")[0] == 1
    assert (run("cache", "clear", "tiny")[0], store.entries()) == (0, [])


def test_a_checkpoint_is_exported_again_only_when_it_or_its_bundle_changes(exports, tmp_path):
    folder = TinyCopy().save(tmp_path / "tuned", weights=None)
    first = find_bundle(folder)
    for log in ("notes.txt", "trainer_state.json", "all_results.json", "training_args.bin"):
        (folder / log).touch()
    assert (find_bundle(folder), len(exports)) == (first, 1)
    (folder / "generation_config.json").write_text(json.dumps({"language": "german"}))
    second = find_bundle(folder)
    assert (first.exists(), len(exports)) == (False, 2)
    (second / "decoder.tflite").unlink()
    assert (find_bundle(folder) / "decoder.tflite").exists()


def test_an_adapter_is_exported_again_when_its_local_base_changes(exports, tmp_path):
    base = TinyCopy().save(tmp_path / "base", weights=None)
    (adapter := tmp_path / "adapter").mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "base"}))
    find_bundle(adapter)
    (base / "model.safetensors").touch()
    find_bundle(adapter)
    assert exports == [adapter, adapter]


def test_a_new_exporter_exports_the_same_revision_again(exports, monkeypatch):
    first = find_bundle("tiny")
    revision = read_manifest(first).revision
    monkeypatch.setattr(store, "exporter_version", lambda: "newer")
    assert find_bundle("tiny") == find_bundle("tiny") != first
    assert exports == [f"hf://{TINY}", f"hf://{TINY}@{revision}"]


def test_installs_keep_each_others_bundles_until_they_are_pruned(exports, monkeypatch):
    def as_install(version):
        monkeypatch.setattr(store, "exporter_version", lambda: version)
        return find_bundle("tiny")

    older, newer = as_install("older"), as_install("newer")
    assert (as_install("older"), as_install("newer"), len(exports)) == (older, newer, 2)
    monkeypatch.setattr(store, "exporter_version", lambda: "with no bundle yet")
    assert (run("cache", "prune")[0], older.exists(), newer.exists()) == (0, True, True)
    as_install("newer")
    assert (run("cache", "prune")[0], older.exists(), newer.exists()) == (0, False, True)


def test_first_use_finds_an_onnx_export_as_export_does(tmp_path, monkeypatch):
    folder = TinyCopy().save(tmp_path / "onnx", weights=None)
    (folder / "encoder_model.onnx").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    for command in ("export", folder, "-o", "out"), ("transcribe", LIGHTS, "--model", folder):
        assert "onnx2tf was not found" in run(*command)[2]


def test_an_older_export_is_used_while_no_new_one_can_be_made(bundle, hub, monkeypatch, caplog):
    slot = store.Slot.of(TINY)
    shutil.copytree(bundle(), older := slot.folder(exported=True))
    monkeypatch.setattr(store, "exporter_version", lambda: "newer")
    hub().repositories[TINY] = 503, ""
    assert find_bundle("tiny") == older
    assert "using an earlier export" in caplog.text
    assert "503" in caplog.text


def test_each_device_has_an_entry_and_the_name_clears_both(exports):
    assert find_bundle("tiny") != find_bundle("tiny", "gpu")
    assert f"{TINY} (gpu)" in run("cache")[1]
    assert (run("cache", "clear", "tiny")[0], store.entries()) == (0, [])


def test_a_half_made_entry_is_not_listed_but_is_cleared(tmp_path, monkeypatch):
    def fail(_checkpoint, folder, _device):
        (folder / "manifest.json").touch()
        assert store.entries() == []
        shutil.copytree(store.Entry.of(TINY).folder, tmp_path / "as a kill leaves it")
        raise BundleError("failed")

    monkeypatch.setattr(making, "_export", fail)
    with pytest.raises(BundleError, match="failed"):
        find_bundle("tiny")
    left = (tmp_path / "as a kill leaves it").rename(store.Entry.of(TINY).folder)
    assert run("cache")[1].startswith("0 models")
    assert (run("cache", "clear")[0], left.exists()) == (0, False)
