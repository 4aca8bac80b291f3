"""A given text as words, some of which may be no speech: names, headings and descriptions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from ..documents.cue_files import Passage
from ..documents.script import Script
from ..subtitles.units import one_line
from ..text.languages import UNSPACED
from ..text.sentences import ends_sentence
from ..text.tokenizer import Tokenizer

LONG_LINE = 100  # characters, beyond which a line is a paragraph

_NAME = r"(?P<name>\w[\w.'’#&-]{0,23}(?:,? [\w.'’#&-]{1,24}){0,3})"
# "Roger:", "**Dr. Hale:**", "- ANN (aside):", or a line that is "Roger 0:12".
_LABEL = re.compile(
    rf"^[-–>* ]*{_NAME}\**(?:(?: ?[(\[][^()\[\]]*[)\]])? ?(?::\**(?:\s|$)|：)| \d+(?::\d\d)+$)\s*",
    re.MULTILINE,
)
_BRACKETS = re.compile(r"(?<![A-Za-z])[(\[（【][^()\[\]（）【】]*[)\]）】][^\w\s(\[（【]*")
_PUNCTUATION = re.compile(r"[.!?؟।]\W{0,3}\s|[。！？]")  # that ends one sentence of several
_UNSPACED = re.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class GivenWord:
    """`text` is as it was given, after a space if it had whitespace before it.

    `passage` is an index. `aside` is where in the passage the name, the heading or the brackets
    around the word begin: those are speech only if they are heard. A word `runs_on` in a long
    passage with no punctuation, where a sentence may open anywhere.
    """

    text: str
    passage: int
    opens_sentence: bool
    aside: int | None = None
    runs_on: bool = False

    @property
    def is_aside(self) -> bool:
        return self.aside is not None

    @property
    def key(self) -> str:
        return key_of(self.text)


def key_of(word: str) -> str:
    """Return what two spellings of a word share: its letters and digits, in one case."""
    return "".join(filter(str.isalnum, word.casefold()))


def given_words(passages: Sequence[Passage], tokenizer: Tokenizer) -> list[GivenWord]:
    """Return the words between whitespace. Scripts without spaces are divided further."""
    words = []
    for index, passage in enumerate(passages):
        opens = True
        runs_on = len(passage.text) > LONG_LINE and not _PUNCTUATION.search(passage.text)
        for text, aside in _parts(passage):
            for word in _split(text, tokenizer):
                words.append(GivenWord(word, index, opens, aside, runs_on))
                opens = ends_sentence(word) or (opens and (aside is not None or not key_of(word)))
    return words


def _parts(passage: Passage) -> Iterator[tuple[str, int | None]]:
    """Yield the passage's text in parts, each with its start if it is an aside."""
    text, done = passage.text, 0
    spans = [found.span() for kind in (_LABEL, _BRACKETS) for found in kind.finditer(text)]
    if passage.is_heading:
        label = _LABEL.match(text)
        spans = list(pairwise([0, *([label.end()] if label else []), len(text)]))
    for start, end in [*sorted(spans), (len(text), len(text))]:
        if start < done:
            continue
        end = start + len(text[start:end].rstrip())
        for first, last, aside in ((done, start, None), (start, end, start)):
            is_spaced = not first or text[first - 1].isspace() or text[first : first + 1].isspace()
            yield " " * is_spaced + one_line(text[first:last]), aside
        done = end


def _split(text: str, tokenizer: Tokenizer) -> Iterator[str]:
    for chunk in re.findall(r" ?\S+", text):
        if not _UNSPACED.search(chunk):
            yield chunk
            continue
        tokens = tokenizer.encode_word(chunk)
        for first, end in pairwise([*tokenizer.word_starts(tokens, "zh"), len(tokens)]):
            yield tokenizer.decode(tokens[first:end])


def spoken_asides(words: Sequence[GivenWord], matched: Collection[int]) -> list[GivenWord]:
    """Return the words, where an aside is ordinary speech if most of it was `matched`."""
    settled = []
    for _, places in groupby(range(len(words)), lambda n: (words[n].passage, words[n].aside)):
        run = list(places)
        is_spoken = 2 * sum(n in matched for n in run) > sum(bool(words[n].key) for n in run)
        settled += [replace(words[n], aside=None) if is_spoken else words[n] for n in run]
    return settled


def with_speakers(
    script: Script, words: Sequence[GivenWord], matched: Collection[int]
) -> list[Passage]:
    """Return the passages with the names that open them moved to `speaker`.

    What precedes a colon is a name if it is mostly not heard, while some of what follows it is. In
    plain text, a name holds until the next one.
    """
    read = {words[n].passage for n in matched if words[n].aside == 0}
    said = {words[n].passage for n in matched}
    labels: dict[str, dict[int, int]] = defaultdict(dict)  # where each ends, by name and passage
    for index, passage in enumerate(script.passages):
        if not passage.speaker and (found := _LABEL.match(passage.text)):
            labels[found["name"]][index] = found.end()
            if found.end() == len(passage.text) and index + 1 in said:
                said.add(index)
    names = {
        index: (name, end)
        for name, ends in labels.items()
        if _is_name(name, len(ends)) and 2 * len(read & {*ends}) < len(ends) and said & {*ends}
        for index, end in ends.items()
    }
    passages, speaker = [], None
    for index, passage in enumerate(script.passages):
        if index in names:
            name, end = names[index]
            name = re.sub(r"^Speaker (?=\d+$)", "", name)  # as our writers show a number
            passage = passage._replace(text=passage.text[end:], speaker=name, is_heading=False)
        speaker = passage.speaker or (None if script.has_cues or passage.is_heading else speaker)
        passages.append(passage._replace(speaker=speaker))
    return passages


def _is_name(label: str, count: int) -> bool:
    """A label that stands only once must be capitalized, which "he said" is not."""
    words = label.split()
    return count > 1 or not (words[0][0].islower() or words[-1][0].islower())
