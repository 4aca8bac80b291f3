"""Every stretch of speech is in the text, and nothing else is."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import LIGHTS, RATE, TRAIN, WEATHER, fault, silence, speech, talk, wer
from whisperlite import read_audio
from whisperlite.audio.activity import Stretch
from whisperlite.evaluation import load_clips
from whisperlite.network.encoder import Encoder
from whisperlite.transcription import coverage, timing
from whisperlite.transcription.segments import Span
from whisperlite.transcription.writing import _lasting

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


def test_a_whisper_gives_text(base):
    assert base.transcribe(fault("whispered.flac")).text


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


@pytest.mark.parametrize("timestamps", [False, True])
@pytest.mark.parametrize("lost", range(3))
def test_speech_that_a_window_skips_is_decoded_again(model, monkeypatch, lost, timestamps):
    """The model is made deaf to one sentence whenever it is given all three."""
    parts = [np.concatenate([read_audio(path), silence(0.5)]) for path in (WEATHER, LIGHTS, TRAIN)]
    audio, encode = np.concatenate(parts), Encoder.__call__
    deaf = np.concatenate([part * (index != lost) for index, part in enumerate(parts)])
    expected = " ".join(model.transcribe(part).text for part in parts)
    monkeypatch.setattr(
        Encoder, "__call__", lambda e, x, fit: encode(e, deaf if len(x) == len(audio) else x, fit)
    )
    result = model.transcribe(audio, timestamps=timestamps)
    assert wer(expected, result.text) < 0.1
    assert all(a.start < a.end <= b.start for a, b in pairwise(result.segments))


def test_quiet_speech_after_loud_music_in_one_window_is_found(base):
    music = read_audio(speech("no-speech/brahms.ogg"))[: 12 * RATE]
    audio = np.concatenate([0.9 * music / np.abs(music).max(), 0.05 * read_audio(WEATHER)])
    assert "cold and clear" in base.transcribe(audio).text


def test_guessed_tokens_follow_the_last_heard_one():
    scores = np.zeros((1, 6, 500), np.float32)
    scores[0, [0, 1, 2, 4, 5], [100, 110, 120, 3, 170]] = 20  # one is scattered, one at the start
    seconds = [place / RATE for place in coverage.token_places(scores)]
    assert seconds == pytest.approx([2, 2.2, 2.4, 2.7, 3, 3.4])


def test_covered_speech_is_no_loss():
    audio = talk(1)
    everywhere = range(0, len(audio), RATE // 2)
    assert coverage.first_loss(audio, everywhere) is None
    late = [place for place in everywhere if place > 5 * RATE]
    assert coverage.first_loss(audio, late).speech.start < RATE
    assert coverage.first_loss(audio, late, settled=late[:1]) is None
    speech, cut = coverage.first_loss(audio, [p for p in everywhere if p < 5 * RATE])
    assert isinstance(speech, Stretch)
    assert 4.5 * RATE < cut <= speech.start + RATE // 10 < 6 * RATE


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


def test_words_that_are_placed_in_silence_do_not_hold_a_segment_open():
    said = read_audio(LIGHTS)
    audio = np.concatenate([silence(4), said, silence(4)])
    everywhere = range(0, len(audio), RATE // 2)
    span = timing.trimmed(Span(0, 1, 0.0, len(audio) / RATE), audio, everywhere, 0.01)
    assert (span.start, span.end) == pytest.approx((4, 4 + len(said) / RATE), abs=0.4)


def test_a_segment_is_parted_at_a_long_silence_with_a_sound_in_it():
    word = read_audio(WEATHER)[RATE : 3 * RATE // 2]
    audio = np.concatenate([word, silence(4), word, silence(1.5), word])
    spans = timing.parted([Span(0, 2, 0.0, 7.0)], [0, 13 * RATE // 2], audio, lambda _: True)
    assert [(span.first, span.last) for span in spans] == [(0, 1), (1, 2)]


@given(st.lists(st.sampled_from([0.0, 0.2, 1.0, 3.0]), min_size=2))
def test_no_segment_has_zero_length_and_no_token_is_dropped(times):
    spans = [Span(i, i + 1, start, end) for i, (start, end) in enumerate(pairwise(sorted(times)))]
    kept = _lasting(spans, 0.2, 3.0)
    assert all(span.end > max(span.start, 0.2) for span in kept)
    assert [i for span in kept for i in range(span.first, span.last)] == list(range(len(spans)))


def test_tightly_trimmed_digits_are_mostly_right(base):
    clips = load_clips(speech("digits-8khz"))[::2]
    wrong = [wer(c.text, base.transcribe(c.audio, language="en").text) for c in clips]
    assert np.mean(wrong) < 0.5
