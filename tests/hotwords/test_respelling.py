"""Hotwords against audio."""

import math
import statistics

import pytest

import whisperlite
from support import RATE, WEATHER, run, speech, tokens
from whisperlite import read_audio

MYCROFT = "phrases/hey_mycroft.flac"


@pytest.fixture(scope="module")
def unspoken():
    return speech("../vocabulary/distractors.txt").read_text().split()


def test_a_term_among_thousands_is_written_as_given_with_its_time_and_score(base, unspoken):
    options = {"word_timestamps": True, "top_k": 2, "language": "en"}
    (before,) = base.transcribe(speech(MYCROFT), **options).segments
    after = base.transcribe(speech(MYCROFT), hotwords=[*unspoken, "MyCroft"], **options)
    (segment,), (best,) = after.segments, after.windows[0].hypotheses
    assert "mycroft" not in before.text.lower()
    assert segment.text == best.text == before.text.replace(before.words[1].text[1:-1], "MyCroft")
    word, old = segment.words[1], before.words[1]
    assert (word.start, word.end) == pytest.approx((old.start, old.end), abs=0.15)
    assert word.probability != old.probability
    assert len(best.tokens) == len(best.token_logprobs) == len(best.top_tokens)
    assert all(map(math.isfinite, best.token_logprobs))
    assert segment.scores.avg_logprob == pytest.approx(statistics.fmean(best.token_logprobs))


def test_terms_that_are_not_said_change_nothing(base, unspoken):
    terms = [*unspoken[:1000], "Will", "NORTH", "WillBe", "Light Wine"]
    assert tokens(base.transcribe(WEATHER, hotwords=terms)) == tokens(base.transcribe(WEATHER))


def test_a_term_in_chinese_takes_no_neighbour_with_it(base):
    clip = speech("multilingual/fleurs_zh_en_mix_1805_1830_clip6.wav")
    text = base.transcribe(clip, language="zh-CN", hotwords=["执政党", "议会", "罗卡角"]).text
    assert "执政党西南非洲" in text
    assert "在议会选" in text
    assert "罗卡角停" in text


def test_live_captions_have_the_terms(base):
    stream, audio = base.stream(hotwords=["MyCroft"], language="en"), read_audio(speech(MYCROFT))
    fed = [stream.feed(audio[at : at + RATE]) for at in range(0, len(audio), RATE)]
    assert "MyCroft" in "".join(caption.stable for caption in [*fed, stream.finish()] if caption)


def test_a_static_bundle_takes_terms_too(bundle):
    model = whisperlite.load(bundle(target="tflite-2.14"))
    assert "MyCroft" in model.transcribe(speech(MYCROFT), hotwords=["MyCroft"]).text


def test_the_command_adds_a_file_to_its_flag(bundle, tmp_path):
    (file := tmp_path / "terms.txt").write_text("# Words\nMyCroft\n")
    model = bundle("openai/whisper-base")
    command = "transcribe", speech(MYCROFT), "--model", model, "--hotwords", "Zigbee"
    assert "MyCroft" in run(*command, "--hotwords-file", file)[1]
    status, _, log = run(*command, "--hotwords-file", tmp_path / "lost.txt")
    assert status
    assert "lost.txt" in log
