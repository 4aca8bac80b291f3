"""Review's decisions, from tables. A text is given as the times of its words."""

from typing import NamedTuple

import pytest

from speech_maps import between, speech_map, whole
from whisperlite import Scores
from whisperlite.whisper.presence import Opinion
from whisperlite.whisper.request import Attempt
from whisperlite.whisper.review import Accept, Findings, LanguageGuess, Skip, Split, review, screen
from whisperlite.whisper.spans import Span
from whisperlite.whisper.word_times import TimedWord

SPEECH = Opinion(odds=0.01, knows_the_language=True)
PERHAPS_A_SOUND = Opinion(odds=2, knows_the_language=True)
A_SOUND = Opinion(odds=1000, knows_the_language=True)
MUSIC = "m" * 12 + "v" + "m" * 12


class Text(NamedTuple):
    attempt: Attempt
    spans: list[Span]


def text(*segments, avg_logprob=0.0, compression_ratio=1.0, **ending):
    attempt = Attempt("en", (), 0, Scores((), avg_logprob, 0.0, compression_ratio, 0.0), **ending)
    spans, count = [], 0
    for times in segments:
        words = [TimedWord(count + i, count + i + 1, between(*t)) for i, t in enumerate(times)]
        spans.append(
            Span(attempt, count, count + len(words), between(times[0][0], times[-1][1]), words)
        )
        count += len(words)
    return Text(attempt, spans)


def verdict(picture, text=None, **known):
    if text is None:
        return screen(Findings(whole(picture), **known), speech_map(picture))
    return review(Findings(whole(picture), *text, **known), speech_map(picture))


def seconds(stretches):
    return [time for stretch in stretches for time in stretch.times]


@pytest.mark.parametrize(
    ("picture", "opinion", "logprob", "is_kept"),
    [
        ("mmmm", SPEECH, -0.3, True),  # song
        ("mmmm", SPEECH, -1.5, False),
        ("mmmm", PERHAPS_A_SOUND, -0.3, False),
        ("v", SPEECH, -1.5, True),  # a lone word scores badly however clearly it is said
        ("v", PERHAPS_A_SOUND, -0.3, True),
        ("v", PERHAPS_A_SOUND, -1.5, False),
        ("v", A_SOUND, -0.3, False),
        (MUSIC, PERHAPS_A_SOUND, -0.3, False),
        (MUSIC, SPEECH, -0.3, True),
        (MUSIC, SPEECH, -1.5, False),
        ("V", PERHAPS_A_SOUND, -1.5, True),
        ("VVVV", A_SOUND, -0.3, True),
        ("VVVV", A_SOUND, -1.5, False),
        ("VVVV", SPEECH, -1.5, True),
    ],
)
def test_the_less_voice_there_is_the_more_is_asked_of_the_text(picture, opinion, logprob, is_kept):
    said = text([(0, len(picture) / 2)], avg_logprob=logprob)
    assert isinstance(verdict(picture, said, opinion=opinion), Accept if is_kept else Skip)
    assert verdict(picture, said, opinion=opinion, screens=False) == Accept(said.spans, [], [])


@pytest.mark.parametrize(
    ("picture", "opinion", "is_reported"),
    [
        ("VVVV", A_SOUND, True),
        ("vv", PERHAPS_A_SOUND, True),
        ("vv", A_SOUND, False),
        (MUSIC, PERHAPS_A_SOUND, False),
    ],
)
def test_a_skipped_voice_is_reported_unless_it_is_surely_a_sound(picture, opinion, is_reported):
    found = verdict(picture, text([(0, 1)], avg_logprob=-2), opinion=opinion)
    assert bool(found.missed) == is_reported


def test_a_short_window_that_loops_is_retried_whole():
    assert verdict("VVVV", text([(0, 2)], ending="looped")) == Accept(retry=[whole("VVVV")])


def test_speech_lost_with_no_pause_beside_it_is_reported_and_not_cut_out():
    found = verdict("VVVVVVVV", text([(0, 1), (3, 4)]))
    assert (found.retry, seconds(found.missed)) == ([], [1, 3])


def test_a_sound_is_skipped_before_it_has_text():
    assert verdict("mmmm", opinion=A_SOUND) == Skip("not speech", [])
    assert verdict("mmmm", opinion=SPEECH) is None


@pytest.mark.parametrize(
    ("picture", "words", "retried", "spans"),
    [
        ("VVVV..VVVV", [(0, 2), (3, 5)], [], 1),
        ("VVVV..VVVV", [(0, 2)], [2.7, 5], 1),
        ("VVVV..VVVV", [(3, 5)], [0, 2.3], 1),
        ("VV..VV..VV", [(0, 1), (4, 5)], [1.7, 3.3], 2),
        ("VVVVV", [(0, 2)], [], 1),  # the rest of a drawn-out word
        ("VVVVVVVV", [(0, 2)], [2, 4], 1),
        ("VVVV..mm..", [(0, 2)], [], 1),
    ],
)
def test_a_voice_without_words_is_retried(picture, words, retried, spans):
    found = verdict(picture, text(words))
    assert seconds(found.retry) == pytest.approx(retried, abs=0.05)
    assert len(found.spans) == spans
    assert [word.time for span in found.spans for word in span.words] == [
        between(*word) for word in words
    ]


def test_text_that_max_new_tokens_cut_is_not_retried():
    assert not verdict("VVVV..VVVV", text([(0, 2)], ending="capped")).retry


@pytest.mark.parametrize(("picture", "retried"), [("VVVV......", []), ("VVVV..mmmm", [2.9, 5])])
def test_text_without_a_voice_is_dropped_and_a_sound_under_it_is_heard_alone(picture, retried):
    said = text([(0, 2)], [(3.5, 4.5)])
    found = verdict(picture, said)
    assert found.spans == said.spans[:1]
    assert seconds(found.retry) == pytest.approx(retried, abs=0.05)


@pytest.mark.parametrize("failed", [text(), text([(0, 2)], ending="looped")])
def test_a_long_window_whose_text_fails_is_split_in_its_longest_pause(failed):
    picture = "VVVVVV.VVVVVV...VVVVVVVV"
    found = verdict(picture, failed)
    assert isinstance(found, Split)
    assert between(6.5, 8).start < found.at < between(6.5, 8).end
    assert not isinstance(verdict(picture, failed, may_split=False), Split)


def test_only_a_voice_that_is_worth_listening_to_is_reported():
    speech = speech_map("....VV")
    speech.voice[10:14] = 0.9  # an eighth of a second
    found = review(Findings(between(0, 3), *text()), speech)
    assert seconds(found.missed) == pytest.approx([2, 3], abs=0.05)


@pytest.mark.parametrize(
    ("second", "splits"),
    [
        ({"de": 0.95, "en": 0.05}, True),
        ({"de": 0.5, "nl": 0.45, "en": 0.05}, True),  # surely not English
        ({"de": 0.6, "en": 0.4}, False),
        ({"en": 1}, False),
    ],
)
def test_a_clear_change_of_language_splits_the_window(second, splits):
    guesses = [LanguageGuess(between(0, 3), {"en": 0.99}), LanguageGuess(between(4, 7), second)]
    found = verdict("VVVVVV..VVVVVV", languages=guesses)
    assert isinstance(found, Split) == splits
    assert not splits or between(3, 4).start < found.at < between(3, 4).end
