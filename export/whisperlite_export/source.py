"""The files of a checkpoint, in a local folder or on the Hugging Face Hub, or its one file."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from whisperlite.catalog.names import CHECKPOINT_CONFIGS, as_repository
from whisperlite.errors import first_line

from .errors import ExportError


class Source:
    def __init__(self, name: str | os.PathLike[str], revision: str | None = None) -> None:
        self.name = os.fspath(name)
        self.revision = revision
        path = Path(os.path.expanduser(name))
        self.path = path if os.path.exists(path) else None
        if path.is_file() and path.suffix.lower() != ".pt":
            raise ExportError(f"{name} is a file; give the checkpoint's folder, or a .pt file")
        if self.path is None:
            self.name = as_repository(self.name)
            config = next(filter(None, map(self.file, CHECKPOINT_CONFIGS)), None)
            if config is None:
                raise self._unreachable("it has no config.json")
            self.revision = config.parent.name  # later files come from the same commit

    @property
    def label(self) -> str:
        """For a manifest, which travels: a folder's name without its path."""
        return self.path.resolve().name if self.path else self.name

    @property
    def location(self) -> str:
        """A name that finds the checkpoint again from any working directory."""
        return str(self.path.resolve()) if self.path else self.name

    @property
    def has_tokenizer(self) -> bool:
        return any(map(self.file, ("tokenizer.json", "vocab.json")))

    def file(self, name: str) -> Path | None:
        if self.path:
            return path if (path := self.path / name).is_file() else None
        try:
            return Path(hf_hub_download(self.name, name, revision=self.revision))
        except LocalEntryNotFoundError as error:  # the Hub did not answer, so it may well exist
            if try_to_load_from_cache(self.name, name, revision=self.revision) is not None:
                return None  # an earlier answer was that there is no such file
            raise ExportError(
                f"{self.name} is not a folder, and the Hub did not deliver its {name} "
                f"({first_line(error.__cause__ or error)}); check the name and connection"
            ) from None
        except EntryNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise self._unreachable(first_line(error)) from None

    def json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        path = self.file(name)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise ExportError(
                f"{name} of {self.name} is not a JSON object ({first_line(error)}); repair it"
            ) from None

    def _unreachable(self, reason: str) -> ExportError:
        return ExportError(
            f"{self.name} is neither a folder nor a checkpoint that the Hub serves ({reason}); "
            "check the name, your connection and your access"
        )
