"""The speaker models, from a mock Hub."""

import pytest
from huggingface_hub import hf_hub_download

from support import LIGHTS, run, speaker_model
from whisperlite.speakers.models import EMBEDDING, SEGMENTATION


@pytest.fixture
def server(hub, bundle, tmp_path):
    """A Hub that has both models. The real files are read before it takes the real one's place."""
    bundle()
    (tmp_path / "model.onnx").symlink_to(hf_hub_download(*SEGMENTATION))
    (tmp_path / EMBEDDING[1]).symlink_to(speaker_model())
    server = hub()
    server.repositories = {SEGMENTATION[0]: tmp_path, EMBEDDING[0]: tmp_path}
    return server


def test_the_models_are_downloaded_once(server, bundle):
    command = "transcribe", LIGHTS, "--model", bundle(), "--speakers", "auto"
    assert run(*command)[1].startswith("Speaker 1: ")
    assert f"/{EMBEDDING[0]}/resolve/main/{EMBEDDING[1]}" in server.requests
    server.requests.clear()
    assert run(*command)[1].startswith("Speaker 1: ")
    assert server.requests == []


@pytest.mark.parametrize("answer", [(403, ""), (404, "EntryNotFound")])
def test_a_failed_download_names_the_flag_for_a_file(server, bundle, answer):
    server.repositories[EMBEDDING[0]] = answer
    status, text, log = run("transcribe", LIGHTS, "--model", bundle(), "--speakers", "2")
    assert (status, text, log.count("\n")) == (1, "", 1)
    assert "--speaker-model" in log
