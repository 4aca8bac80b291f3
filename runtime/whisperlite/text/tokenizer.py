"""Text to tokens and back."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from .languages import WITHOUT_SPACES

_OPENING = "\"'“¿¡([{-「『（《"
_CLOSING = "\"'.。,，、!！?？:：;；”)]}」』）》"


class Tokenizer:
    """Decodes from the table of token bytes. The BPE merges are parsed only if text is encoded."""

    def __init__(self, pieces: Sequence[bytes], merges: Path | None = None) -> None:
        self._pieces = pieces
        # Read now, as a new export may replace the folder. A one-file model encodes no text.
        self._merges = merges.read_bytes() if merges else b""

    @cached_property
    def _bpe(self) -> Any:
        import tokenizers

        return tokenizers.Tokenizer.from_buffer(self._merges)

    def encode(self, text: str, after_space: bool = True) -> list[int]:
        """Whisper's form of `text`: single-spaced, after one space. Never a special token."""
        spaced = " " * after_space + " ".join(text.split())
        return list(self._bpe.encode(spaced).ids) if text.strip() else []

    def encode_word(self, word: str) -> list[int]:
        """The tokens of `word` as it is, so with a space before it only if it has one."""
        return list(self._bpe.encode(word).ids)

    def decode(self, tokens: Iterable[int]) -> str:
        """Special tokens, and bytes that complete no character, are left out."""
        return b"".join(map(self.piece, tokens)).decode("utf-8", "ignore")

    def piece(self, token: int) -> bytes:
        """Empty for a special token."""
        return self._pieces[token] if token < len(self._pieces) else b""

    def word_starts(self, tokens: Sequence[int], language: str) -> list[int]:
        """The index of each word's first token. No word starts inside a character."""
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        starts: list[int] = []
        begin, text, word = 0, "", ""
        for index, token in enumerate(tokens):
            text += decoder.decode(self.piece(token))
            if not text or decoder.getstate()[0]:
                continue
            if not starts or _starts_word(word, text, language not in WITHOUT_SPACES):
                starts.append(begin)
                word = ""
            begin, text, word = index + 1, "", word + text
        return starts or [0] * bool(tokens)  # the text may end inside its only character


def _starts_word(word: str, text: str, spaced: bool) -> bool:
    """Punctuation stays with the word that it opens or closes."""
    if not word.strip(" " + _OPENING):
        return False
    if text.startswith(" "):
        return True
    continues_latin = word[-1].isascii() and text[0].isascii()
    return not (spaced or continues_latin or text[0] in _CLOSING)
