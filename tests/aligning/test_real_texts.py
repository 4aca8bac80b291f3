"""Texts as people have them, on real speech."""

import pytest

from support import fault, speech
from whisperlite.documents.script import read_script


def aligned(model, audio, text, **options):
    return model.align(audio, fault(text).read_text("utf-8"), **options)


@pytest.mark.parametrize(
    ("audio", "text"),
    [
        ("six-lines.opus", "six-lines-condensed.srt"),
        ("six-lines.opus", "six-lines-rolling.vtt"),
        ("sound-cues.opus", "sound-cues.srt"),
    ],
)
@pytest.mark.slow
def test_subtitles_that_are_in_step_stay_so(base, audio, text):
    result = aligned(base, fault(audio), text)
    cues = read_script(fault(text).read_text("utf-8"), text).passages
    assert [(s.start, s.end) for s in result.segments] == [(c.start, c.end) for c in cues]
    # Where base hears "The later judges in centuries", that cue shares one word with its speech.
    assert [note for note in result.warnings if "Later traditions make it longer" not in note] == []


def test_a_line_does_not_take_the_speech_of_a_missing_one(base):
    result = aligned(base, fault("missing-line.opus"), "missing-line.txt")
    assert 10.0 <= result.segments[1].start <= 10.6


def test_a_number_lasts_as_long_as_its_digits(base):
    number = aligned(base, fault("phone-number.opus"), "phone-number.txt").segments[1]
    assert (number.start, number.end) == pytest.approx((4.8, 11.15), abs=0.3)


def test_names_are_speakers(base):
    segments = aligned(base, fault("interview.opus"), "interview-names.txt").segments
    assert [s.speaker for s in segments] == ["INTERVIEWER", "DR. OKAFOR"] * 2
    assert [s.start for s in segments] == pytest.approx([1.5, 5.8, 10.8, 15.4], abs=0.35)
    assert segments[0].text == "You don't mean that you thought me so silly."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "end", "opening", "start", "ends"),
    [
        # The text's last word ends at 85.5 s. Then "exactly" is said until 86.4 s, which the text
        # leaves out, and which base writes on some CPUs only.
        ("cut-passage.txt", 135, "Let me ask you this", 80.6, (85.5, 86.4)),
        ("true-quote.txt", 58, "Tell me more", 29, (33,)),
    ],
)
def test_a_passage_is_found_after_speech_that_was_cut(base, text, end, opening, start, ends):
    result = aligned(base, speech("speakers/sales-call.opus"), text, end=end)
    (segment,) = (s for s in result.segments if s.text.startswith(opening))
    assert segment.start == pytest.approx(start, abs=0.5)
    assert min(abs(segment.end - time) for time in ends) <= 0.5
