"""The language, task and prompting that a checkpoint's config files ask for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from whisperlite.bundle import SpecialTokens
from whisperlite.errors import OptionError
from whisperlite.text.languages import language_code

from ..errors import ExportError

# "Transcribe", and "English, transcribe, no timestamps". In large-v3's vocabulary, these ids would
# even mean translation.
_STOCK_GENERATION, _STOCK_CONFIG = [50359], [50259, 50359, 50363]
_TURBO_SHAPE = {"d_model": 1280, "encoder_layers": 32, "decoder_layers": 4}


@dataclass(frozen=True)
class GenerationDefaults:
    """`untrained` names what it cannot do, of "timestamps", "context" and "translate"."""

    language: str | None
    task: Literal["transcribe", "translate"]
    untrained: list[str]


def read_defaults(
    name: str, config: dict[str, Any], generation: dict[str, Any], ids: SpecialTokens
) -> GenerationDefaults:
    forced = _forced_tokens(config, generation)
    named = f"{name} {config.get('_name_or_path', '')}".lower()
    task: Any = generation.get("task") or ("translate" if ids.translate in forced else "transcribe")
    if task not in ("transcribe", "translate"):
        raise ExportError(f"the task of {name} is {task!r}; make it transcribe or translate")
    untrained = []
    # The stock English-only checkpoints force this token too, yet know timestamps.
    if ids.languages and ids.no_timestamps in forced:
        untrained.append("timestamps")
    # Distil-Whisper's authors advise against earlier text.
    if untrained or generation.get("condition_on_prev_tokens") is False or "distil" in named:
        untrained.append("context")
    if "turbo" in named or _TURBO_SHAPE.items() <= config.items():
        untrained.append("translate")
    if not ids.languages:
        return GenerationDefaults(None, "transcribe", untrained)
    return GenerationDefaults(_language(name, generation, forced, ids), task, untrained)


def _forced_tokens(config: dict[str, Any], generation: dict[str, Any]) -> list[int]:
    """The forced prompt tokens of both configs, except those inherited from OpenAI's files."""
    lists = (
        [token for _, token in source.get("forced_decoder_ids") or () if token is not None]
        for source in (generation, config)
    )
    newer, older = lists
    return (newer if newer != _STOCK_GENERATION else []) + (older if older != _STOCK_CONFIG else [])


def _language(
    name: str, generation: dict[str, Any], forced: list[int], ids: SpecialTokens
) -> str | None:
    if isinstance(stated := generation.get("language"), str):
        try:
            return language_code(stated.strip("<|>"))
        except OptionError:
            raise ExportError(
                f"the language of {name} is {stated!r}, which Whisper has no token for; correct it "
                "in generation_config.json"
            ) from None
    codes = {token: code for code, token in ids.languages.items()}
    return next((codes[token] for token in forced if token in codes), None)
