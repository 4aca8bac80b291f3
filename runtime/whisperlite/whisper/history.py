"""What a recording or a stream carries from one window to the next."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from .. import thresholds as th
from ..options import Options
from ..text.languages import script_prompt
from ..text.times import format_span
from .request import Recognition, Recognizer
from .writing import Piece

_MOST_PLACES = 8  # in one warning


class History:
    """The language, the earlier text and the warnings.

    `language` is the one being spoken, once it is given or decided. `first_language` is the first
    that was decided, or until then the best guess, and `language_probs` go with it.
    """

    def __init__(self, recognizer: Recognizer, options: Options, most_said: int | None) -> None:
        self.language = self.first_language = options.language and str(options.language)
        self.language_probs: dict[str, float] = {}
        self.warnings: list[str] = []
        most, self._most_said = recognizer.max_context, most_said or th.CONTEXT_TOKENS
        self._conditions = options.condition_on_previous_text and recognizer.conditions
        for note in recognizer.check(options):
            self.warn(note)
        encode = recognizer.tokenizer.encode
        terms = encode(", ".join(filter(None, map(str.strip, options.hotwords))))
        if len(terms) > most // 2:  # the other half is for earlier text
            self.warn(f"the hotwords have {len(terms)} tokens; the first {most // 2} are used")
        script = script_prompt(options.language) if options.task == "transcribe" else ""
        if script and not (most and recognizer.conditions):
            script = ""
            self.warn("this model takes no prompt, so it chooses the Chinese characters itself")
        self._pinned = terms[: most // 2] + encode(script)
        self._said = self._prompt = encode(options.prompt or "")
        if (count := len(self._said)) > (room := most - len(self._pinned)):
            self.warn(f"the prompt has {count} tokens and was trimmed to its last {room}")

    def context(self, most: int, follows: bool = True) -> list[int]:
        """Return the hotwords and the latest text, in at most `most` tokens.

        Unless the window `follows` that text, the only text is a prompt that nothing has followed.
        """
        room, said = most - len(self._pinned), self._said if follows else self._prompt
        return [*self._pinned, *said[-room:]] if room > 0 else self._pinned[: max(0, most)]

    def warn(self, note: str) -> None:
        self.warnings.append(note)
        logging.getLogger("whisperlite").warning(note)

    def warn_of_missed(self, name: str, missed: Sequence[tuple[float, float]]) -> None:
        if missed:
            places = [format_span(start, end) for start, end in missed[:_MOST_PLACES]]
            more = f" and {len(missed) - _MOST_PLACES} more places" * (len(missed) > _MOST_PLACES)
            self.warn(
                f"{name} may have speech that gave no text, at {', '.join(places)}{more}; listen "
                "there, or try a larger model"
            )

    def choose_language(self, probs: dict[str, float], voiced_seconds: float) -> str:
        """Return a window's language. It takes a clear sentence to leave the one being spoken."""
        likeliest, probability = next(iter(probs.items()))
        is_clear = probability >= th.SWITCH and voiced_seconds >= th.SWITCH_VOICE
        return likeliest if is_clear or self.language is None else self.language

    def note_language(self, heard: Recognition, voiced_seconds: float | None) -> None:
        """Follow a window's language. A word or a sound is too little to decide it; None is not."""
        if self.language is None:
            self.first_language, self.language_probs = heard.language, heard.language_probs
            is_sure = heard.language_probs.get(heard.language, 1) >= th.CONVINCED
            if voiced_seconds is None or (is_sure and voiced_seconds >= th.SURE):
                self.language = heard.language
        elif heard.language != self.language:
            self.language, self._said = heard.language, []

    def follow(self, pieces: Sequence[Piece]) -> None:
        """Take a window's text as the context of the next."""
        for piece in pieces:
            scores = piece.heard.scores
            if piece.heard.language == (self.language or piece.heard.language):
                self.extend(piece.tokens, not scores or scores.temperature <= th.UNRELIABLE)

    def extend(self, said: Sequence[int], reliable: bool = True) -> None:
        if not (self._conditions and reliable):
            self._said = self._prompt = []
        elif self.language:  # text in a wrong language would lead the next window into it
            self._said, self._prompt = [*self._said, *said][-self._most_said :], []
