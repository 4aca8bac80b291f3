"""Lists of hotwords, with no audio."""

from itertools import count

import pytest

from whisperlite import DataError, OptionError
from whisperlite.hotwords import Terms, read_terms
from whisperlite.hotwords.sounds import sound
from whisperlite.hotwords.spotting import similarity, spot
from whisperlite.options import LONGEST_HOTWORD, MOST_HOTWORDS, Options


@pytest.mark.parametrize(
    ("hotwords", "cause"),
    [
        (map(str, count()), "at most 20000"),
        ("a," * MOST_HOTWORDS, "at most 20000"),
        (["a" * (LONGEST_HOTWORD + 1)], "over 200 characters"),
        ([3], "type str"),
    ],
    ids=["endless", "one text", "long term", "no text"],
)
def test_a_list_past_the_limits_is_refused(hotwords, cause):
    with pytest.raises(OptionError, match=cause):
        Options(hotwords=hotwords)


def test_one_text_is_split_at_its_commas():
    assert Options(hotwords="Ana Li,Ben").hotwords == ("Ana Li", "Ben")


@pytest.mark.parametrize(
    ("heard", "term"),
    [
        ("people facts", "PeopleFax"),
        ("Filip", "Philipp"),
        ("Göte", "Goethe"),
        ("垂直进空", "垂直净空"),
        ("Горбочов", "Горбачёв"),
    ],
)
def test_a_term_is_found_by_its_sound_in_any_script(heard, term):
    terms = Terms(["Kubernetes", term, "北京", "", "..."])
    assert list(terms.near([sound(heard)], [0.68])) == [(0, term)]


@pytest.fixture
def spotted(network):
    def spotted(text, terms, language="en"):
        tokens = network.tokenizer.encode(text)
        spots = spot(Terms(terms), tokens, [-1] * len(tokens), 0, network.tokenizer, language)
        return max(spots, key=lambda each: each.similarity).heard if spots else None

    return spotted


@pytest.mark.parametrize(
    ("text", "term", "heard"),
    [
        ("Ask GPT four, then.", "GPT-4", "GPT four"),
        ("It is catch 22.", "Catch Twenty-Two", "catch 22"),
        ("We run Windows 10.", "Windows 11", None),
        ("We run Windows ten.", "Windows 11", None),
        ("I write c++, mostly.", "C++", "c++"),
        ('"Kwilter\'s book"', "Quilter", "Kwilter"),
    ],
)
def test_a_run_has_the_terms_numbers_and_signs_and_no_others(spotted, text, term, heard):
    assert spotted(text, [term]) == heard


def test_words_in_common_make_no_similarity():
    assert similarity("the living room fan", "The Living Room Lamp", "en") < 0.6
    assert similarity("the living room lamb", "The Living Room Lamp", "en") > 0.8


def test_a_file_is_read_as_people_save_it(tmp_path):
    text = "# Guests\r\n- Ana Díaz \r\n\r\n2. C#\r\nCrosby, Stills & Nash\r\n3M\r\n"
    (file := tmp_path / "terms.txt").write_bytes(text.encode("utf-16"))
    assert read_terms(file) == ["Ana Díaz", "C#", "Crosby, Stills & Nash", "3M"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("# none\n", "no terms"), ("a\n" * 20_001, "too many"), ("a\nAna\t5\n", "line 2: .* tab")],
    ids=["empty", "long", "columns"],
)
def test_a_file_that_is_no_list_is_refused(tmp_path, text, cause):
    (file := tmp_path / "terms.txt").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_terms(file)
