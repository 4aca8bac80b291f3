from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from whisperlite.aligning.matching import Matcher
from whisperlite.aligning.text import given_words

WORDS = [f"word{number}" for number in range(3000)]
few_words = st.lists(st.sampled_from(["the", "a", "river", "boat", "crossed"]), max_size=30)


@given(few_words, few_words, st.integers(0, 30))
def test_anchors_are_equal_words_in_order(text, heard, start):
    anchors = Matcher(text).anchors(heard, start)
    assert all(heard[i] == text[j] and j >= start for i, j in anchors)
    assert all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(anchors))


@given(st.integers(0, 2980))
def test_a_sentence_is_found_however_much_unspoken_text_precedes_it(place):
    anchors = Matcher(WORDS).anchors(WORDS[place : place + 20], 0)
    assert anchors == [(i, place + i) for i in range(20)]


def test_one_chance_match_does_not_skip_a_passage():
    assert Matcher(WORDS).anchors(["other", "speech", WORDS[12]], 0) == []


@given(st.text("ab É,.-日本語の\n ", min_size=1).map("a".__add__))
def test_the_words_are_exactly_the_given_text(network, text):
    words = given_words(text, network.tokenizer)
    assert "".join(word.text for word in words).replace(" ", "") == "".join(text.split())
