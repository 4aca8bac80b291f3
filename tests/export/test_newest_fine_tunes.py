"""Checkpoints as the newest transformers, PEFT and bitsandbytes save them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import whisperlite
from support import WEATHER, WEATHER_TEXT, lane, wer
from whisperlite_export import ExportError
from whisperlite_export.checkpoint.checkpoint import Checkpoint

pytestmark = pytest.mark.slow


def assert_same_weights(folder, tolerance):
    ours = Checkpoint(folder)
    with np.load(folder.with_suffix(".npz")) as weights:
        for key, expected in weights.items():
            is_head = key == "proj_out.weight"
            name = f"{ours.head_name}.weight" if is_head else key.removeprefix("model.")
            error = np.abs(ours[name] - expected).max()
            assert error <= tolerance * np.abs(expected).max(), (folder.name, key)


def test_each_is_read_rightly_or_refused_with_its_cause(tmp_path, ids):
    """One test, as saving them takes most of its time."""
    environment = os.environ | {"PYTHONPATH": str(lane("TRAINING"))}
    script = Path(__file__).with_name("save_fine_tunes.py")
    subprocess.run([sys.executable, script, tmp_path], env=environment, check=True)

    for name in ("checkpoint-500", "lora", "lora_bias", "tied", "tied_copy"):
        assert_same_weights(tmp_path / name, 1e-5)
    assert_same_weights(tmp_path / "load_in_8bit", 1 / 127)
    for name in ("checkpoint-500", "load_in_8bit"):
        assert Checkpoint(tmp_path / name).vocabulary.ids == ids
    text = whisperlite.load(tmp_path / "load_in_8bit").transcribe(WEATHER).text
    assert wer(WEATHER_TEXT, text) < 0.1

    for name, cause in (("use_bdlora", "sets use_bdlora"), ("load_in_4bit", "is quantized")):
        with pytest.raises(ExportError, match=cause):
            Checkpoint(tmp_path / name).encoder_id()
