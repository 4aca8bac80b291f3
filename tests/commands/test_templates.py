"""What templates match and mean, from text: the tokenizer takes part, but no audio does."""

import json
import pickle
from itertools import chain

import pytest
from hassil import Intents, parse_sentence, recognize
from hassil.sample import sample_expression
from home_assistant_intents import get_intents
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT
from whisperlite import Sentences
from whisperlite.commands.chooser import vocabulary_of
from whisperlite.commands.keys import key_of
from whisperlite.commands.numbers import Digits
from whisperlite.commands.patterns import after
from whisperlite.commands.phrases import PhraseList
from whisperlite.commands.reading import Reader

EXAMPLE = ROOT / "examples" / "sentences.yaml"


def document(*sentences, language="en", block=None, **more):
    data = [{"sentences": list(sentences), **(block or {})}]
    return {"language": language, "intents": {"Do": {"data": data}}, **more}


def grammar_of(*sentences, **more):
    return Sentences.load(document(*sentences, **more))._grammar


@pytest.fixture(scope="module")
def understand(model):
    """Gives the meaning of a text as Whisper might write it, or None."""
    tokenizer, vocabulary = model._backend.tokenizer, vocabulary_of(model._backend)

    def meaning(grammar, text):
        tokens = tokenizer.encode(text)
        for reading in Reader(grammar, vocabulary).whole_readings(tokens):
            wildcards = [tokenizer.decode(tokens[span]) for span in reading.wildcards]
            if found := grammar.meaning(reading.key, wildcards):
                return found
        return None

    return meaning


@pytest.mark.parametrize(
    ("written", "text", "slots"),
    [
        ("Turn off the lights, in the KITCHEN!", "turn off the lights in the kitchen",
         {"state": "off", "room": "kitchen"}),
        ("Would you please switch the lounge lamp on?", "switch the lounge lamp on",
         {"room": "living room", "state": "on"}),
        ("Turn, please, the livingroom light on, please.", "turn the living room light on",
         {"room": "living room", "state": "on"}),
        ("Set a timer for 16 minutes.", "set a timer for 16 minutes", {"minutes": 16}),
        ("set timer for one hundred twenty minutes", "set timer for 120 minutes", {"minutes": 120}),
        ("Remind me to call Dr. O'Neil.", "remind me to call Dr. O'Neil",
         {"task": "call Dr O'Neil"}),
    ],
)  # fmt: skip
def test_the_example_is_understood_however_it_is_written(understand, written, text, slots):
    meaning = understand(Sentences.load(EXAMPLE)._grammar, written)
    assert (meaning.text, json.dumps(meaning.slots)) == (text, json.dumps(slots))


@pytest.mark.parametrize(
    "written",
    [
        "Set a timer for 121 minutes.",
        "Set a timer for 1.5 minutes.",
        "Set a timer for -5 minutes.",
        "Turn off the lights in the garage.",
        "Turn off the lights.",
        "Remind me to.",
        "Remind me tomorrow.",
        "Would turn the hall light on.",
        "Please.",
    ],
)
def test_other_text_is_not(understand, written):
    assert understand(Sentences.load(EXAMPLE)._grammar, written) is None


@pytest.mark.parametrize(
    ("language", "numbers", "written", "value"),
    [
        ("en", {"from": -20, "to": 20}, "-5", -5),
        ("en", {"from": -20, "to": 20}, "5", 5),
        ("en", {"from": -20, "to": 20}, "minus 5", -5),
        ("en", {"from": -20, "to": 20}, "minus five", -5),
        ("en", {"from": 0, "to": 300, "fractions": "halves"}, "20.5", 20.5),
        ("en", {"from": 0, "to": 300, "fractions": "halves"}, "205", 205),
        ("en", {"from": 0, "to": 30, "fractions": "tenths"}, "twenty point three", 20.3),
        ("en", {"from": 0, "to": 100, "multiplier": 0.5}, "5%", 2.5),
        ("en", {"from": 1000, "to": 10000, "step": 100}, "2,700", 2700),
        ("en", {"from": 0, "to": 10**9}, "987654321", 987654321),
        ("en", {"from": 0, "to": 30, "digits": False}, "21", 21),
        ("fr", {"from": 0, "to": 100}, "quatre-vingt-dix-sept", 97),
        ("fr", {"from": 0, "to": 30, "fractions": "halves"}, "20,5", 20.5),
        ("de-CH", {"from": 0, "to": 100}, "einundzwanzig", 21),
        ("zh-CN", {"from": 0, "to": 100}, "二十一", 21),
    ],
)
def test_a_range_takes_digits_and_words(understand, language, numbers, written, value):
    grammar = grammar_of("set {n}", language=language, lists={"n": {"range": numbers}})
    assert understand(grammar, f"Set {written}.").slots == {"n": value}


@given(
    st.integers(-1200, 1200), st.integers(0, 1200), st.integers(1, 7), st.integers(-25000, 25000)
)
def test_digits_match_just_the_numbers_of_their_range(start, length, step, tenths):
    whole = range(start, start + length + 1, step)
    members = {10 * number + tenth for number in whole for tenth in (0, 5)}
    for tried in (tenths, 10 * whole[0], 10 * whole[-1] + 5, 10 * (whole[-1] + step)):
        rest = after(Digits(whole, {5}), f"{tried / 10:g}".encode())
        assert bool(rest and rest.ends) == (tried in members)


@pytest.mark.parametrize(
    ("phrase", "written"),
    [
        ("twelve ounce", "12 oz"),
        ("channel twenty one", "Channel 21"),
        ("16 minutes", "sixteen minutes"),
        ("fifty percent", "50%"),
        ("50%", "fifty percent"),
        ("1,000 steps", "1000 steps"),
        ("wake me at 7:30", "Wake me at 7.30"),
    ],
)
def test_numbers_in_fixed_text_have_both_spellings(understand, phrase, written):
    assert understand(PhraseList((phrase,), "en"), written).text == phrase
    assert understand(grammar_of(phrase), written).text == phrase


def test_phrases_that_differ_in_a_numbers_punctuation_stay_apart(understand):
    phrases = "5", "-5", "1.5", "15", "two", "2"
    grammar = PhraseList(phrases, "en")
    assert tuple(understand(grammar, f"{phrase}.").text for phrase in phrases) == phrases


def _groups(inner):
    several = st.lists(inner, min_size=2, max_size=3)
    return st.one_of(
        several.map(" ".join),
        inner.map("[{}]".format),
        several.map("|".join).map("({})".format),
        several.map(";".join).map("({})".format),
    )


@given(
    st.recursive(st.sampled_from(["a", "ab", "b", "b[a]"]), _groups, max_leaves=6),
    st.text("ab", max_size=6),
)
def test_a_pattern_has_the_sentences_that_hassil_expands(template, other):
    grammar = grammar_of(f"go {template}")
    keys = set(map(key_of, sample_expression(parse_sentence(f"go {template}").expression)))
    for key in chain(sorted(keys)[:20], [b"go" + other.encode()]):
        meaning = grammar.meaning(key, [])
        assert (meaning and key_of(meaning.text)) == (key if key in keys else None)


def test_a_permutation_of_twelve_is_not_expanded(understand):
    words = "red green blue black white brown pink grey gold teal plum lime".split()  # noqa: SIM905
    text = " ".join(sorted(words))
    assert understand(grammar_of(f"({';'.join(words)})"), text).text == text


def test_a_blocks_own_rules_lists_and_slots_apply(understand):
    block = {
        "lists": {"x": {"values": [{"in": "inner", "out": [1]}]}},
        "expansion_rules": {"go": "run"},
        "slots": {"fixed": True},
    }
    shared = {"lists": {"x": {"values": ["outer"]}}, "expansion_rules": {"go": "walk"}}
    grammar = grammar_of("<go> {x:place} {1..3:times}", block=block, **shared)
    assert understand(grammar, "run inner two").slots == {"place": [1], "times": 2, "fixed": True}
    assert understand(grammar, "walk inner two") is understand(grammar, "run outer two") is None


def test_a_script_with_no_spaces_has_wildcards(understand):
    more = {"lists": {"x": {"wildcard": True}}, "settings": {"ignore_whitespace": True}}
    grammar = grammar_of("播放{x}的歌", language="zh", **more)
    assert understand(grammar, "播放周杰伦的歌。").slots == {"x": "周杰伦"}


def test_home_assistants_own_sentences(understand):
    source = get_intents("en")
    names = [
        {"in": "Desk Lamp", "context": {"domain": "light"}},
        {"in": "Front Door", "context": {"domain": "lock"}},
    ]
    home = {"name": {"values": names}, "area": {"values": ["Office"]}, "floor": {"values": []}}
    source["lists"] |= home
    grammar, intents = Sentences.load(source)._grammar, Intents.from_dict(source)
    for written, intent, slots in [
        ("Lock the front door.", "HassTurnOn", {"name": "Front Door"}),
        ("Desk lamp brightness 50%.", "HassLightSet", {"name": "Desk Lamp", "brightness": 50}),
        ("Turn on the lights.", "HassTurnOn", {"domain": "light"}),  # the caller knows the area
        ("Add oat milk to my shopping list.", "HassShoppingListAddItem", {"item": "oat milk"}),
    ]:  # fmt: skip
        meaning = understand(grammar, written)
        assert (meaning.intent, meaning.slots) == (intent, slots)
        assert recognize(meaning.text, intents, intent_context={"area": "Office"})
    assert understand(grammar, "Lock the desk lamp.") is None


def test_sentences_can_go_to_another_process(understand):
    copy = pickle.loads(pickle.dumps(Sentences.load(EXAMPLE)))
    assert understand(copy._grammar, "set a timer for 5 minutes").slots == {"minutes": 5}
