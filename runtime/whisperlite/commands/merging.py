"""Several documents of templates as one, as Home Assistant merges its `custom_sentences`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import DataError, OptionError
from ..text.languages import language_code
from .sentence_file import Place, SentenceError, check_document, read_document
from .templates import Templates

_SUFFIXES = ".yaml", ".yml", ".json"
_OF_THE_HOME = "name", "area", "floor"  # lists that Home Assistant fills from its registries


class _Document(NamedTuple):
    path: Path | None
    content: Any


def load_templates(
    sources: Sequence[str | os.PathLike[str] | Mapping[str, Any]], home_assistant: bool
) -> Templates:
    """Raises `DataError` for a mistake, with its place in the source that has it."""
    documents = [document for source in sources for document in _read(source)]
    language = _language(documents)
    if home_assistant:
        documents.insert(0, _Document(None, _built_in(language)))
    try:
        merged = reduce(_merged, (document.content for document in documents))
        if not merged.get("intents"):
            raise SentenceError(("intents",), "there are no intents; give at least one")
        return Templates(merged)
    except SentenceError as error:
        path, place = _origin(documents, error.place)
        raise SentenceError(place, str(error)).locate(path) from None


def _read(source: str | os.PathLike[str] | Mapping[str, Any]) -> Iterator[_Document]:
    paths: Sequence[Path | None] = [None] if isinstance(source, Mapping) else _files(Path(source))
    for path in paths:
        content = read_document(path) if path else source
        try:
            check_document(content)
        except SentenceError as error:
            raise error.locate(path) from None
        yield _Document(path, content)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES]
    if not files:
        raise DataError(f"{path} has no YAML or JSON file; give the folder of your sentences")
    return sorted(files)


def _language(documents: Sequence[_Document]) -> str:
    """The language as the documents write it, on which they must agree."""
    named: dict[str, str] = {}
    for path, content in documents:
        try:
            if "language" in content:
                named[language_code(content["language"])] = content["language"]
            if len(named) > 1:
                raise OptionError(f"these are in {' and '.join(named)}; give those of one language")
        except OptionError as error:
            raise SentenceError(("language",), str(error)).locate(path) from None
    if not named:
        raise SentenceError((), "'language' is missing; add it").locate(documents[0].path)
    return named.popitem()[1]


def _built_in(language: str) -> Any:
    from home_assistant_intents import get_intents, get_languages

    names = {name.lower(): name for name in get_languages()}
    name = names.get(language.lower()) or names.get(language_code(language))
    if name is None:
        known = ", ".join(names.values())
        raise DataError(f"Home Assistant has no sentences in {language!r}; give one of {known}")
    return _merged(
        {"lists": {listed: {"values": []} for listed in _OF_THE_HOME}}, get_intents(name)
    )


def _merged(old: Any, new: Any) -> Any:
    """Mappings are merged by key, and lists are joined. Any other value replaces the old one."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
    return old + new if isinstance(old, list) and isinstance(new, list) else new


def _origin(documents: Sequence[_Document], place: Place) -> tuple[Path | None, Place]:
    """The source that a place in the merged document comes from, and its place there."""
    holders = list(documents)
    for depth, step in enumerate(place):
        if isinstance(step, int):
            for path, items in holders:
                if step < len(items):
                    return path, (*place[:depth], step, *place[depth + 1 :])
                step -= len(items)
        inner = [_Document(path, content[step]) for path, content in holders if step in content]
        holders = inner or holders
    return holders[-1].path, place
