"""Subtitles from live captions, each cue written as soon as its words are stable."""

from __future__ import annotations

from wcwidth import wcswidth

from ..results import Caption, Segment, Word
from ..subtitles.cues import Cutter
from ..subtitles.markup import srt_block, vtt_block
from ..text.sentences import ends_sentence

_WIDTH, _LINES = 42, 2  # the usual limits for broadcast subtitles
_LONGEST = 7.0  # seconds, likewise
_SHORTEST_SENTENCE = 3  # words, as a shorter cue would only flash by


class LiveCues:
    """Turns captions into SubRip or WebVTT. A cue ends with its sentence, or when it is full."""

    def __init__(self, format: str) -> None:
        self._is_vtt = format == "vtt"
        self.header = "WEBVTT\n\n" if self._is_vtt else ""
        self._words: list[Word] = []
        self._count = 0

    def add(self, caption: Caption) -> str:
        """Return the cues that this caption completes."""
        text = ""
        for word in caption.words:
            if self._words and not self._has_room(word):
                text += self._take(caption.language)
            self._words.append(word)
            if ends_sentence(word.text) and len(self._words) >= _SHORTEST_SENTENCE:
                text += self._take(caption.language)
        return text + (self._take(caption.language) if caption.final and self._words else "")

    def _has_room(self, word: Word) -> bool:
        columns = wcswidth("".join(each.text for each in (*self._words, word)))
        # Words do not fill their lines exactly.
        return columns <= 0.9 * _WIDTH * _LINES and word.end - self._words[0].start <= _LONGEST

    def _take(self, language: str | None) -> str:
        words, self._words = tuple(self._words), []
        text = "".join(word.text for word in words).strip()
        segment = Segment(words[0].start, words[-1].end, text, (), words, language=language)
        cutter, blocks = Cutter(_WIDTH, _LINES), []
        for cue in (*cutter.add(segment), *cutter.finish()):
            self._count += 1
            blocks.append(vtt_block(cue) if self._is_vtt else srt_block(self._count, cue))
        return "".join(blocks)
