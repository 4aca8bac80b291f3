"""Sentence templates in Home Assistant's format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import DataError, OptionError
from .grammar import Grammar


class Sentences:
    """Templates for `Model.choose`; make them with `load`. Threads and models may share them."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    @property
    def language(self) -> str:
        """Whisper's code for the templates' language."""
        return self._grammar.language

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Mapping[str, Any]) -> Sentences:
        """Read a YAML or JSON file, or a dict, in Home Assistant's sentence format.

        Raises `DataError` for a mistake, with its line in a file or its keys in a dict.
        """
        if not isinstance(source, str | os.PathLike | Mapping):
            raise OptionError(f"source is a {type(source).__name__}; give a file's path or a dict")
        try:
            from .sentence_file import SentenceError, read_document
            from .templates import Templates
        except ModuleNotFoundError as error:
            raise DataError(
                f"templates need {error.name}; run `pip install '.[commands]'` in the whisperlite "
                "checkout"
            ) from None
        path = None if isinstance(source, Mapping) else Path(source)
        try:
            return cls(Templates(read_document(path) if path else source))
        except SentenceError as error:
            raise error.locate(path) from None
