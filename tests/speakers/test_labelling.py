"""Words and turns as segments with speakers, with no model."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whisperlite.results import Scores, Segment, Word
from whisperlite.speakers.labelling import Turn, label
from whisperlite.speakers.names import count_warning, renamed

TIMESTAMP = 1000


def decode(tokens):
    return bytes(token for token in tokens if token < TIMESTAMP).decode(errors="replace")


def said(text, start=0.0, space=" "):
    """A segment whose words take half a second each, and whose tokens are its bytes."""
    words = tuple(
        Word(start + index / 2, start + (index + 1) / 2, space + word, 1.0)
        for index, word in enumerate(text.split())
    )
    spelled = "".join(word.text for word in words)
    tokens = (TIMESTAMP, *spelled.encode(), TIMESTAMP + 1)
    scores = Scores(tuple(-token for token in tokens), -0.1, 0.0, 1.0, 0.0)
    return Segment(start, words[-1].end, spelled.strip(), tokens, words, scores)


def lines(segments, *turns):
    labelled = label(segments, [Turn(*turn) for turn in turns], decode)
    return [f"{segment.speaker}: {segment.text}" for segment in labelled]


@pytest.mark.parametrize("change", [1.4, 2.0, 2.6])
def test_a_change_moves_to_the_end_of_a_sentence_that_is_near(change):
    found = lines([said("Where did you go? To the old mill.")], (0, change, 7), (change, 4, 3))
    assert found == ["1: Where did you go?", "2: To the old mill."]


def test_an_interruption_cuts_a_sentence():
    found = lines([said("and then we went no you never did")], (0, 2, 0), (2, 4, 1))
    assert found == ["1: and then we went", "2: no you never did"]


def test_a_murmur_takes_no_word_but_a_short_answer_is_its_own():
    turns = (0, 1, 0), (1, 1.5, 1), (1.5, 3, 0)
    assert lines([said("so we went to the mill.")], *turns) == ["1: so we went to the mill."]
    assert lines([said("You went? Yes. Tell me more.")], *turns)[1] == "2: Yes."


def test_the_point_of_a_title_ends_no_sentence():
    found = lines([said("I met Mr. Smith. Did you?")], (0, 1.6, 0), (1.6, 3, 1))
    assert found == ["1: I met Mr. Smith.", "2: Did you?"]


def test_words_outside_all_turns_go_to_the_nearest_and_a_voice_without_words_has_no_number():
    segments = [said("Hello there.", 10), said("Hi, you.", 20)]
    turns = (0, 5, 9), (9, 9.9, 4), (21.1, 22, 2)
    assert lines(segments, *turns) == ["1: Hello there.", "2: Hi, you."]
    assert lines(segments) == ["1: Hello there.", "1: Hi, you."]


WORDS = st.lists(st.sampled_from(["a", "so,", "end.", "é", "你好", "吗？"]), min_size=1, max_size=9)


@given(
    st.lists(WORDS, max_size=4),
    st.lists(st.tuples(st.floats(0.1, 3), st.integers(0, 3)), max_size=12),
    st.sampled_from([" ", ""]),
)
def test_nothing_is_lost_and_each_part_has_its_own_tokens(texts, lengths, space):
    segments = [said(" ".join(words), 5 * index, space) for index, words in enumerate(texts)]
    turns = []
    for length, speaker in lengths:
        start = turns[-1].end if turns else 0
        turns.append(Turn(start, start + length, speaker))
    parts = label(segments, turns, decode)
    for field in ("words", "tokens"):
        after, before = ([x for s in some for x in getattr(s, field)] for some in (parts, segments))
        assert after == before
    for part in parts:
        assert decode(part.tokens).strip() == part.text
        assert part.scores.token_logprobs == tuple(-token for token in part.tokens)
    assert all(first.end <= second.start for first, second in pairwise(parts))
    order = list(dict.fromkeys(part.speaker for part in parts))
    assert order == [str(number + 1) for number in range(len(order))]


@pytest.mark.parametrize(
    ("speakers", "expected"),
    [
        (["2", "1", "3", "2"], ["Ben", "Ana", "3", "Ben"]),
        (["Ben", "Cy", None, "Ben"], ["Ana", "Ben", None, "Ana"]),
    ],
)
def test_names_go_by_number_or_else_by_order(speakers, expected):
    segments = [Segment(0, 1, "Hi.", (), speaker=speaker) for speaker in speakers]
    assert [segment.speaker for segment in renamed(segments, ["Ana", "Ben"])] == expected


def test_a_count_that_was_not_met_gets_a_warning():
    assert "only 2 speakers" in count_warning("a.mp3", 2, 3, ())
    assert "3 speakers, and speaker_names has 2" in count_warning("a.mp3", 3, "auto", "AB")
    assert count_warning("a.mp3", 2, 2, "AB") is None
    assert count_warning("silence.mp3", 0, 2, "AB") is None
