"""What a Hub name gives, and what is said when the Hub has something else or refuses."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from checkpoints import TinyCopy, stock_file
from support import LIGHTS, run
from whisperlite import BundleError
from whisperlite.catalog import find_bundle, store
from whisperlite_export import ExportError
from whisperlite_export.checkpoint.checkpoint import Checkpoint
from whisperlite_export.checkpoint.source import Source

BIAS = "decoder.layers.0.fc1.bias"


@pytest.fixture
def checkpoint(tmp_path):
    """Whisper-tiny's files, with few of its weights."""
    copy = TinyCopy()
    kept = (BIAS, "decoder.layers.0.fc1.weight", "decoder.embed_tokens.weight")
    copy.weights = {name: np.ones((2, 2)[: 1 + ("weight" in name)], "f") for name in kept}
    return copy.save(tmp_path / "checkpoint")


def test_a_repository_may_hold_a_bundle(hub, bundle):
    server = hub(bundle=bundle())
    assert "kitchen" in run("transcribe", LIGHTS, "--model", "me/bundle")[1]
    assert [entry.source for entry in store.entries()] == ["me/bundle"]
    server.requests.clear()
    find_bundle("me/bundle")
    assert server.requests == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, "RepoNotFound"), "neither a folder nor a checkpoint.*check the name.*private"),
        ((401, "GatedRepo"), "is gated; accept its terms.*hf auth login"),
        ((403, "GatedRepo"), "is gated; accept its terms"),
        ((403, ""), "denied access"),
        ((402, ""), "download limit.*402.*later"),
        ((429, ""), "limiting.*429.*wait"),
        ((503, ""), "503.*try again later"),
    ],
)
def test_a_refusal_gives_its_cause_and_remedy(hub, answer, message):
    hub(model=answer)
    with pytest.raises(BundleError, match=message):
        find_bundle("me/model")
    with pytest.raises(ExportError, match=message):
        Checkpoint("me/model")
    assert list(store.models_folder().glob("*/")) == []


def test_a_mirrors_bare_404_is_a_missing_file(hub, checkpoint):
    hub(model=checkpoint, unknown=(404, "")).code_for_absent = ""
    assert Checkpoint("me/model").dims.n_state == 384
    with pytest.raises(BundleError, match="check the name"):
        find_bundle("me/unknown")


def test_a_hub_that_stops_answering_is_not_a_missing_file(hub, checkpoint):
    server = hub(model=checkpoint)
    source = Source("me/model")
    assert source.file("absent.json") is None
    server.repositories["me/model"] = 503, ""
    assert source.file("absent.json") is None
    with pytest.raises(ExportError, match="503"):
        source.file("never-asked-for.json")


@pytest.mark.parametrize("name", ["me/model", "./converted"])
def test_a_ctranslate2_model_is_named(hub, tmp_path, name):
    (folder := tmp_path / "converted").mkdir()
    (folder / "config.json").write_text(json.dumps({"suppress_ids": [1], "lang_ids": [50259]}))
    (folder / "model.bin").write_text("weights")
    hub(model=folder)
    with pytest.raises(BundleError, match=r"CTranslate2.*checkpoint that it was converted from"):
        find_bundle(name)


def test_a_newer_bundle_asks_for_an_upgrade(hub, tmp_path):
    (folder := tmp_path / "newer").mkdir()
    (folder / "manifest.json").write_text(json.dumps({"format": 99}))
    hub(model=folder)
    with pytest.raises(BundleError, match=r"^me/model.*format 99.*upgrade whisperlite"):
        find_bundle("me/model")


def test_another_programs_manifest_does_not_hide_a_checkpoint(hub, tmp_path):
    (folder := tmp_path / "other").mkdir()
    (folder / "manifest.json").write_text(json.dumps({"format": "pt"}))
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    hub(model=folder)
    with pytest.raises(BundleError, match="'bert'"):
        find_bundle("me/model")


def test_an_adapter_may_have_a_config_too(hub, checkpoint, tmp_path):
    (folder := tmp_path / "adapter").mkdir()
    shutil.copy(stock_file("config.json"), folder)
    config = {"peft_type": "LORA", "base_model_name_or_path": "me/base"}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    trained = {f"base_model.model.model.{BIAS}": np.float32([3, 4])}
    save_file(trained, folder / "adapter_model.safetensors")
    hub(base=checkpoint, adapter=folder)
    assert Checkpoint("me/adapter")[BIAS].tolist() == [3, 4]


@pytest.mark.parametrize("linked", [True, False])
def test_truncated_files_in_the_hubs_cache_are_fetched_again(hub, checkpoint, linked):
    server = hub(model=checkpoint)
    Checkpoint("me/model")[BIAS]
    files = list(server.cache.glob("*/snapshots/*/*"))
    assert len(files) == 4
    for file in files:
        start = file.read_bytes()[:-9]
        if not linked:  # as where the file system has no links
            file.unlink()
        file.write_bytes(start)
    assert Checkpoint("me/model")[BIAS].tolist() == [1, 1]
