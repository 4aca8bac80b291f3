"""The grammar of a document of templates. hassil parses them, and says what a sentence means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from hassil import Intents, parse_sentence, recognize_best
from hassil.errors import HassilError
from hassil.intents import Intent, IntentData
from hassil.parser import ParseError
from hassil.util import is_template

from ..text.languages import language_code
from .compiler import WILDCARD_TEXT, Compiler
from .grammar import Meaning
from .keys import key_of, spoken
from .patterns import Label, Pattern, Words, after, either
from .sentence_file import TOO_DEEP, Place, SentenceError

_CALLERS_VALUE = "(the caller's)"


class _Template(NamedTuple):
    intent: str
    block: IntentData
    pattern: Pattern


class Templates:
    """Takes a document whose shape is checked. Raises `SentenceError` if it has a mistake."""

    def __init__(self, document: Any) -> None:
        self.language = language_code(document["language"])
        self._intents = _parse(document)
        self._templates: list[_Template] = []
        compiler = Compiler(self._intents, self.language)
        for name, intent in self._intents.intents.items():
            for index, block in enumerate(intent.data):
                for sentence in block.sentences:
                    place = "intents", name, "data", index
                    number = block.sentence_texts.index(sentence.text or "")
                    label = Label(len(self._templates))
                    if pattern := compiler.template(sentence, block, place, number, label):
                        self._templates.append(_Template(name, block, pattern))
        pattern = either(template.pattern for template in self._templates)
        if pattern is None:
            raise SentenceError(("intents",), "no sentence can be said; add one, or fill its lists")
        self.pattern = pattern
        self.hints: Sequence[str] = list(_with_new_words(compiler.values))
        skipped = {key: "" for key in map(key_of, self._intents.skip_words) if key}
        self.skip: Pattern | None = Words(skipped)

    def meaning(self, key: bytes, wildcards: Sequence[str]) -> Meaning | None:
        rest = after(self.pattern, key)
        matched = [self._templates[label] for label in sorted({*rest.labels()})] if rest else []
        for template in matched:
            pieces = template.pattern.spell(key, 0)[len(key)].split(WILDCARD_TEXT)
            filled = "".join(
                map("".join, zip(pieces, [*map(str.strip, wildcards), ""], strict=True))
            )
            if meaning := self._recognize(" ".join(filled.split()), matched):
                return meaning
        return None

    def _recognize(self, text: str, templates: Sequence[_Template]) -> Meaning | None:
        """What hassil makes of `text`. It is shown only the blocks that can match, for speed."""
        intents: dict[str, Intent] = {}
        context: dict[str, str] = {}
        for name, block, _ in {id(template.block): template for template in templates}.values():
            intents.setdefault(name, Intent(name)).data.append(block)
            context |= dict.fromkeys(_left_to_the_caller(block), _CALLERS_VALUE)
        narrowed = replace(self._intents, intents=intents)
        result = recognize_best(text, narrowed, intent_context=context, best_slot_name="name")
        if result is None:
            return None
        values = {name: entity.value for name, entity in result.entities.items()}
        slots = {name: _plain(value) for name, value in values.items() if value != _CALLERS_VALUE}
        return Meaning(text, result.intent.name, slots)


def _with_new_words(texts: Iterable[str]) -> Iterator[str]:
    """Those of `texts` that have a word which no earlier one has."""
    seen: set[str] = set()
    for text in texts:
        if words := {*spoken(text).split()} - seen:
            seen |= words
            yield text


def _left_to_the_caller(block: IntentData) -> Iterator[str]:
    """The context that a block needs any value of, such as the area that a microphone is in."""
    for key, required in block.requires_context.items():
        if (required.get("value") if isinstance(required, Mapping) else required) is None:
            yield key


def _plain(value: object) -> object:
    """A whole number as an int. hassil gives 5.0 for "5", but 5 for "five"."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parse(document: Mapping[str, Any]) -> Intents:
    try:
        with _blamed((), "these sentences cannot be parsed"):
            intents = Intents.from_dict(dict(document))
            for intent in intents.intents.values():
                for block in intent.data:
                    _ = block.sentences  # parsed on first use
    except SentenceError:
        _find_the_mistake(document)
        raise
    return intents


def _find_the_mistake(document: Mapping[str, Any]) -> None:
    """Parses each part by itself, as hassil's errors do not say where they are."""
    scopes: dict[Place, Mapping[str, Any]] = {(): document}
    for name, intent in document["intents"].items():
        scopes |= {("intents", name, "data", i): block for i, block in enumerate(intent["data"])}
    for place, scope in scopes.items():
        texts: dict[Place, str] = {}
        texts |= {("sentences", i): text for i, text in enumerate(scope.get("sentences", ()))}
        texts |= {("expansion_rules", k): v for k, v in scope.get("expansion_rules", {}).items()}
        for name, listed in scope.get("lists", {}).items():
            for index, value in enumerate(listed.get("values", ())):
                if is_template(text := value if isinstance(value, str) else value["in"]):
                    texts["lists", name, "values", index] = text
            if "range" in listed:
                with _blamed((*place, "lists", name, "range"), "this range cannot be used: {}"):
                    Intents.from_dict({"language": "en", "intents": {}, "lists": {name: listed}})
        for at, text in texts.items():
            shown = re.sub("[{}]", r"\g<0>\g<0>", f"{text!r:.80}")
            with _blamed((*place, *at), f"{shown} has an empty or unmatched (), [], <> or braces"):
                parse_sentence(text)


@contextmanager
def _blamed(place: Place, problem: str) -> Iterator[None]:
    """Turns hassil's errors into ours. `problem` is a format for the error's own text."""
    try:
        yield
    except RecursionError:
        raise SentenceError(place, TOO_DEEP) from None
    except (ParseError, HassilError, AssertionError, TypeError, ValueError) as error:
        raise SentenceError(place, problem.format(error)) from None
