"""Subtitles are read back with pysubs2."""

from itertools import pairwise

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wcwidth import wcswidth

from support import run, speech, talk
from whisperlite import OptionError, Segment, Transcript, Word, render

SAID = st.lists(
    st.tuples(
        st.sampled_from(
            [" a", " word", " well,", " yes.", " extraordinary", " 字幕", " e\u0301te\u0301"]
        ),
        st.sampled_from([0.1, 0.3, 0.6, 9]),
        st.sampled_from([0, 0, 0, 0.4, 3]),
    ),
    min_size=1,
    max_size=60,
)


def spoken(said, per_segment=7):
    """Each word, how long it lasts, and the pause after it."""
    words, now = [], 0
    for text, length, pause in said:
        words.append(Word(now, now + length, text, 1))
        now += length + pause
    groups = [words[at : at + per_segment] for at in range(0, len(words), per_segment)]
    segments = [Segment(g[0].start, g[-1].end, "".join(w.text for w in g), (), g) for g in groups]
    return Transcript("", "en", {}, now, tuple(segments), ())


def cues(transcript, kind="srt", width=42, count=2):
    text = render(transcript, kind, max_line_width=width, max_line_count=count)
    return list(pysubs2.SSAFile.from_string(text, kind))


def assert_readable(found):
    assert all(834 <= cue.duration <= 7000 for cue in found)
    assert all(a.end <= b.start for a, b in pairwise(found))
    for lines in (cue.plaintext.splitlines() for cue in found):
        assert len(lines) <= 2
        assert max(map(wcswidth, lines)) <= 42


@given(SAID, st.sampled_from(["srt", "vtt"]))
def test_any_speech_keeps_its_words_within_the_limits(said, kind):
    found = cues(spoken(said), kind)
    assert_readable(found)
    assert " ".join(cue.plaintext for cue in found).split() == [w.strip() for w, _, _ in said]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "This line is only just too long to fit the width",
            ["This line is only just\ntoo long to fit the width"],
        ),
        (
            "When the train left the station, nobody was aboard it",
            ["When the train left the station,\nnobody was aboard it"],
        ),
        (
            "Nobody at the station had seen it leave. The driver said that he had waited an hour",
            [
                "Nobody at the station had seen it leave.",
                "The driver said that he had waited an hour",
            ],
        ),
    ],
)
def test_breaks_follow_punctuation_and_balance_lines(text, expected):
    transcript = spoken([(" " + word, 0.3, 0) for word in text.split()], 100)
    assert [cue.plaintext for cue in cues(transcript)] == expected


def test_a_pause_is_a_break_and_no_word_is_left_behind():
    said = [(" word", 0.3, 0.6 * (index == 10)) for index in range(17)]
    assert [len(cue.plaintext.split()) for cue in cues(spoken(said, 100))] == [11, 6]
    steady = cues(spoken([(" word", 0.3, 0)] * 17, 100))
    assert min(len(cue.plaintext.split()) for cue in steady) > 2


def test_width_is_in_columns():
    transcript = Transcript("", "ja", {}, 4, (Segment(0, 4, "日本語の字幕", ()),), ())
    assert [cue.plaintext for cue in cues(transcript, width=8)] == ["日本語\nの字幕"]
    with pytest.raises(OptionError, match="max_line_width"):
        render(transcript, "srt", max_line_count=1)


def test_lines_too_narrow_for_the_speech_stay_in_time():
    last = cues(spoken([(" word", 0.2, 0)] * 200), width=4, count=1)[-1]
    assert 0 <= last.start - 199 * 200 <= 1500


@pytest.mark.parametrize("timed", [False, True])
def test_real_output_is_readable(model, timed):
    transcript = model.transcribe(talk(3), word_timestamps=timed)
    found = cues(transcript)
    assert_readable(found)
    assert " ".join(cue.plaintext for cue in found).split() == transcript.text.split()


def test_the_command_subtitles_a_meeting(bundle):
    meeting = min(speech("meetings").glob("*.[!cm]*"))
    limits = "--max-line-width", 42, "--max-line-count", 2
    _, output, _ = run("transcribe", meeting, "--model", bundle(), "--format", "srt", *limits)
    found = pysubs2.SSAFile.from_string(output)
    assert len(found) > 1
    assert_readable(found)
