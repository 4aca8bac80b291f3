import os
import subprocess

import pytest

from support import ROOT, WEATHER, silence, speech, talk, write_audio
from whisperlite import read_audio

WEB = ROOT / "web"


@pytest.mark.slow
@pytest.mark.parametrize("voice", ["real", "synthetic"])
def test_the_page_in_chromium(bundle, tmp_path, voice):
    if not (WEB / "node_modules").exists():
        pytest.skip("needs `npm ci` in web/, and Chromium")
    clip, words = WEATHER, "cold and clear"
    if voice == "real":
        clip, words = speech("librispeech/dev-clean_1272-128104-0000.flac"), "middle classes"
    write_audio(tmp_path / "long.wav", talk(6))
    write_audio(tmp_path / "silence.wav", silence(3))
    settings = {
        "MODEL": bundle(single_file=True, input="audio"),
        "SPEECH": write_audio(tmp_path / "speech.wav", read_audio(clip)),
        "WORDS": words,
        "SCRATCH": tmp_path,
    }
    done = subprocess.run(
        ["npm", "test"], cwd=WEB, env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
