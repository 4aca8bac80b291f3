"""The audio-input model's `language` input: a code such as "de", or a locale such as "zh-TW"."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from whisperlite.bundle import Manifest
from whisperlite.bundle.manifest import LANGUAGE_BYTES
from whisperlite.text.languages import ALIASES, SCRIPT_PROMPTS, script_prompt

from ..graph.ir import Graph
from ..graph.values import Value
from ..whisper.choice import FREE

SCRIPTS = ("", *dict.fromkeys(SCRIPT_PROMPTS.values()))  # the prompts that a locale can ask for

_LETTERS = 5  # of a subtag are compared: one more than the longest that means something
_BASE = 27  # a subtag is a number whose digits are its letters, from 1 for "a"


class Locale(NamedTuple):
    """`language` is a token, or FREE to detect it. `script` is a place in SCRIPTS."""

    language: Value
    script: Value


def default_locale(g: Graph, manifest: Manifest) -> Locale:
    """The one that the model was exported with."""
    ids = manifest.tokens
    # An English-only prompt names no language, so any token will do for it.
    token = ids.languages.get(manifest.language or "", FREE) if ids.languages else ids.sot
    return Locale(Value.of(g, token), Value.of(g, SCRIPTS.index(script_prompt(manifest.language))))


def read_locale(tensor: Value, manifest: Manifest) -> Locale:
    """What `language_code` makes of the text in the tensor's bytes, or else the default."""
    tokens = manifest.tokens.languages or {"en": manifest.tokens.sot}
    aliases = {alias: tokens[code] for alias, code in ALIASES.items() if code in tokens}
    scripts = {subtag: SCRIPTS.index(prompt) for subtag, prompt in SCRIPT_PROMPTS.items()}
    subtags, default = _subtags(_characters(tensor)), default_locale(tensor.g, manifest)

    language = _look_up(subtags[0], tokens | aliases)
    named = _look_up(subtags, scripts)
    script = named.padded(0, 1)[(named > 0).first()]
    script = language.equals(tokens.get("zh", FREE)).where(script, 0)
    is_known = language > 0
    return Locale(
        is_known.where(language, default.language), is_known.where(script, default.script)
    )


def _characters(tensor: Value) -> Value:
    """The bytes of the integers, lowest first and without the zeros."""
    places = np.arange(4 * LANGUAGE_BYTES)
    shifted = tensor.reshape(LANGUAGE_BYTES).at_least(0)[places // 4] / 256 ** (places % 4)
    characters = shifted - shifted / 256 * 256
    return characters.selected(characters > 0, 0)


def _subtags(characters: Value) -> Value:
    """For each place, the number of the run of letters that starts there, or 0."""
    places = np.arange(len(characters))
    letters = (characters < ord("a")).where(characters - ord("A"), characters - ord("a")) + 1
    letters = ((letters > 0) & (letters < _BASE)).where(letters, 0).padded(1, _LETTERS)
    goes_on, numbers = letters[places].equals(0), Value.of(characters.g, 0)
    for index in range(_LETTERS):
        letter = letters[places + 1 + index]
        goes_on &= letter > 0
        numbers += goes_on.where(letter, 0) * _BASE**index
    return numbers


def _look_up(subtags: Value, table: dict[str, int]) -> Value:
    """Each subtag's entry, or 0."""
    short = {key: entry for key, entry in table.items() if len(key) < _LETTERS}
    keys = [sum((ord(c) - ord("a") + 1) * _BASE**i for i, c in enumerate(key)) for key in short]
    found = subtags.reshape(-1, 1).equals(np.array([keys])).where(np.array([[*short.values()]]), 0)
    return Value(found.g, found.g.max(found.tensor, 1)).reshape(-1)
