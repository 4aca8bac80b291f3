"""hassil's parse trees to patterns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from hassil import expression as tree
from hassil.intents import (
    IntentData,
    Intents,
    RangeFractionType,
    RangeSlotList,
    TextSlotList,
    TextSlotValue,
)
from hassil.numbers import get_rbnf_engine
from hassil.util import check_excluded_context, check_required_context

from .complexity import DEEPEST, MOST_ORDERS, Complexity, complexity
from .keys import WILDCARD, key_of
from .numbers import Digits, in_words, variants
from .patterns import AnyOrder, Label, Pattern, Words, either, sequence
from .sentence_file import TOO_DEEP, Place, SentenceError

WILDCARD_TEXT = "\0"  # where a wildcard's words go in a spelled sentence

_MOST_IN_WORDS = 1000  # numbers of one range; Whisper writes larger ones in digits


class _Scope(NamedTuple):
    """Where an expression stands: its block, its own place, and the references that led to it."""

    block: IntentData
    block_place: Place
    place: Place
    within: tuple[str, ...] = ()


class Compiler:
    """Equal parts become one pattern, so that the templates that have them share its work.

    `values` collects the plain values of the lists that the templates use.
    """

    def __init__(self, intents: Intents, language: str) -> None:
        self._intents, self._language = intents, language
        self.values: list[str] = []
        self._made: dict[object, Pattern | None] = {}
        self._complexities: dict[Pattern, Complexity] = {}

    def template(
        self, sentence: tree.Sentence, block: IntentData, place: Place, number: int, label: Label
    ) -> Pattern | None:
        """The pattern of a block's sentence, or None if it needs a list that has no value for it.

        Raises `SentenceError` if it refers to something that does not exist, or is too complex.
        """
        scope = _Scope(block, place, (*place, "sentences", number))
        try:
            parts = self._parts([sentence.expression], scope)
            pattern = sequence([*parts, label])
            depth, orders = complexity(pattern or label, self._complexities)
        except RecursionError:
            raise SentenceError(scope.place, TOO_DEEP) from None
        if depth > DEEPEST:
            raise SentenceError(scope.place, TOO_DEEP)
        if orders > MOST_ORDERS:
            raise SentenceError(
                scope.place,
                f"one text can match this sentence in over {MOST_ORDERS} orders; between "
                "semicolons, have at most six parts that are optional or alike",
            )
        if not any(part is None or part.first for part in parts):
            raise SentenceError(scope.place, "this sentence has no words; take it out")
        return pattern

    def _parts(self, items: Iterable[tree.Expression], scope: _Scope) -> list[Pattern | None]:
        """The patterns of a sequence. Its words are joined, as a number may take several."""
        parts: list[Pattern | None] = []
        for is_text, run in groupby(_flat(items), lambda item: isinstance(item, tree.TextChunk)):
            if is_text:
                parts.append(self._text("".join(_written(item) for item in run)))
            else:
                parts += [self._pattern(item, scope) for item in run]
        return parts or [self._text("")]

    def _pattern(self, item: tree.Expression, scope: _Scope) -> Pattern | None:
        if isinstance(item, tree.RuleReference):
            return self._rule(item.rule_name, scope)
        if isinstance(item, tree.ListReference):
            return self._list(item, scope)
        if isinstance(item, tree.Alternative | tree.Permutation):
            parts = [self._pattern(inner, scope) for inner in item.items]
        else:
            parts = self._parts([item], scope)
        key = type(item), *parts
        if key not in self._made:
            if isinstance(item, tree.Alternative):
                self._made[key] = either(parts)
            elif isinstance(item, tree.Permutation) and all(parts):
                self._made[key] = AnyOrder(list(filter(None, parts)))
            else:
                self._made[key] = sequence(parts)
        return self._made[key]

    def _text(self, text: str) -> Pattern | None:
        if text not in self._made:
            self._made[text] = self._words([text])
        return self._made[text]

    def _words(self, texts: Iterable[str]) -> Pattern | None:
        """Any of `texts`. A key belongs to the first that has it, by preference as its own."""
        keys = {text: variants(text, self._language) for text in texts}
        others = {key: text for text in reversed(keys) for key in keys[text]}
        own = {keys[text][0]: text for text in reversed(keys)}
        return Words(others | own) if own else None

    def _rule(self, name: str, scope: _Scope) -> Pattern | None:
        block = scope.block
        rule = block.expansion_rules.get(name) or self._intents.expansion_rules.get(name)
        if rule is None:
            raise SentenceError(
                scope.place, f"there is no rule <{name}>; add it to expansion_rules"
            )
        key = "rule", name, _view(block)
        if key not in self._made:
            owner = scope.block_place if name in block.expansion_rules else ()
            inner = _inside(scope, f"<{name}>", (*owner, "expansion_rules", name))
            self._made[key] = self._pattern(rule.expression, inner)
        return self._made[key]

    def _list(self, reference: tree.ListReference, scope: _Scope) -> Pattern | None:
        name, block = reference.list_name, scope.block
        listed = block.slot_lists.get(name) or self._intents.slot_lists.get(name)
        if listed is None and (bounds := reference.get_inline_range()):
            if bounds[0] > bounds[1] or not bounds[2]:
                raise SentenceError(scope.place, f"the range {{{name}}} is empty; make it rise")
            listed = RangeSlotList(name, *bounds)
        if listed is None:
            raise SentenceError(scope.place, f"there is no list {{{name}}}; add it to lists")
        if isinstance(listed, TextSlotList):
            owner = scope.block_place if name in block.slot_lists else ()
            return self._values(listed, _inside(scope, f"{{{name}}}", (*owner, "lists", name)))
        key = "list", repr(listed) if isinstance(listed, RangeSlotList) else WILDCARD
        if key not in self._made and isinstance(listed, RangeSlotList):
            self._made[key] = self._range(listed)
        return self._made.setdefault(key, Words({WILDCARD: WILDCARD_TEXT}))

    def _values(self, listed: TextSlotList, scope: _Scope) -> Pattern | None:
        """Those of a list's values that suit the block's context, such as the lights' names."""
        key = "values", id(listed), _view(scope.block)
        if key not in self._made:
            kinds: dict[str, list[TextSlotValue]] = {}
            for value in listed.values:
                if _suits(value, scope.block):
                    kinds.setdefault(repr(value.context), []).append(value)
            parts = tuple(self._kind(values, scope) for values in kinds.values())
            self._made[key] = self._made.setdefault(("either", *parts), either(parts))
        return self._made[key]

    def _kind(self, values: list[TextSlotValue], scope: _Scope) -> Pattern | None:
        """Values with one context, which a block takes all of or none."""
        texts = [value.text_in for value in values]
        key = "kind", id(values[0])
        if key not in self._made:
            plain = [text.text for text in texts if isinstance(text, tree.TextChunk)]
            self.values += plain
            self._made[key] = self._words(filter(key_of, plain))
        rest = [self._pattern(text, scope) for text in texts if isinstance(text, tree.Group)]
        parts = self._made[key], *rest
        return self._made.setdefault(("either", *parts), either(parts))

    def _range(self, listed: RangeSlotList) -> Pattern | None:
        fractions = RangeFractionType.get_fractions(listed.fraction_type)
        whole = range(listed.start, listed.stop + 1, listed.step)
        language = listed.words_language or self._intents.language
        try:
            engine = get_rbnf_engine(language)
        except ValueError:  # hassil then takes only digits too
            engine = None
        texts: dict[bytes, str] = {}
        for number in islice(listed.get_numbers(), _MOST_IN_WORDS):
            digits = str(round(number, 1))
            keys = in_words(digits, engine.language) if engine and listed.words else ()
            if listed.digits:
                texts |= dict.fromkeys(keys, digits)
            elif engine:
                texts |= dict.fromkeys([*keys, key_of(digits)], engine.format_number(number).text)
        tenths = {round(10 * fraction) for fraction in fractions}
        return either(
            [Digits(whole, tenths) if listed.digits else None, Words(texts) if texts else None]
        )


def _flat(items: Iterable[tree.Expression]) -> Iterator[tree.Expression]:
    for item in items:
        yield from _flat(item.items) if isinstance(item, tree.Sequence) else [item]


def _written(chunk: tree.Expression) -> str:
    assert isinstance(chunk, tree.TextChunk)
    return chunk.text


def _view(block: IntentData) -> Hashable:
    """Equal for blocks in which every rule and list matches the same text."""
    if block.expansion_rules or block.slot_lists:
        return id(block)
    return repr((block.requires_context, block.excludes_context))


def _suits(value: TextSlotValue, block: IntentData) -> bool:
    return check_required_context(
        block.requires_context, value.context, allow_missing_keys=True
    ) and check_excluded_context(block.excludes_context, value.context)


def _inside(scope: _Scope, reference: str, place: Place) -> _Scope:
    if reference in scope.within:
        raise SentenceError(scope.place, f"{reference} refers to itself; write its repeats out")
    if len(scope.within) == DEEPEST:
        raise SentenceError(scope.place, TOO_DEEP)
    return scope._replace(place=place, within=(*scope.within, reference))
