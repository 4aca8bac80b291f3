"""Every stretch of speech is in the text, and nothing else is."""

import re
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import fftconvolve

from support import LIGHTS, RATE, TRAIN, WEATHER, fault, silence, speech, wer
from whisperlite import read_audio, thresholds
from whisperlite.engine.encoder import Encoder
from whisperlite.evaluation import load_clips
from whisperlite.whisper import window

LAMP = "turn on the living room lamp"
SAID_TWICE = "I really like that account of himself, better than anything else he said. " * 2
KENNEDY = (
    "And so my fellow Americans ask not what your country can do for you ask what you can do for "
    "your country"
)


@pytest.mark.parametrize(
    ("name", "text", "errors"),
    [
        ("two-commands.flac", f"hey Mycroft {LAMP}", 0.15),
        ("two-commands-long-pause.flac", f"launch Firefox {LAMP}", 0),
        ("said-twice.flac", SAID_TWICE, 0.1),
        ("singing.flac", "soy el sombrero de un mago", 0),
        ("quiet-beside-a-click.flac", KENNEDY, 0.1),
        ("second-track.mp4", LAMP, 0),
        ("channels-cancel.flac", LAMP, 0),
        ("stale-header.wav", KENNEDY, 0.1),
    ],
)
def test_the_whole_text_comes_out(base, name, text, errors):
    assert wer(text, base.transcribe(fault(name)).text) <= errors


def test_a_whisper_gives_the_text_that_the_model_hears_with_no_detector(base):
    file = fault("whispered.flac")
    unscreened = base.transcribe(file, vad=False).text
    assert len(unscreened.split()) > 2
    assert wer(unscreened, base.transcribe(file).text) < 0.5


@pytest.mark.parametrize(("name", "word"), [("a_0000_03.17", "okay"), ("b_0000_22.27", "yeah")])
def test_a_short_turn_gives_its_word(base, name, word):
    result = base.transcribe(speech(f"meeting-turns/EN2001{name}.flac"))
    (segment,) = result.segments
    assert wer(word, segment.text) == 0
    assert 0 <= segment.start < segment.end <= result.duration


def test_faint_speech_is_heard_the_same_at_any_level(model):
    audio = read_audio(LIGHTS)
    faint, fainter = (model.transcribe(audio / factor) for factor in (32, 512))
    assert "kitchen" in faint.text.lower()
    assert faint.windows == fainter.windows


@pytest.fixture
def deafen(monkeypatch):
    """Makes the model deaf to one of some parts, in the first window. Returns them all.

    The part becomes a faint hiss. Digital silence draws the last word's attention, which the speech
    map cannot correct where it has a voice: tiny then timed "north" 1.3 s late, on the lost part.
    """

    def patch(parts, lost):
        audio, prepare = np.concatenate(parts), window.prepare
        start, end = np.cumsum([0, *map(len, parts)])[lost : lost + 2]
        deaf = audio.copy()
        deaf[start:end] = np.random.default_rng(0).normal(0, 1e-3, end - start)

        def deafened(excerpt, part, *rest):
            monkeypatch.setattr(window, "prepare", prepare)
            return prepare(excerpt, part, *rest)._replace(samples=deaf[part.start : part.end])

        monkeypatch.setattr(window, "prepare", deafened)
        return audio

    return patch


@pytest.mark.parametrize("timestamps", [False, True])
@pytest.mark.parametrize("lost", range(3))
def test_speech_that_a_window_skips_is_decoded_again(model, deafen, lost, timestamps):
    parts = [np.concatenate([read_audio(path), silence(0.5)]) for path in (WEATHER, LIGHTS, TRAIN)]
    expected = " ".join(model.transcribe(part).text for part in parts)
    result = model.transcribe(deafen(parts, lost), timestamps=timestamps)
    assert wer(expected, result.text) < 0.1
    assert all(a.start < a.end <= b.start for a, b in pairwise(result.segments))


def sentences(reader, count):
    """A reader's shortest clips, each with a pause after it, and their texts."""
    clips = load_clips(speech("librispeech"), match=f"_{reader}-")
    found = sorted(((clip.read(), clip.text) for clip in clips), key=lambda pair: len(pair[0]))
    return [np.concatenate([audio, silence(0.8)]) for audio, _ in found[:count]], [
        text for _, text in found[:count]
    ]


# No threshold was chosen on these readers. Keep it so: a failure here needs a mended rule.
HELD_OUT = 1462, 2412, 777


@pytest.mark.parametrize(("lost", "reader"), list(enumerate(HELD_OUT)))
@pytest.mark.slow
def test_a_skipped_sentence_of_a_held_out_reader_is_found(base, deafen, lost, reader):
    parts, _ = sentences(reader, 3)
    alone = [base.transcribe(part).text for part in parts]
    result = base.transcribe(deafen(parts, lost))
    assert len(result.windows) > 1
    assert wer(" ".join(alone), result.text) < 0.15  # without the sentence, it is over 0.2


@pytest.mark.parametrize("reader", HELD_OUT)
@pytest.mark.slow
def test_a_held_out_reader_who_says_a_sentence_twice_is_written_twice(base, reader):
    (part,), _ = sentences(reader, 1)
    once, twice = (base.transcribe(np.tile(part, times)).text.split() for times in (1, 2))
    assert len(twice) == pytest.approx(2 * len(once), abs=1)


def test_a_reverberant_hall_loses_no_more_than_plain_decoding(base):
    parts, texts = sentences(1988, 4)
    seconds = np.arange(int(0.9 * RATE)) / RATE
    echo = np.random.default_rng(0).standard_normal(len(seconds)) * 10 ** (-3 * seconds / 0.9)
    hall = fftconvolve(np.concatenate(parts), echo)
    hall = (hall * 10 ** (-35 / 20) / np.sqrt(np.mean(hall**2))).astype(np.float32)
    ours, plain = (base.transcribe(hall, language="en", plain=plain) for plain in (False, True))
    assert wer(" ".join(texts), ours.text) <= wer(" ".join(texts), plain.text) + 0.1


def test_a_telephone_number_is_written_once(base):
    text = base.transcribe(fault("number-written-twice.flac")).text
    assert "five" not in text.lower()
    assert re.fullmatch("415+0+7+", re.sub(r"\D", "", text))


def test_an_unsure_fitted_window_is_decoded_in_full(base):
    clips = load_clips(speech("children"))[::15]
    retried = 0
    for clip in clips:
        fitted = base.transcribe(clip.audio, language="en", temperature=0)
        if fitted.windows[0].audio_rows == 1500:
            retried += 1
        else:
            is_word = len(fitted.text.split()) < 3
            assert is_word or fitted.windows[0].scores.avg_logprob >= thresholds.UNSURE
    assert 0 < retried < len(clips)


def test_quiet_speech_after_loud_music_in_one_window_is_found(base):
    music = read_audio(speech("no-speech/brahms.ogg"))[: 12 * RATE]
    audio = np.concatenate([0.9 * music / np.abs(music).max(), 0.05 * read_audio(WEATHER)])
    assert "cold and clear" in base.transcribe(audio).text


@pytest.mark.slow
def test_sounds_without_speech_give_no_text(base):
    clips = load_clips(speech("no-speech"))
    written = [clip.name for clip in clips if base.transcribe(clip.audio).text]
    assert len(written) <= 0.04 * len(clips), written


@pytest.mark.parametrize(("name", "start"), [("music", 35.4), ("bark", 33.4), ("silence", 30.8)])
@pytest.mark.slow
def test_the_language_is_decided_on_speech(base, name, start):
    file = fault(f"{name}-then-chinese.flac")
    result = base.transcribe(file)
    assert result.language == next(iter(base.detect_language(file))) == "zh"
    assert wer("甚至出现交易几乎停滞的情况", result.text, "zh") < 0.2
    assert result.segments[0].start == pytest.approx(start, abs=0.6)


def test_a_segment_starts_and_ends_with_its_speech(base):
    first, second = base.transcribe(fault("cue-before-speech.flac")).segments
    assert first.end < 5.3
    assert second.start == pytest.approx(12.3, abs=0.5)


def test_no_text_is_written_over_the_music_after_speech(base):
    result = base.transcribe(fault("outro-echo.flac"), language="ja")
    assert (len(result.segments), result.warnings) == (1, ())
    assert result.segments[0].end < 6.6


def test_a_sentence_that_is_skipped_under_other_voices_is_reported_at_its_place(base):
    """The words "I dry-read it the last time" have no pause beside them, so none is retried."""
    result = base.transcribe(speech("meetings/EN2001a_0000.flac"), language="en")
    ((start, end),) = result.missed
    assert 17.5 < start < 18.8 < 19.3 < end < 20.5
    assert "0:18" in result.warnings[0]
    assert "feedback from the specification" in result.text
    assert "duplication of effort" in result.text


def test_babble_stays_within_the_budget_and_is_reported(model, monkeypatch):
    rows, encode = [], Encoder.__call__
    monkeypatch.setattr(
        Encoder, "__call__", lambda *a: rows.append(len((r := encode(*a)).bias)) or r
    )
    result = model.transcribe(fault("babble.flac"))
    # Six voices talk throughout, so nearly all of it is written or reported, and nothing loops.
    times = [*result.missed, *((segment.start, segment.end) for segment in result.segments)]
    assert sum(end - start for start, end in times) > 0.8 * result.duration
    assert len(result.text.split()) < 5 * result.duration
    assert sum(rows) < 2.5 * 50 * result.duration


@pytest.mark.slow
def test_silence_before_a_tightly_trimmed_digit_makes_it_more_often_right(base, monkeypatch):
    """Base mishears many of these 8 kHz clips however they are decoded: "five" as "bye"."""
    clips = load_clips(speech("digits-8khz"))[::2]

    def right():
        texts = base.transcribe_many((clip.audio for clip in clips), language="en")
        return sum(not wer(clip.text, t.text) for clip, t in zip(clips, texts, strict=True))

    with_silence = right()
    monkeypatch.setattr(thresholds, "LEAD_IN", 0)
    assert with_silence >= 19  # of 30; 20 were measured
    assert with_silence > right()
