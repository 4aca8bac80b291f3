"""Sentence templates in Home Assistant's format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..errors import DataError, OptionError
from .grammar import Grammar

Source = str | os.PathLike[str] | Mapping[str, Any]


class Sentences:
    """Templates for `Model.choose`; make them with `load`. Threads and models may share them."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    @property
    def language(self) -> str:
        """Whisper's code for the templates' language."""
        return self._grammar.language

    @classmethod
    def load(cls, source: Source, *more: Source, home_assistant: bool = False) -> Sentences:
        """Read YAML or JSON files, folders of them, or dicts, in Home Assistant's sentence format.

        Several are merged, with `home_assistant` into its built-in sentences for their language.
        Raises `DataError` for a mistake, with its line in a file or its keys in a dict.
        """
        for one in source, *more:
            if not isinstance(one, str | os.PathLike | Mapping):
                raise OptionError(f"source is a {type(one).__name__}; give a file's path or a dict")
        try:
            from .merging import load_templates

            return cls(load_templates([source, *more], home_assistant))
        except ModuleNotFoundError as error:
            raise DataError(
                f"templates need {error.name}; run `pip install '.[commands]'` in the whisperlite "
                "checkout"
            ) from None
