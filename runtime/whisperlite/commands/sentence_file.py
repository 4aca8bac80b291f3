"""Reading a document in Home Assistant's sentence format, and saying where it has a mistake."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..errors import DataError, first_line
from ..text.files import read_text

Place = tuple[Any, ...]  # the keys and indexes that lead to a value

TOO_DEEP = "this has too many parts in a row or within each other; split it into simpler sentences"

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times as fast, where PyYAML has it
_KINDS = {str: "text", list: "a list", Mapping: "a mapping", int: "a whole number"}
_SHARED = {"lists": Mapping, "expansion_rules": Mapping, "settings": Mapping}
_DOCUMENT = {"language": str, "intents": Mapping, "skip_words": list, **_SHARED}
_BLOCK = {
    "sentences": list, "slots": Mapping, "requires_context": Mapping, "excludes_context": Mapping,
    "required_keywords": list, **_SHARED,
}  # fmt: skip
_LIST = {"values": list, "range": Mapping, "wildcard": object}
_VALUE = {"in": str, "out": object, "context": Mapping}
_RANGE = {
    "from": int, "to": int, "step": int, "type": str, "fractions": str, "multiplier": object,
    "digits": object, "words": object, "words_language": str,
}  # fmt: skip


class SentenceError(Exception):
    """A mistake in a document, which `locate` turns into a message for its author."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place

    def locate(self, path: Path | None) -> DataError:
        if path is None:
            steps = "".join(f"[{step!r}]" for step in self.place)
            return DataError(f"sentences{steps}: {self}")
        return DataError(f"{path}, line {_line(read_text(path), self.place)}: {self}")


def read_document(path: Path) -> object:
    """The contents of a YAML file, or of a JSON one if its name says so."""
    try:
        text = read_text(path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {first_line(error)}; check the path") from None
    try:
        is_json = path.suffix.lower() == ".json"
        document = json.loads(text) if is_json else yaml.load(text, _Loader)
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}: this is not JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        marks = filter(None, (error.problem_mark, error.context_mark))
        lines = sorted({mark.line + 1 for mark in marks})
        since = f" (in what starts on line {lines[0]})" if lines[1:] else ""
        raise DataError(
            f"{path}, line {lines[-1]}: this is not YAML: {error.problem}{since}; indent with "
            "spaces, and put templates in double quotes"
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise DataError(f"{path} cannot be parsed: {first_line(error)}") from None
    for key in _repeated_keys(_tree(text), set()):
        raise DataError(
            f"{path}, line {key.start_mark.line + 1}: {key.value!r} is given twice, and the first "
            "would be lost; join the two"
        )
    return document


def _tree(text: str) -> yaml.Node | None:
    """The document's nodes with their lines. JSON is YAML too, but for its tabs."""
    with suppress(yaml.YAMLError):
        tree: yaml.Node | None = yaml.compose(text.replace("\t", " "), _Loader)
        return tree
    return None


def _repeated_keys(node: yaml.Node | None, seen: set[int]) -> Iterator[yaml.Node]:
    if id(node) in seen or not isinstance(node, yaml.CollectionNode):
        return
    seen.add(id(node))
    names = set()
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            if key.value in names:
                yield key
            names.add(key.value)
        yield from _repeated_keys(child, seen)


def _line(text: str, place: Place) -> int:
    node, line = _tree(text), 0
    for step in place:
        if isinstance(node, yaml.SequenceNode):
            start = node = node.value[step]
        elif isinstance(node, yaml.MappingNode):
            pairs = [pair for pair in node.value if pair[0].value == str(step)]
            if not pairs:
                break
            start, node = pairs[0]
        else:
            break
        line = start.start_mark.line
    return line + 1


def check_document(document: Any) -> None:
    """Raises `SentenceError` for a shape that hassil would fail on, or misread."""
    _check_fields(document, (), _DOCUMENT)
    _check_shared(document, ())
    _check_texts(document, (), "skip_words")
    for name, intent in document.get("intents", {}).items():
        _expect(name, ("intents", name), str)
        _check_fields(intent, ("intents", name), {"data": list}, "data")
        for index, block in enumerate(intent["data"]):
            place = "intents", name, "data", index
            _check_fields(block, place, _BLOCK, "sentences")
            _check_texts(block, place, "sentences")
            _check_texts(block, place, "required_keywords")
            _check_shared(block, place)


def _check_shared(scope: Mapping[str, Any], place: Place) -> None:
    """Checks the rules and lists of a document or of a block."""
    for name, rule in scope.get("expansion_rules", {}).items():
        _expect(rule, (*place, "expansion_rules", name), str)
    for name, listed in scope.get("lists", {}).items():
        at = *place, "lists", name
        _check_fields(listed, at, _LIST)
        if ("values" in listed) + ("range" in listed) + bool(listed.get("wildcard")) != 1:
            raise SentenceError(at, "a list needs one of values, range and `wildcard: true`")
        if "range" in listed:
            _check_fields(listed["range"], (*at, "range"), _RANGE, "from", "to")
        for index, value in enumerate(listed.get("values", ())):
            if isinstance(value, Mapping):
                _check_fields(value, (*at, "values", index), _VALUE, "in")
            else:
                _expect(value, (*at, "values", index), str)


def _check_texts(scope: Mapping[str, Any], place: Place, field: str) -> None:
    for index, text in enumerate(scope.get(field, ())):
        _expect(text, (*place, field, index), str)


def _check_fields(value: Any, place: Place, kinds: Mapping[str, Any], *required: str) -> None:
    """Other fields are Home Assistant's own, unless they look like a misspelling of these."""
    _expect(value, place, Mapping)
    for field, inner in value.items():
        if field in kinds:
            _expect(inner, (*place, field), kinds[field])
        elif meant := difflib.get_close_matches(str(field).lower(), kinds, 1, cutoff=0.8):
            raise SentenceError((*place, field), f"{field!r} is unknown; write {meant[0]!r}")
    for field in required:
        if field not in value:
            raise SentenceError(place, f"{field!r} is missing; add it")


def _is_whole(value: str | float) -> bool:
    """Whether hassil's `int` makes the same number of it."""
    try:
        return int(value) == float(value)
    except (ValueError, OverflowError):
        return False


def _expect(value: object, place: Place, kind: Any) -> None:
    if kind is str and isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise SentenceError(place, f"{value!a:.40} has a character that is no text; take it out")
    is_whole = kind is int and isinstance(value, str | float) and _is_whole(value)
    if not (isinstance(value, kind) or is_whole):
        # YAML reads a bare on, no or 5 as no text, and a template in [] or {} as a collection.
        remedy = "; put it in double quotes" if kind is str and value is not None else ""
        found = "nothing" if value is None else f"{value!r:.40}"
        raise SentenceError(place, f"expected {_KINDS[kind]}, but found {found}{remedy}")
