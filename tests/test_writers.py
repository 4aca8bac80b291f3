import csv
import html
import io
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support import LIGHTS
from whisperlite import Segment, Transcript, render

HOSTILE = st.lists(
    st.sampled_from(["-->", "<i>", "&amp;", "\t", "\n\n", "\r", '"', "=", "{\\an8}", "語", " a"])
)


def transcript(*texts):
    segments = tuple(Segment(3661.5 * i, 3661.5 * i + 4, t, ()) for i, t in enumerate(texts))
    return Transcript(" ".join(texts), "en", {}, 9999, segments, ())


def test_each_format_as_it_is_written():
    both = transcript("One.", "Two.")
    assert render(both) == "One.\nTwo.\n"
    assert render(both, "tsv") == "start\tend\ttext\n0\t4000\tOne.\n3661500\t3665500\tTwo.\n"
    assert render(both, "srt").endswith("\n\n2\n01:01:01,500 --> 01:01:05,500\nTwo.\n\n")
    assert render(both, "vtt").startswith("WEBVTT\n\n00:00:00.000 --> 00:00:04.000\nOne.\n\n")


@given(HOSTILE, st.none() | st.integers(1, 9))
def test_no_text_breaks_a_format(parts, width):
    text = "".join(parts) + "x"
    both, letters = transcript(text, "end"), "".join(text.split())
    for kind, restore in (("srt", lambda t: t.replace("\u2060", "")), ("vtt", html.unescape)):
        output = render(both, kind, max_line_width=width).removeprefix("WEBVTT\n\n")
        cues = [block.split("-->")[1].split("\n", 1)[1] for block in output.strip().split("\n\n")]
        assert output.count("-->") == len(cues)
        assert not re.search(r"<i|\r" + (r"|\{\\" if kind == "srt" else ""), output)
        assert "".join(restore("".join(cues)).split()) == letters + "end"
    rows = list(csv.reader(io.StringIO(render(both, "tsv")), delimiter="\t"))
    assert [len(row) for row in rows] == [3, 3, 3]
    assert rows[1][2][0] not in "=-"
    assert "".join(rows[1][2].removeprefix("'").split()) == letters
    assert json.loads(render(both, "json"))["segments"][0]["text"] == text


def test_every_format_shows_the_speaker():
    call = transcript("Hello.", "Hi.")
    first, second = call.segments
    call = replace(call, segments=(replace(first, speaker="1"), replace(second, speaker="2")))
    assert render(call) == "Speaker 1: Hello.\nSpeaker 2: Hi.\n"
    assert render(call, "tsv").splitlines()[:2] == [
        "start\tend\ttext\tspeaker",
        "0\t4000\tHello.\t1",
    ]
    assert "\n[2] Hi.\n" in render(call, "srt")
    assert "\n<v 2>[2] Hi.\n" in render(call, "vtt", max_line_width=42)
    assert render(call, "md") == "**0:00 Speaker 1** Hello.\n\n**1:01:01 Speaker 2** Hi.\n\n"
    assert "<b>Speaker 2</b>" in render(call, "html")
    assert json.loads(render(call, "json"))["segments"][1]["speaker"] == "2"


def test_paragraphs_end_at_pauses_and_not_inside_a_sentence():
    said = [
        (0, "We took"),
        (3.5, "the train."),
        (5.6, "It was late."),
        (99, "字幕，"),
        (101, "很好。"),
    ]
    segments = tuple(Segment(start, start + 2, text, ()) for start, text in said)
    assert render(replace(transcript(), segments=segments), "md") == (
        "**0:00** We took the train. It was late.\n\n**1:39** 字幕，很好。\n\n"
    )


@given(st.lists(st.sampled_from([*"*_`[]()\\#~!<>&\n a", "<script>", "</main>", "&lt;", "](x)"])))
def test_text_stays_text_in_documents(parts):
    text = "".join(parts) + "x"
    plain = html.escape(" ".join(text.split()), quote=False)
    shown = MarkdownIt().enable("strikethrough").render(render(transcript(text), "md"))
    assert shown == f"<p><strong>0:00</strong> {plain}</p>\n"
    page = render(replace(transcript(text), warnings=(text,)), "html", file=text)
    assert f">{plain}</span>" in page
    assert page.count("<") == render(replace(transcript("x"), warnings=("x",)), "html").count("<")


def test_json_with_full_scores_has_no_infinity(model, ids):
    output = render(model.transcribe(LIGHTS, full_scores=True, max_new_tokens=2), "json")
    best = json.loads(output, parse_constant=pytest.fail)["windows"][0]["hypotheses"][0]
    assert best["processed_logits"][0][ids.sot] is None
    assert best["raw_logits"][0][ids.sot] is not None
