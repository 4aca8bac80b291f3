"""A checkpoint's tokenizer and special token ids, in the forms that a bundle stores."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from whisperlite import bundle
from whisperlite.audio.features import N_FFT
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle.vocabulary import pack_vocabulary
from whisperlite.text.languages import NAMES

from ..errors import ExportError
from .source import Source

_MULTILINGUAL_EOT = 50257
_TIMESTAMPS = 1501
_PLACEHOLDER = re.compile(r"[<\[|]+(pad|unk)[>\]|]+", re.IGNORECASE)


class Vocabulary:
    """`settings` is the checkpoint's config overlaid with its generation config, if it has one."""

    def __init__(self, source: Source, settings: dict[str, Any]) -> None:
        if whole := source.json("tokenizer.json"):
            vocab, merges = whole["model"]["vocab"], whole["model"]["merges"]
            added = {token["content"]: token["id"] for token in whole["added_tokens"]}
        elif (vocab := source.json("vocab.json")) and (file := source.file("merges.txt")):
            lines = file.read_text(encoding="utf-8-sig").splitlines()
            merges = [line for line in lines if line and not line.startswith("#version")]
            added = source.json("added_tokens.json")
        else:
            raise ExportError(
                f"{source.name} has no tokenizer files; copy them from the model that it was tuned "
                "from, or name that model with `whisperlite export --tokenizer`"
            )
        try:
            self.ids = _special_tokens(vocab | added, settings)
        except KeyError as error:
            raise ExportError(
                f"the tokenizer of {source.name} lacks Whisper's {error}; name one with --tokenizer"
            ) from None
        stock = self.ids.timestamp_begin + _TIMESTAMPS
        extra = [text for text, index in (vocab | added).items() if index >= stock]
        if words := [text for text in extra if not _PLACEHOLDER.fullmatch(text)]:
            raise ExportError(
                f"{source.name} adds {len(words)} tokens to Whisper's vocabulary, such as "
                f"{words[0]!r}, which a bundle would take for timestamps; fine-tune without them"
            )
        self.ids.suppress.extend(range(stock, settings["vocab_size"]))  # rows that spell nothing
        self._vocab = {token: index for token, index in vocab.items() if index < self.ids.eot}
        self._merges = [tuple(m.split(" ") if isinstance(m, str) else m) for m in merges]
        self._n_mels = settings["num_mel_bins"]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        # Special tokens are left out, so that a prompt that spells one stays plain text.
        tokenizer = Tokenizer(models.BPE(self._vocab, self._merges))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode([t for t in tokens if t < self.ids.eot])).strip()

    @cached_property
    def pieces(self) -> list[bytes]:
        """The bytes of each text token."""
        byte_of, pieces = _byte_alphabet(), [b""] * self.ids.eot
        for token, index in self._vocab.items():
            pieces[index] = bytes(byte_of[character] for character in token)
        return pieces

    def packed(self) -> bytes:
        return pack_vocabulary(mel_filters(self._n_mels), self.pieces)

    def write(self, folder: Path, manifest: bundle.Manifest) -> None:
        (folder / bundle.TOKENIZER).write_text(self._tokenizer.to_str(), encoding="utf-8")
        (folder / manifest.vocabulary_file).write_bytes(self.packed())


def _special_tokens(ids: dict[str, int], settings: dict[str, Any]) -> bundle.SpecialTokens:
    eot, no_timestamps = ids["<|endoftext|>"], ids["<|notimestamps|>"]
    multilingual = settings.get("is_multilingual", eot >= _MULTILINGUAL_EOT)
    languages = {code: ids[f"<|{code}|>"] for code in NAMES if f"<|{code}|>" in ids}
    if "<|iw|>" in ids:  # the first tokenizers' code for Hebrew
        languages["he"] = ids["<|iw|>"]
    first_time = settings.get("max_initial_timestamp_index")
    return bundle.SpecialTokens(
        eot=eot,
        sot=ids["<|startoftranscript|>"],
        translate=ids["<|translate|>"],
        transcribe=ids["<|transcribe|>"],
        sot_lm=ids["<|startoflm|>"],
        sot_prev=ids["<|startofprev|>"],
        no_speech=no_timestamps - 1,  # <|nocaptions|> or <|nospeech|>
        no_timestamps=no_timestamps,
        timestamp_begin=no_timestamps + 1,
        languages=languages if multilingual else {},
        suppress=list(settings.get("suppress_tokens") or []),
        begin_suppress=list(settings.get("begin_suppress_tokens") or []),
        # Early generation configs give 1 here, meaning one second.
        max_initial_timestamp_index=50 if first_time in (None, 1) else first_time,
    )


def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE spells printable bytes as themselves, and the rest from U+0100 on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = sorted(set(range(256)) - set(printable))
    return {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}


def mel_filters(n_mels: int) -> NDArray[np.float32]:
    """[n_mels, 201] triangles of equal area on Slaney's scale: linear to 1 kHz, then log."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / step, n_mels + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))[:, None]
    hertz = np.fft.rfftfreq(N_FFT, 1 / SAMPLE_RATE)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
