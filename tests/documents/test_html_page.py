import base64
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support import LIGHTS, RATE, ROOT, WEATHER, run, silence, write_audio
from whisperlite import Segment, Selection, Transcript, Word, read_audio, render

MARKUP = '<img/src=x/onerror=alert(1)></script>&amp;"'
WORDS = Word(0, 1, " The", 0.9), Word(1, 2, f" {MARKUP}", 0.2), Word(2.5, 4.5, " morning", 0.5)
SEGMENT = Segment(0, 4.5, f"The {MARKUP} morning", (), WORDS)
TRANSCRIPT = Transcript(SEGMENT.text, "en", {}, 5, (SEGMENT,), ())


def sound_of(page):
    (data,) = re.findall(r'src="data:audio/mpeg;base64,(.*?)"', page)
    return read_audio(io.BytesIO(base64.b64decode(data)))


def level(samples, start, end):
    return np.abs(samples[int(start * RATE) : int(end * RATE)]).max()


def test_the_pages_sound_is_on_the_recordings_clock_and_only_that_of_its_words():
    original = read_audio(WEATHER)
    words = Word(0.5, 1, " Cut", 1), Word(1.5, 2.8, " kept", 1), Word(4, 4, " unsaid", 0)
    segments = (Segment(0.5, 4, "Cut kept unsaid", (), words),)
    part = replace(TRANSCRIPT, segments=segments, duration=4.5, selection=Selection(start=1.1))
    copy = sound_of(render(part, "html", audio=WEATHER))
    assert len(copy) == pytest.approx(4.5 * RATE, abs=0.05 * RATE)
    assert max(level(copy, 0, 1.4), level(copy, 2.95, 4.5)) < 1e-3
    place = np.correlate(copy[30000:46000], original[32000:42000]).argmax() + 30000
    assert place == pytest.approx(32000, abs=0.05 * RATE)  # FFmpeg's versions differ by 33 ms


def test_a_page_has_no_voice_from_a_channel_or_a_turn_that_was_left_out(bundle, tmp_path):
    weather = read_audio(WEATHER)
    lights = np.r_[silence(2), read_audio(LIGHTS), silence(9)][: len(weather)]
    call = write_audio(tmp_path / "a.wav", np.stack([weather, lights], axis=1), layout="stereo")
    for channels in (["2"], ["separate"], ["separate", "--speaker-names", "Ann,Bob"]):
        flags = "--model", bundle(), "--language", "en", "--channels", *channels, "--format", "json"
        document = json.loads(run("transcribe", call, *flags)[1])
        document["segments"] = [s for s in document["segments"] if s["channel"] != 1]
        (saved := tmp_path / "a.json").write_text(json.dumps(document))
        copy = sound_of(run("render", saved, "--format", "html")[1])
        assert level(copy, 0, 1.5) < 1e-3
        assert np.std(copy) == pytest.approx(np.std(lights), rel=0.1)


def test_a_name_is_never_an_address():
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


@pytest.mark.slow
def test_the_keyboard_plays_a_word_and_the_page_lights_and_follows_the_speech(tmp_path):
    if not (ROOT / "web" / "node_modules").exists():
        pytest.skip("needs `npm ci` in web/, and Chromium")
    words = tuple(Word(n / 7, (n + 1) / 7, f" {n}{'w' * 20}", 1) for n in range(32))
    segment = Segment(0, words[-1].end, "".join(word.text for word in words).strip(), (), words)
    text = render(replace(TRANSCRIPT, segments=(segment,)), "html", audio=WEATHER)
    (page := tmp_path / "a.html").write_text(text, "utf-8")
    command = ["node", Path(__file__).with_name("following.mjs"), page]
    seen = json.loads(subprocess.check_output(command))
    assert seen["focused"] == words[1].text.strip()
    assert seen["wrong"] < 0.05 * seen["frames"]
    assert seen["hidden"] == 0
    assert seen["scrolled"] > 400
