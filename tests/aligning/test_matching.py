"""Matching a text against a transcript, and what is taken for speech, with no model."""

import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whisperlite import Word
from whisperlite.aligning.matching import match
from whisperlite.aligning.text import given_words, spoken_asides, with_speakers
from whisperlite.documents.script import read_script

few_words = st.lists(
    st.sampled_from(["the", "a", "river.", "boat", "42", "(crossed)"]), max_size=30
)


def words_in(text):
    return given_words(read_script(text, "a.txt").passages, None)


def said(text):
    return [Word(n / 2, (n + 1) / 2, f" {word}", 1) for n, word in enumerate(text.split())]


def matched(text, speech, language="en"):
    return match(words_in(text), said(speech), language)


@given(few_words, few_words)
def test_matches_are_equal_words_in_order(text, heard):
    pairs = matched(" ".join(text), " ".join(heard))
    assert all(text[i] == heard[j] for i, j in pairs)
    assert all(a[0] <= b[0] and a[1] <= b[1] for a, b in pairwise(pairs))


@pytest.mark.parametrize("seed", range(3))
def test_either_side_may_lack_sentences_of_a_long_text(seed):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("abcdefghijklmnop", k=2 + n % 6)) for n in range(2000)]
    weights = [1 / rank for rank in range(1, 2001)]
    text, heard, expected = [], [], []
    for _ in range(40):
        sides = rng.choice(["text", "speech", "text speech", "text speech"])
        for _ in range(rng.randint(1, 12)):
            *words, last = rng.choices(vocabulary, weights, k=10)
            if sides == "text speech":
                expected += [(len(text) + n, len(heard) + n) for n in range(10)]
            text += [*words, f"{last}s."] * ("text" in sides)
            heard += [*words, f"{last}s."] * ("speech" in sides)
    assert matched(" ".join(text), " ".join(heard)) == expected


def test_a_few_common_words_are_no_match():
    speech = "We went to the end of the road and it was all in a good cause. " * 5
    assert matched("Seven giraffes ate all of the oranges outside a museum.", speech) == []


@pytest.mark.parametrize(
    ("written", "spoken", "language"),
    [
        ("2079460318", "2 0 7 9 4 6 0 3 1 8", "en"),
        ("020 7946", "zero two zero seven nine four six", "en"),
        ("four one five five", "41-55", "en"),
        ("1984", "nineteen eighty-four", "en"),
        ("7 21 3", "sieben einundzwanzig drei", "de"),
    ],
)
def test_numbers_match_however_they_are_written(written, spoken, language):
    pairs = matched(written, spoken, language)
    assert {i for i, _ in pairs} == {*range(len(written.split()))}
    assert {j for _, j in pairs} == {*range(len(spoken.split()))}


def test_a_cues_own_times_choose_among_repeats():
    heard = said("Thank you. Come in. Thank you. Sit down. Thank you.")
    assert match(words_in("Thank you."), heard, "en", {0: (1.9, 3.1)}) == [(0, 4), (1, 5)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Roger: Good morning.\nAll is well.", ["Roger", "Roger"]),
        ("DR. OKAFOR (aside): Good morning.\n**Ann Lee:** All is well.", ["DR. OKAFOR", "Ann Lee"]),
        ("[00:01] Speaker 2: Good morning.\nSPEAKER_00:\nAll is well.", ["2", "SPEAKER_00"]),
        ("Ann  0:03\nGood morning.\n\nBob  0:09\nAll is well.", ["Ann", "Bob"]),
        ("Good morning.\nANN LEE: All Is Well", [None, "ANN LEE"]),
        ("Good Morning: All is well.", [None]),
        ("Date: 3 May\nGood morning.\nHe said: All is well.", [None, None, None]),
    ],
)
def test_a_name_is_what_precedes_a_colon_and_is_not_heard(text, expected):
    script, words = read_script(text, "a.txt"), words_in(text)
    heard = {i for i, _ in matched(text, "Good morning. All is well.")}
    passages = [passage for passage in with_speakers(script, words, heard) if passage.text]
    assert [passage.speaker for passage in passages] == expected
    assert not any(":" in p.text or p.speaker in p.text for p in passages if p.speaker)


def test_brackets_and_headings_are_speech_only_if_they_are_heard():
    text = "Chapter One\nIt rained (as I said) all day [thunder].\n# The Flood\nWe left."
    heard = {i for i, _ in matched(text, "Chapter 1. It rained, as I said, all day. We left.")}
    silent = [word.text for word in spoken_asides(words_in(text), heard) if word.is_aside]
    assert silent == [" [thunder].", " The", " Flood"]


@given(st.text("aB É,.-:()[]：日本語の\n ", min_size=1).map("a".__add__))
def test_the_words_are_exactly_the_given_text(network, text):
    words = given_words(read_script(text, "a.txt").passages, network.tokenizer)
    assert "".join(word.text for word in words).replace(" ", "") == "".join(text.split())
