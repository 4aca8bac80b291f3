"""The audio-input model's voice detector, state and hotwords."""

import numpy as np
import pytest

import whisperlite
from stream_client import bare, call, joined, stream, text, window
from support import (
    LAST_RELEASE,
    LIGHTS,
    RATE,
    TRAIN,
    WEATHER,
    WEATHER_TEXT,
    fault,
    silence,
    speech,
    talk,
    wer,
)
from whisperlite import read_audio
from whisperlite.bundle.contents import read_metadata
from whisperlite_export import ExportError

AUDIO = {"single_file": True, "input": "audio"}


@pytest.fixture(scope="module")
def tiny(bundle):
    return bare(bundle(**AUDIO), "serving_stream")


@pytest.fixture(scope="module")
def on_base(bundle):
    return bare(bundle("openai/whisper-base", **AUDIO), "serving_stream")


def test_python_and_any_feeding_give_the_same_segments(bundle, tiny):
    samples = np.concatenate([silence(21), talk(1)])
    said = stream(tiny, samples, part=50001)
    assert wer(WEATHER_TEXT, said[0].text) < 0.1
    assert said[0].start == pytest.approx(21, abs=0.7)
    transcript = whisperlite.load(bundle(**AUDIO)).transcribe(samples)
    assert [s.text for s in transcript.segments] == [s.text.strip() for s in said]
    assert [s.end for s in transcript.segments] == pytest.approx([s.end for s in said], abs=0.01)


def test_dictation_gives_each_sentence_at_its_pause(tiny):
    first = read_audio(LIGHTS)
    samples = np.concatenate([first, silence(1.5), read_audio(WEATHER), silence(0.2)])
    lights, *rest = stream(tiny, samples, live=True, part=RATE // 10)
    assert lights.text.lower().startswith(" turn off the lights")
    assert lights.given_at < len(first) / RATE + 1.5
    assert wer(WEATHER_TEXT, joined(rest)) < 0.1


def test_tentative_text_is_that_of_the_sentence_so_far(tiny):
    so_far = read_audio(WEATHER)[: 2 * RATE]
    assert text(call(tiny, so_far, ended=0, live=True)["text"]) == ""
    assert text(call(tiny, so_far, ended=2, live=True)["text"]).startswith(" The weather will be")


@pytest.mark.parametrize(("locale", "words"), [("zh-CN", "处于"), ("zh-Hant-TW", "處於")])
def test_a_locale_chooses_the_chinese_characters(bundle, tiny, locale, words):
    samples = read_audio(speech("multilingual/aishell-BAC009S0764W0122.wav"))
    (said,) = stream(tiny, samples, locale)
    assert words in said.text
    assert said.language == "zh"
    transcript = whisperlite.load(bundle(**AUDIO)).transcribe(samples, language=locale)
    assert (transcript.text, list(transcript.warnings)) == (said.text, [])


@pytest.mark.slow
def test_a_stored_model_takes_the_language_and_says_that_it_ignores_the_script(stored):
    model = whisperlite.load(stored("--single-file --input audio", LAST_RELEASE))
    transcript = model.transcribe(LIGHTS, language="zh-TW")
    assert transcript.language == "zh"
    assert "chooses the Chinese characters itself" in transcript.warnings[0]


@pytest.mark.parametrize("length", [1, 319, 480000, 480001])
def test_the_loop_ends_on_silence_of_any_length(tiny, length):
    assert stream(tiny, np.zeros(length, np.float32)) == []


def test_a_sentence_that_is_said_twice_is_written_twice(bundle, tiny):
    samples = np.concatenate([read_audio(LIGHTS), silence(0.7), read_audio(LIGHTS)])
    assert joined(stream(tiny, samples)).lower().count("turn off the lights") == 2
    said = text(bare(bundle(**AUDIO))(audio=window(samples))["text"])
    assert said.lower().count("turn off the lights") == 2


def test_music_gives_no_text_and_no_language(bundle):
    result = bare(bundle(**AUDIO))(audio=window(read_audio(speech("no-speech/trumpet.ogg"))))
    assert text(result["text"]) == ""
    assert text(result["language"]) == ""


def test_the_first_segment_starts_after_a_music_intro(on_base):
    first = stream(on_base, read_audio(fault("music-intro.flac")))[0]
    assert first.text.startswith(" And so my fellow")
    assert first.start == pytest.approx(10.2, abs=0.5)


@pytest.mark.slow
def test_a_window_of_unbroken_speech_is_split_between_sentences(on_base):
    """Whisper gives one pair of timestamps to the 24 s from "We fly" on."""
    said = stream(on_base, read_audio(speech("speakers/sales-call.opus"))[50 * RATE : 100 * RATE])
    assert max(segment.end - segment.start for segment in said) <= 12
    (asks,) = (segment for segment in said if "the impact" in segment.text)
    assert asks.start < 32.8 < asks.end


def test_the_detectors_licence_is_in_the_file(bundle):
    notice = read_metadata(next(bundle(**AUDIO).glob("*.tflite")))["silero_vad_licence"]
    assert b"Silero Team" in notice
    assert b"Permission is hereby granted" in notice


@pytest.mark.slow
def test_hotwords_change_the_spelling_and_add_nothing_to_silence(bundle, tiny):
    primed = bare(bundle(hotwords=("Mycroft", "Whisperlite"), **AUDIO), "serving_stream")
    samples = read_audio(fault("two-commands.flac"))
    assert "Mycroft" not in joined(stream(tiny, samples))
    assert "Mycroft" in joined(stream(primed, samples))
    assert stream(primed, silence(3)) == []
    assert "Mycroft" not in joined(stream(primed, read_audio(TRAIN)))


@pytest.mark.slow
def test_too_many_hotwords_are_refused(bundle):
    with pytest.raises(ExportError, match="give fewer"):
        bundle(hotwords=tuple(f"term{number}" for number in range(60)), **AUDIO)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "language", "words", "start"),
    [
        ("music-then-chinese.flac", "zh", "交易", 35),
        ("bark-then-chinese.flac", "zh", "交易", 33),
        ("singing.flac", "es", "sombrero", 0),
        ("outro-echo.flac", "ja", "電", 0),
    ],
)
def test_only_the_voice_gives_text_and_a_language(on_base, name, language, words, start):
    (said,) = stream(on_base, read_audio(fault(name)))
    assert words in said.text
    assert said.language == language
    assert said.start == pytest.approx(start, abs=1)


@pytest.mark.slow
def test_the_language_follows_a_change(on_base):
    said = stream(on_base, read_audio(fault("language-changes.flac"))[23 * RATE : 41 * RATE])
    assert [said[0].language, said[-1].language] == ["en", "de"]
    assert "ins Wasser" in joined(said)
