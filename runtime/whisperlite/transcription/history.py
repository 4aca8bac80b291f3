"""What a recording or a stream carries from one window to the next."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from ..audio.activity import Voice
from ..options import Options
from .listener import Outcome
from .request import Recognition, Recognizer

_UNRELIABLE = 0.5  # text sampled above this temperature does not prompt the next window
_MOST_PLACES = 8  # in one warning
_CONVINCED = 0.5  # faster-whisper's threshold for keeping a detected language


class History:
    """`language` is set once it is given or decided; until then `likeliest` is the best guess."""

    def __init__(self, recognizer: Recognizer, options: Options) -> None:
        self.language = self.likeliest = options.language
        self.language_probs: dict[str, float] = {}
        self.warnings: list[str] = []
        self._most = recognizer.max_context
        self._conditions = options.condition_on_previous_text and recognizer.conditions
        for note in recognizer.check(options):
            self.warn(note)
        terms = recognizer.tokenizer.encode(
            ", ".join(filter(None, map(str.strip, options.hotwords)))
        )
        self._hotwords = terms[: self._most // 2]  # the other half is for earlier text
        if len(terms) > len(self._hotwords):
            self.warn(
                f"the hotwords have {len(terms)} tokens; the first {self._most // 2} are used"
            )
        self._said = recognizer.tokenizer.encode(options.prompt or "")
        if (count := len(self._said)) > (room := self._most - len(self._hotwords)):
            self.warn(f"the prompt has {count} tokens and was trimmed to its last {room}")

    def context(self, most: int) -> list[int]:
        """The hotwords, and as much of the latest text as `most` tokens have room for."""
        room = most - len(self._hotwords)
        return [*self._hotwords, *self._said[-room:]] if room > 0 else self._hotwords[:most]

    def warn(self, note: str) -> None:
        self.warnings.append(note)
        logging.getLogger("whisperlite").warning(note)

    def warn_of_missed(self, name: str, missed: Sequence[tuple[float, float]]) -> None:
        if missed:
            places = [f"{start:.1f} to {end:.1f} s" for start, end in missed[:_MOST_PLACES]]
            more = f" and {len(missed) - _MOST_PLACES} more places" * (len(missed) > _MOST_PLACES)
            self.warn(
                f"{name} may have speech that gave no text, at {', '.join(places)}{more}; listen "
                "there, or try a larger model"
            )

    def follow(self, outcome: Outcome) -> None:
        if not (outcome.spans and (heard := outcome.heard)):
            return
        self.note_language(heard, decisive=outcome.voice is Voice.SURE)
        tokens = heard.hypotheses[0].tokens
        reliable = not heard.scores or heard.scores.temperature <= _UNRELIABLE
        self.extend([t for span in outcome.spans for t in tokens[span.first : span.last]], reliable)

    def note_language(self, heard: Recognition, decisive: bool) -> None:
        """A word or a sound is too little to decide a whole recording's language."""
        if self.language is None:
            self.likeliest, self.language_probs = heard.language, heard.language_probs
            if decisive and heard.language_probs.get(heard.language, 1) >= _CONVINCED:
                self.language = heard.language

    def extend(self, said: Sequence[int], reliable: bool = True) -> None:
        if not (self._conditions and reliable):
            self._said = []
        elif self.language:  # text in a wrong language would lead the next window into it
            self._said = [*self._said, *said][-self._most :]
