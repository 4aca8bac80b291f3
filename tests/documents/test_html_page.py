import base64
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import RATE, ROOT, WEATHER
from whisperlite import Options, Segment, Transcript, Word, read_audio, render
from whisperlite.documents.sound import page_sound

MARKUP = '<img/src=x/onerror=alert(1)></script>&amp;"'
WORDS = Word(0, 1, " The", 0.9), Word(1, 2, f" {MARKUP}", 0.2), Word(2.5, 4.5, " morning", 0.5)
SEGMENT = Segment(0, 4.5, f"The {MARKUP} morning", (), WORDS)
TRANSCRIPT = Transcript(SEGMENT.text, "en", {}, 5, (SEGMENT,), ())


def test_the_pages_sound_is_on_the_recordings_clock_and_leaves_out_the_rest():
    original = read_audio(WEATHER)
    copy = read_audio(io.BytesIO(page_sound(WEATHER, Options(start=1.5, end=3))))
    assert len(copy) == pytest.approx(3 * RATE, abs=0.05 * RATE)
    assert np.abs(copy[:RATE]).max() < 1e-4
    place = np.correlate(copy[30000:46000], original[32000:42000]).argmax() + 30000
    assert place == pytest.approx(32000, abs=0.05 * RATE)  # FFmpeg's versions differ by 33 ms


def test_a_page_carries_its_audio_and_a_name_is_never_an_address():
    (data,) = re.findall(
        r'src="data:audio/mpeg;base64,(.*?)"', render(TRANSCRIPT, "html", audio=WEATHER)
    )
    assert read_audio(io.BytesIO(base64.b64decode(data))).size
    assert 'src="./c%3A%23d.mp3"' in render(TRANSCRIPT, "html", file="//a/b/c/c:#d.mp3")


@pytest.mark.slow
@pytest.mark.parametrize("sound", ["carried", "beside", "chosen"])
def test_a_click_on_a_word_plays_from_there_in_chromium(tmp_path, sound):
    if not (ROOT / "web" / "node_modules").exists():
        pytest.skip("needs `npm ci` in web/, and Chromium")
    shutil.copy(WEATHER, beside := tmp_path / "día #1.mp3")
    given = {"carried": {"audio": WEATHER}, "beside": {"file": str(beside)}, "chosen": {}}[sound]
    (page := tmp_path / "a.html").write_text(render(TRANSCRIPT, "html", **given), "utf-8")
    command = ["node", Path(__file__).with_name("page.mjs"), page, "morning"]
    seen = json.loads(subprocess.check_output(command + [WEATHER] * (sound == "chosen")))
    assert (seen["from"], seen["paused"]) == (pytest.approx(2.5, abs=0.1), True)
    assert seen["duration"] == pytest.approx(len(read_audio(WEATHER)) / RATE, abs=0.2)
    assert (seen["text"], seen["marked"], seen["errors"]) == (f"0:00 {SEGMENT.text}", [MARKUP], [])
    files = {url for url in seen["requests"] if not url.startswith(("data:", "blob:"))}
    assert files <= {page.as_uri(), *[beside.as_uri()] * (sound == "beside")}
