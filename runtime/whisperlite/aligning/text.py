"""A given text as words to time, and the timed words as segments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from ..errors import OptionError
from ..results import Segment, Word
from ..text.languages import UNSPACED
from ..text.sentences import ends_sentence
from ..text.tokenizer import Tokenizer

_LONG_LINE = 100  # characters, beyond which a line is a paragraph and has a segment a sentence
_LONGEST_SENTENCE = 40  # words, for text without punctuation


@dataclass(frozen=True)
class GivenWord:
    """`text` is as it was given, after a space if it had whitespace before it."""

    text: str
    tokens: tuple[int, ...]
    line: int

    @property
    def key(self) -> str:
        return key_of(self.text)


def key_of(word: str) -> str:
    """Return what two spellings of a word share: its letters and digits, in one case."""
    return "".join(filter(str.isalnum, word.casefold()))


def given_words(text: str, tokenizer: Tokenizer) -> list[GivenWord]:
    """Return the words between whitespace. Scripts without spaces are divided further."""
    if not isinstance(text, str) or re.search("[\ud800-\udfff]", text):
        raise OptionError("the text to align is not a string of Unicode text; read its file first")
    words = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines()):
        for chunk in line.split():
            if not re.search(f"[{UNSPACED}]", chunk):
                # Whisper seldom writes in capitals, and has few tokens for them.
                tokens = tokenizer.encode(chunk.lower() if line.isupper() else chunk)
                words.append(GivenWord(f" {chunk}", tuple(tokens), number))
                continue
            tokens = tokenizer.encode(chunk)
            for first, end in pairwise([*tokenizer.word_starts(tokens, "zh"), len(tokens)]):
                part = tuple(tokens[first:end])
                words.append(GivenWord(tokenizer.decode(part), part, number))
    if not any(word.key for word in words):
        raise OptionError("the text to align has no words; give what is said in the recording")
    return words


def as_segments(
    given: Sequence[GivenWord], words: Sequence[Word], languages: Sequence[str | None]
) -> Iterator[Segment]:
    """Yield a segment for each line, or for each sentence of a long line."""
    for _, line in groupby(range(len(given)), key=lambda index: given[index].line):
        for part in _sentences(given, list(line)):
            own = tuple(words[index] for index in part)
            spoken = [word for word in own if word.end > word.start] or own
            yield Segment(
                spoken[0].start,
                spoken[-1].end,
                "".join(word.text for word in own).strip(),
                tuple(token for index in part for token in given[index].tokens),
                own,
                language=next(filter(None, (languages[index] for index in part)), None),
            )


def _sentences(given: Sequence[GivenWord], line: list[int]) -> Iterator[list[int]]:
    is_long, sentence = sum(len(given[index].text) for index in line) > _LONG_LINE, []
    for index in line:
        sentence.append(index)
        if is_long and (ends_sentence(given[index].text) or len(sentence) == _LONGEST_SENTENCE):
            yield sentence
            sentence = []
    if sentence:
        yield sentence
