"""The files of a checkpoint: in a local folder, in one local file, or on the Hugging Face Hub."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from whisperlite.errors import first_line
from whisperlite.hub import files as hub
from whisperlite.hub.names import CHECKPOINT_CONFIGS, as_repository

from ..errors import DamagedFileError, ExportError

T = TypeVar("T")


class Source:
    """A Hub name may end in @REVISION."""

    def __init__(self, name: str | os.PathLike[str], revision: str | None = None) -> None:
        self.name = os.fspath(name)
        self.revision = revision
        path = Path(os.path.expanduser(name))
        self.path = path if os.path.exists(path) else None
        if path.is_file() and path.suffix.lower() != ".pt":
            raise ExportError(f"{name} is a file; give the checkpoint's folder, or a .pt file")
        if self.path is None:
            repository, _, pinned = self.name.partition("@")
            self.name, self.revision = as_repository(repository), revision or pinned or None
            config = next(filter(None, map(self.file, CHECKPOINT_CONFIGS)), None)
            if config is None:
                raise self.not_whisper({})
            self.revision = config.parent.name  # later files come from the same commit

    @property
    def label(self) -> str:
        """The name to store in a manifest, which is shared: a folder's name without its path."""
        return self.path.resolve().name if self.path else self.name

    @property
    def location(self) -> str:
        """A name that finds the checkpoint again from any working directory."""
        return str(self.path.resolve()) if self.path else self.name

    @property
    def has_tokenizer(self) -> bool:
        return any(map(self.file, ("tokenizer.json", "vocab.json")))

    def is_downloaded(self, name: str) -> bool:
        return not self.path and hub.is_cached(self.name, name, self.revision)

    def file(self, name: str, again: bool = False) -> Path | None:
        """The file's local path, or None if there is no such file. `again` downloads it anew."""
        if self.path:
            return path if (path := self.path / name).is_file() else None
        try:
            return hub.fetch(self.name, name, self.revision, again=again)
        except hub.HubError as error:
            raise ExportError(str(error)) from None

    def read(self, name: str, parse: Callable[[Path], T]) -> T | None:
        """The parsed file, or None if there is no such file. A damaged download is repeated."""
        path = self.file(name)
        try:
            return parse(path) if path else None
        except DamagedFileError:
            if self.path:
                raise
        logging.getLogger("whisperlite").info("fetching the damaged %s again", name)
        path = self.file(name, again=True)
        return parse(path) if path else None

    def json(self, name: str) -> dict[str, Any]:
        """The file's JSON object, which is empty if there is no such file."""

        def parse(path: Path) -> dict[str, Any]:
            try:
                return dict(json.loads(path.read_bytes()))
            except (ValueError, TypeError) as error:
                raise DamagedFileError(
                    f"{name} of {self.name} is not a JSON object ({first_line(error)}); repair it"
                ) from None

        return self.read(name, parse) or {}

    def not_whisper(self, config: dict[str, Any]) -> ExportError:
        """The error for a source with this config.json, which is not Whisper's."""
        kind, weights = config.get("model_type"), "model.bin"
        if not kind and (self.file(weights) if self.path else hub.is_served(self.name, weights)):
            return ExportError(
                f"{self.name} is a CTranslate2 model, as faster-whisper uses; give the Hugging "
                "Face checkpoint that it was converted from, or a size such as `small`"
            )
        found = f"its model_type is {kind!r}" if kind else "no config.json names a model_type"
        return ExportError(
            f"{self.name} is not a Hugging Face Whisper checkpoint: {found}; check the name, or "
            "give one such as openai/whisper-base"
        )
