import io
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whisperlite
from speech_maps import between
from support import (
    LIGHTS,
    RATE,
    WEATHER,
    WEATHER_TEXT,
    fault,
    silence,
    speech,
    talk,
    wer,
    write_audio,
)
from whisperlite import Hypothesis, read_audio
from whisperlite.evaluation.clips import load_clips
from whisperlite.whisper.request import Attempt
from whisperlite.whisper.spans import split
from whisperlite.whisper.writing import write_segments


def attempt_of(tokens):
    return Attempt("en", (Hypothesis("", tuple(tokens)),), 0)


def test_segments_end_at_their_closing_timestamps(ids):
    def spans(*items, seconds=30.0):
        window = [ids.timestamp_begin + round(i * 50) if isinstance(i, float) else i for i in items]
        found = split(attempt_of([*window, ids.eot]), ids, between(10, 10 + seconds), 10 * RATE)
        return [(span.first, span.last, *span.time.times) for span in found], found[-1].is_open

    assert spans(0.0, 7, 2.0, 3.0, 8, 5.0) == ([(0, 3, 10, 12), (3, 6, 13, 15)], False)
    assert spans(0.0, 7, 2.0, 3.0, 8) == ([(0, 3, 10, 12), (3, 5, 13, 40)], True)
    assert spans(7, 8, seconds=4.0) == ([(0, 2, 10, 14)], True)
    assert spans(0.0, 7, 6.0, seconds=4.0) == ([(0, 3, 10, 14)], False)


@given(st.lists(st.integers(0, 9) | st.integers(50364, 51864)), st.floats(0.02, 30))
def test_any_tokens_give_ordered_segments_that_last_and_drop_no_token(network, ids, said, seconds):
    window = between(0, seconds)
    spans = split(attempt_of(said), ids, window, 0)
    segments = write_segments(spans, window, network.tokenizer, whisperlite.Options())
    times = [0, *(time for s in segments for time in (s.start, s.end)), seconds + 1e-3]
    assert times == sorted(times)
    assert all(segment.start < segment.end for segment in segments)
    assert [token for segment in segments for token in segment.tokens] == said


@pytest.fixture(scope="module")
def joined(base):
    """Clips end to end, their transcript, and what the model hears in them one by one."""
    clips = load_clips(speech("librispeech"), match="test-other_1688")
    apart = " ".join(base.transcribe(clip.audio).text for clip in clips)
    return np.concatenate([c.read() for c in clips]), " ".join(c.text for c in clips), apart


@pytest.mark.parametrize(
    "options", [{}, {"timestamps": False}, {"condition_on_previous_text": True}]
)
@pytest.mark.slow
def test_nothing_is_lost_or_repeated_at_a_boundary(base, joined, options):
    audio, truth, apart = joined
    result = base.transcribe(audio, **options)
    assert len(result.windows) > 1
    is_timed = any(token > 50363 for segment in result.segments for token in segment.tokens)
    assert is_timed == options.get("timestamps", True)
    assert abs(len(result.text.split()) - len(truth.split())) <= 4
    assert wer(truth, result.text) < wer(truth, apart) + 0.05
    assert all(a.end <= b.start for a, b in pairwise(result.segments))
    assert result.segments[-1].end <= result.duration == pytest.approx(len(audio) / RATE)


def test_segments_come_before_the_file_has_been_read(model, tmp_path):
    data = write_audio(tmp_path / "a.wav", talk(14)).read_bytes()
    file, seen = io.BytesIO(data), []
    first = next(model.segments(file, progress=lambda *report: seen.append(report)))
    assert "weather" in first.text
    assert file.tell() < len(data) / 2
    model.transcribe(talk(3), progress=lambda *report: seen.append(report))
    assert len(seen) >= 2
    assert seen[-1][0] == pytest.approx(seen[-1][1])


def music(seconds):
    time, rng = np.arange(RATE // 2) / RATE, np.random.default_rng(0)
    pitches = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9, 12], (2 * seconds, 3)) / 12)
    notes = [
        sum(np.sin(2 * np.pi * p * k * time) / k for p in chord for k in (1, 2, 3))
        for chord in pitches
    ]
    return (0.08 * np.concatenate(np.array(notes) * np.exp(-4 * time))).astype(np.float32)


def noise(seconds, level):
    return level * np.random.default_rng(0).standard_normal(seconds * RATE, np.float32)


@pytest.mark.parametrize(
    "audio", [silence(0.001), silence(40), noise(8, 0.002), noise(8, 0.2), music(12)]
)
def test_audio_without_speech_gives_no_words(model, audio):
    result = model.transcribe(audio)
    assert (result.text, result.segments, result.language) == ("", (), None)


@pytest.mark.parametrize("pause", [silence(41), music(41)])
def test_times_stay_those_of_the_original_audio(model, pause):
    result = model.transcribe(np.concatenate([pause, read_audio(WEATHER), pause[: 12 * RATE]]))
    assert wer(WEATHER_TEXT, result.text) < 0.1
    assert result.segments[0].start == pytest.approx(41, abs=0.8)


def test_faint_speech_is_still_heard(model):
    assert wer(WEATHER_TEXT, model.transcribe(read_audio(WEATHER) / 300).text) < 0.15


@pytest.mark.slow
def test_languages_are_detected_limited_forced_and_translated(base):
    german = speech("multilingual/fleurs-de-000.ogg")
    detected = base.transcribe(german)
    assert detected.language == next(iter(base.detect_language(german))) == "de"
    assert detected.text == base.transcribe(german, language="German").text
    limited = base.transcribe(german, languages=["nl", "French"], max_new_tokens=4, temperature=0)
    assert set(limited.language_probs) == {"nl", "fr"}
    assert sum(limited.language_probs.values()) == pytest.approx(1)
    assert " the " in base.transcribe(german, task="translate").text


def test_a_recording_that_changes_language_is_written_in_each(base):
    audio = read_audio(fault("language-changes.flac"))[22 * RATE : 42 * RATE]  # one window
    result = base.transcribe(audio)
    assert {(s.start > 9.5, s.language) for s in result.segments} == {(False, "en"), (True, "de")}
    assert "Quilter" in result.text
    assert "ins Wasser" in result.text
    assert result.language == "en"
    held = base.transcribe(audio[8 * RATE :], language="en", temperature=0)
    assert {segment.language for segment in held.segments} <= {"en"}


@pytest.mark.parametrize("conditions", [False, True])
def test_a_second_language_in_a_short_window_is_not_translated(base, conditions):
    result = base.transcribe(
        fault("two-languages-short.opus"), condition_on_previous_text=conditions
    )
    assert (result.segments[0].language, result.segments[-1].language) == ("en", "es")
    assert "parece tener sentido" in result.text


def test_detecting_the_language_warns_of_nothing(model, caplog):
    assert next(iter(model.detect_language(LIGHTS))) == "en"
    assert not caplog.records


@pytest.mark.parametrize(("locale", "words"), [("zh-CN", "出现"), ("zh_TW", "出現")])
def test_a_locale_chooses_the_chinese_characters(base, locale, words):
    result = base.transcribe(speech("multilingual/aishell-BAC009S0764W0121.wav"), language=locale)
    assert words in result.text
    assert (result.language, type(result.language)) == ("zh", str)


def test_a_long_pause_is_pooled_and_the_times_after_it_hold(model):
    first = read_audio(LIGHTS)
    result = model.transcribe(np.concatenate([first, silence(12), read_audio(WEATHER)]))
    assert result.windows[0].audio_rows < 50 * (result.duration - 8)
    assert wer(WEATHER_TEXT, result.segments[-1].text) < 0.1
    assert result.segments[-1].start == pytest.approx(len(first) / RATE + 12, abs=0.6)


def test_plain_decodes_every_30_s_and_goes_on_from_the_last_whole_segment(model):
    audio = np.concatenate([silence(0.5), talk(3)])
    result = model.transcribe(audio, plain=True)
    first, second, *_ = result.windows
    assert (first.start, first.end) == (0, 30)
    assert {window.audio_rows for window in result.windows} == {1500}
    assert second.start in (30, *(segment.end for segment in result.segments))
    assert result.segments[-1].end > 35
    # In int8, tiny writes the first "kitchen" as "cooking", so the sentences are counted by their
    # starts.
    for opening in ("The weather will", "The last train", "Turn off the lights"):
        assert result.text.count(opening) == 3
    assert model.transcribe(silence(1), plain=True, temperature=0).windows  # nothing is skipped


def test_a_short_static_window_transcribes_longer_audio_whole(bundle, model):
    short, audio = whisperlite.load(bundle(seconds=6.5)), talk(1)
    result = short.transcribe(audio, word_timestamps=True)
    assert len(result.windows) > 1
    assert wer(model.transcribe(audio).text, result.text) < 0.1
