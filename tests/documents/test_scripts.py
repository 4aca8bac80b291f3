"""Reading the text for `align`, and giving it new times, with no model."""

import re
from itertools import count

import pytest

from whisperlite import DataError, Segment, Transcript, Word, render
from whisperlite.documents.retiming import retimed, segments_of, spoken_text
from whisperlite.documents.script import read_script

SRT = """\
1
00:00:51,000 --> 00:00:52,000
{\\an8}<i>We took
the train.</i>

2
00:00:53,500 --> 00:00:54,500
♪

3
00:00:59,000 --> 00:01:00,000
It was 42
"""
VTT = """\
WEBVTT

NOTE made by hand

opening
00:51.000 --> 00:52.000 line:0
<v Ann>Tom &amp; I <c.loud>left</c>

NOTE check this

the end
00:53.000 --> 00:54.000
early.
"""


def aligned(passages):
    """As `Model.align` gives it: a word a second, a sentence a segment."""
    seconds, segments = count(1), []
    for sentence in filter(str.strip, re.split(r"\n|(?<=\.) ", spoken_text(passages))):
        words = [Word(t := next(seconds), t + 0.9, " " + word, 1) for word in sentence.split()]
        segments.append(Segment(words[0].start, words[-1].end, sentence, (), tuple(words)))
    return Transcript("", "en", {}, 99, tuple(segments), ())


def with_new_times(text, name):
    script = read_script(text, name)
    cues = [cue for (cue,) in segments_of(script.passages, aligned(script.passages), True)]
    return retimed(script, cues, 99, 20)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_subrip_keeps_all_but_its_times(newline):
    assert with_new_times(SRT.replace("\n", newline), "a.srt") == (
        SRT.replace("00:00:51,000 --> 00:00:52,000", "00:00:01,000 --> 00:00:04,900")
        .replace("00:00:53,500 --> 00:00:54,500", "00:00:04,984 --> 00:00:05,916")
        .replace("00:00:59,000 --> 00:01:00,000", "00:00:06,000 --> 00:00:08,900")
    )


def test_webvtt_keeps_its_notes_names_and_settings_and_speaks_none_of_them():
    passages = read_script(VTT, "a.vtt").passages
    assert [(p.speaker, p.text) for p in passages] == [("Ann", "Tom & I left"), (None, "early.")]
    assert with_new_times(VTT, "a.vtt") == VTT.replace(
        "00:51.000 --> 00:52.000", "00:00:01.000 --> 00:00:04.900"
    ).replace("00:53.000 --> 00:54.000", "00:00:05.000 --> 00:00:05.900")


@pytest.mark.parametrize("format", ["txt", "md", "srt", "vtt", "json"])
@pytest.mark.parametrize("named", [True, False])
def test_what_we_write_is_read_back(format, named):
    said = [("1", "a <b> & *c* --> {\\d} [e]"), ("2", "שלום עולם.")]
    segments = [Segment(i, i + 1, text, (), speaker=who) for i, (who, text) in enumerate(said)]
    transcript = Transcript(" ".join(t for _, t in said), "en", {}, 9, tuple(segments), ())
    script = read_script(render(transcript, format), f"a.{format}" if named else "standard input")
    assert script.format == format
    assert [(passage.speaker, passage.text) for passage in script.passages] == said


def test_plain_text_keeps_the_aligners_sentences_and_its_own_speakers():
    script = read_script("Speaker 1: Hello. Anyone there?\n\n  Speaker 2: Yes.\n", "a.txt")
    groups = segments_of(script.passages, aligned(script.passages), script.has_cues)
    assert [[(s.speaker, s.text) for s in group] for group in groups] == [
        [("1", "Hello."), ("1", "Anyone there?")],
        [("2", "Yes.")],
    ]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (" \n", "a.txt", "holds no text"),
        ("Just words", "a.srt", "cannot read the times in a.srt"),
        (SRT.replace("00:00:53,500", "53,5"), "a.srt", "line 7 of a.srt"),
    ],
)
def test_a_bad_text_names_its_fault(text, name, cause):
    with pytest.raises(DataError, match=cause):
        read_script(text, name)
