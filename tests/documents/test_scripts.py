"""Reading the text for `align`, and giving it new times, with no model."""

import pytest

from whisperlite import DataError, Segment, Transcript, render
from whisperlite.aligning.text import GivenWord, with_speakers
from whisperlite.documents.retiming import retimed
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


def with_new_times(text, name, times):
    script = read_script(text, name)
    cues = [Segment(*span, p.text, ()) for p, span in zip(script.passages, times, strict=True)]
    return retimed(script, cues, 99, 20)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_subrip_keeps_all_but_its_times(newline):
    times = [(1, 4.9), (53.5, 54.5), (54.5, 58)]
    assert with_new_times(SRT.replace("\n", newline), "a.srt", times) == SRT.replace(
        "00:00:51,000 --> 00:00:52,000", "00:00:01,000 --> 00:00:04,900"
    ).replace("00:00:59,000 --> 00:01:00,000", "00:00:54,500 --> 00:00:58,000")


def test_webvtt_keeps_its_notes_names_and_settings_and_speaks_none_of_them():
    passages = read_script(VTT, "a.vtt").passages
    assert [(p.speaker, p.text) for p in passages] == [("Ann", "Tom & I left"), (None, "early.")]
    assert with_new_times(VTT, "a.vtt", [(1, 4.9), (5, 5.9)]) == VTT.replace(
        "00:51.000 --> 00:52.000", "00:00:01.000 --> 00:00:04.900"
    ).replace("00:53.000 --> 00:54.000", "00:00:05.000 --> 00:00:05.900")


def test_only_a_cue_that_moves_loses_its_word_times():
    cue = "00:00:0{0}.000 --> 00:00:0{0}.900\nSo{1} we\n\n".format
    text = f"WEBVTT\n\n{cue(1, '<00:01.500>')}{cue(2, '<00:02.500>')}"
    expected = f"WEBVTT\n\n{cue(1, '<00:01.500>')}{cue(7, '')}"
    assert with_new_times(text, "a.vtt", [(1, 1.9), (7, 7.9)]) == expected


ONE, TWO = "00:00:01.000 --> 00:00:02.500", "00:00:03.000 --> 00:00:04.000"


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        (f"1\n{ONE}\nWait\n5\n\n2\n{TWO}\nRoom\n3\n\n", "Wait\n5", "Room\n3"),
        (f"1\n{ONE}\nWait\n2\n{TWO}\n7", "Wait", "7"),
        (f"{ONE}\n2\n\n{TWO}\nC:\\New\n\nfolder", "2", "C:\\New\nfolder"),
        (f"WEBVTT\n\n{ONE}\nWait\n5\n\n{TWO}\nRoom\n3\n", "Wait\n5", "Room\n3"),
        (f"WEBVTT\n\n{ONE}\n\nNOTE 00:01.000 to 00:02.000\n\nb\n{TWO}\nYes", "", "Yes"),
        (f"WEBVTT\n\n{ONE}\n<ruby>東<rt>ひがし</rt></ruby>へ\n\n{TWO}\n&lt;", "東へ", "<"),
        (f"WEBVTT\n\n{ONE}\n \nso<00:02.000><c> we</c>\n\n{TWO}\nso we\nleft", "so we", "left"),
        (f"WEBVTT\n\n{ONE}\nNo.\n\n{TWO}\nNo.", "No.", "No."),
        ("0:00:01.000,0:00:02.500\nWait\n5\n\n0:00:03.000,0:00:04.000\nGo\n", "Wait\n5", "Go"),
        ("[00:01.000 --> 00:02.500]  Wait\n[00:03.000 --> 00:04.000]  Go\n", "Wait", "Go"),
        ("[1.00s -> 2.50s] Wait\n[3.00s -> 4.00s] Go\n", "Wait", "Go"),
    ],
)  # fmt: skip
def test_no_word_of_a_cue_is_lost_and_nothing_else_is_speech(text, first, second):
    cues = read_script(text, "standard input").passages
    assert [(c.text, c.start, c.end) for c in cues] == [(first, 1, 2.5), (second, 3, 4)]


def test_lyrics_are_sung_at_each_of_their_times():
    text = "[ar:Nobody]\n[00:01.00][00:20.50]La la\n[00:10.00]<00:10.00>Verse\n"
    assert [p.text for p in read_script(text, "a.lrc").passages] == ["La la", "Verse", "La la"]


@pytest.mark.parametrize("format", ["txt", "md", "srt", "vtt", "json"])
@pytest.mark.parametrize("named", [True, False])
def test_what_we_write_is_read_back(format, named):
    said = [("1", "a <b> & *c* --> {\\d} [e]"), ("2", "שלום עולם.")]
    segments = [Segment(i, i + 1, text, (), speaker=who) for i, (who, text) in enumerate(said)]
    transcript = Transcript(" ".join(t for _, t in said), "en", {}, 9, tuple(segments), ())
    script = read_script(render(transcript, format), f"a.{format}" if named else "standard input")
    assert script.format == format
    passages = with_speakers(script, [GivenWord("", n, True) for n in range(2)], {0, 1})
    assert [(passage.speaker, passage.text) for passage in passages] == said


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ('<?xml version="1.0"?>\n<tt xmlns="http://www.w3.org/ns/ttml">', "a.txt", "TTML"),
        ("[Script Info]\n", "standard input", "SubStation"),
        ("Just words", "a.srt", "cannot read the times in a.srt"),
        (SRT.replace("00:00:53,500", "53,5"), "a.srt", "line 7 of a.srt"),
    ],
)
def test_a_bad_text_names_its_fault(text, name, cause):
    with pytest.raises(DataError, match=cause):
        read_script(text, name)


def test_many_short_lines_do_not_hide_that_a_text_is_prose():
    text = "PART ONE\nAnn:\n[door slams]\nIt had rained all day, and so we stayed in.\nTHE END"
    assert [p.text for p in read_script(text, "a.txt").passages if p.is_heading] == [
        "PART ONE",
        "THE END",
    ]
