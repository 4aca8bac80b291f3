"""Subtitles are read back with pysubs2."""

from dataclasses import replace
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
    assert all(a.end + 84 <= b.start for a, b in pairwise(found))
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
    assert sorted(len(cue.plaintext.split()) for cue in steady) == [8, 9]


def test_width_is_in_columns():
    transcript = Transcript("", "ja", {}, 4, (Segment(0, 4, "日本語の字幕", ()),), ())
    assert [cue.plaintext for cue in cues(transcript, width=8)] == ["日本語\nの字幕"]
    with pytest.raises(OptionError, match="max_line_width"):
        render(transcript, "srt", max_line_count=0)


def lines(transcript, width):
    return [line for cue in cues(transcript, width=width) for line in cue.plaintext.splitlines()]


@pytest.mark.parametrize(
    ("language", "text", "articles"),
    [
        (
            "en",
            "We took the train to a town by the sea and an old man met us at the gate",
            "a an the",
        ),
        (
            "de",
            "Wir nahmen den Zug in eine Stadt und ein Mann stand an der Sperre",
            "den eine ein der",
        ),
    ],
)
def test_no_line_ends_with_an_article(language, text, articles):
    transcript = spoken([(" " + word, 0.3, 0) for word in text.split()], 3)
    for width in range(12, 43):
        found = lines(replace(transcript, language=language), width)
        assert " ".join(found) == text
        assert not {line.split()[-1] for line in found} & {*articles.split()}
        assert max(map(len, found)) <= width


def test_a_title_stays_with_its_name():
    said = "Margaret, said Mr. Hale, I watched your face when Prof. Thornton came in."
    transcript = spoken([(" " + word, 0.3, 0) for word in said.split()], 3)
    for width in range(14, 43):
        assert not [line for line in lines(transcript, width) if line.endswith(("Mr.", "Prof."))]


def test_a_dash_stays_with_the_turn_that_it_opens():
    transcript = spoken(
        [(" " + word, 0.3, 0) for word in ["-", "Are", "you", "there?", "-", "Yes", "I", "am."]]
    )
    assert not [
        line for width in range(8, 28) for line in lines(transcript, width) if line[-1] == "-"
    ]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("这个项目在2021年8月开始，到十二月结束。", ["2021年8月", "十二月", "始，"]),
        (
            "新しいコンピューターでアプリケーションを「使った」。",
            ["コンピューター", "アプリケーション", "「使っ"],
        ),
    ],
)
def test_dates_and_katakana_are_not_broken(text, whole, timed):
    transcript = spoken([(character, 0.2, 0) for character in text], 100)
    if not timed:
        transcript = replace(transcript, segments=(replace(transcript.segments[0], words=()),))
    for width in range(12, 30):
        found = lines(transcript, width)
        assert "".join(found) == text
        assert [part for part in whole if part not in "\n".join(found)] == []


FAST = "Forty characters in only one second, wow"


@pytest.mark.parametrize("width", [None, 42])
@pytest.mark.parametrize(
    ("following", "pace", "end"), [(9, 20, 2000), (9, 10, 4000), (9, 80, 1000), (1.5, 20, 1416)]
)
def test_a_fast_cue_stays_on_into_the_empty_time_after_it(width, following, pace, end):
    segments = Segment(0, 1, FAST, ()), Segment(following, following + 1, FAST, ())
    transcript = Transcript("", "en", {}, following + 1.2, segments, ())
    text = render(
        transcript,
        "srt",
        max_line_width=width,
        max_line_count=width and 1,
        max_chars_per_second=pace,
    )
    first, last = pysubs2.SSAFile.from_string(text)
    assert (first.start, first.end, last.start) == (0, end, following * 1000)
    assert last.end <= transcript.duration * 1000


def test_two_speakers_never_share_a_cue_and_overlap_only_where_they_do():
    said = [(0, 6, "1"), (2, 3, "2"), (6.1, 7, "2"), (7, 9, "1")]
    segments = [
        Segment(start, end, " ".join([f"w{who}"] * round(3 * (end - start))), (), speaker=who)
        for start, end, who in said
    ]
    found = cues(Transcript("", "en", {}, 9, tuple(segments), ()), width=20, count=1)
    assert [cue.start for cue in found] == sorted(cue.start for cue in found)
    for cue in found:
        label, *words = cue.plaintext.split()
        assert ({*words}, len(cue.plaintext) <= 20) == ({f"w{label[1]}"}, True)
    assert [cue.start for cue in found if cue.plaintext.startswith("[2]")] == pytest.approx(
        [2000, 6100], abs=50
    )
    assert all(a.end + 84 <= b.start for a, b in pairwise(found) if b.start > 5000)


@pytest.mark.parametrize(
    ("language", "text", "marked"),
    [
        ("he", "שלום עולם.", True),
        ("ar", "Windows Update جديد.", True),
        ("ar", "Translated.", False),
    ],
)
def test_right_to_left_lines_carry_direction_marks(language, text, marked):
    transcript = Transcript("", language, {}, 4, (Segment(0, 4, text, ()),), ())
    line = f"\u200f\u202b{text}\u202c" if marked else text
    for kind in ("srt", "vtt"):
        assert line in render(transcript, kind).split("\n")


def test_lines_too_narrow_for_the_speech_stay_in_time():
    last = cues(spoken([(" word", 0.2, 0)] * 200), width=4, count=1)[-1]
    assert 0 <= last.start - 199 * 200 <= 1500


def test_real_output_is_readable(model):
    timed = model.transcribe(talk(1), language="en", word_timestamps=True)
    untimed = replace(timed, segments=tuple(replace(s, words=()) for s in timed.segments))
    for found in map(cues, (timed, untimed)):
        assert_readable(found)
        assert " ".join(cue.plaintext for cue in found).split() == timed.text.split()


def test_the_command_subtitles_a_meeting(bundle):
    meeting = min(speech("meetings").glob("*.[!cm]*"))
    _, output, _ = run("transcribe", meeting, "--model", bundle(), "--format", "srt")
    found = pysubs2.SSAFile.from_string(output)
    assert len(found) > 1
    assert_readable(found)
