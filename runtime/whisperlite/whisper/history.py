"""What a window takes from the ones before it: the language and, if asked for, their text."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property

from .. import thresholds as th
from ..pipeline.backend import Context, Detection
from .request import Attempt
from .spans import Span


@dataclass(frozen=True)
class Prompts:
    """`pinned` tokens lead every window. `given` is the user's prompt.

    If `most_text` is above 0, up to that many tokens of earlier text follow the prompt, and push
    it out. Otherwise every window has the prompt alone.
    """

    pinned: Sequence[int] = ()
    given: Sequence[int] = ()
    most_text: int = 0


class History:
    """One window's view of the recording so far. It asks for `before` only when that matters.

    `detection` is the first language that this window decided, or else its last guess.
    """

    def __init__(self, prompts: Prompts, language: str | None, before: Callable[[], Context]):
        self._prompts, self._before = prompts, before
        self._decided = language
        self.detection: Detection | None = None
        self._is_detected = False

    @property
    def language(self) -> str | None:
        """The one being spoken, once it is given or decided."""
        return self._decided or self._before().language

    @cached_property
    def _text(self) -> tuple[int, ...] | None:
        return self._before().text if self._prompts.most_text else None

    def context(self) -> Context:
        return Context(self.language, self._text)

    def prompt(self, most: int, language: str | None, follows: bool = True) -> list[int]:
        """Return at most `most` tokens. Earlier text is among them if the window `follows` it.

        Text in another language never is, as the model would translate into that.
        """
        pinned, said = self._prompts.pinned, self._prompts.given
        if self._text is not None:
            said = self._text if follows and language == self.language else ()
        room = most - len(pinned)
        return [*pinned, *said[-room:]] if room > 0 else [*pinned[: max(0, most)]]

    def choose_language(
        self, probs: dict[str, float], voiced_seconds: float, expected: Container[str | None] = ()
    ) -> str:
        """Return a window's language. It takes a clear sentence to leave the one being spoken.

        `expected` are languages that were clear here when this was part of a longer window.
        """
        likeliest, probability = next(iter(probs.items()))
        is_likely = probability >= th.SWITCH or likeliest in expected
        is_clear = is_likely and voiced_seconds >= th.SWITCH_VOICE
        return likeliest if is_clear else self.language or likeliest

    def note_language(self, attempt: Attempt, voiced_seconds: float | None) -> None:
        """Follow a text's language. A word or a sound is too little to decide it; None is not."""
        is_likely = attempt.language_probs.get(attempt.language, 1) >= th.CONVINCED
        is_sure = voiced_seconds is None or (is_likely and voiced_seconds >= th.SURE)
        if not self._is_detected:
            self.detection = Detection(attempt.language, attempt.language_probs)
            self._is_detected = is_sure
        if is_sure:
            if self._prompts.most_text and self.language not in (None, attempt.language):
                self._text = ()
            self._decided = attempt.language

    def follow(self, spans: Sequence[Span]) -> None:
        """Take a window's text as the context of the next."""
        for span in spans if self._prompts.most_text else ():
            scores = span.attempt.scores
            if self.language in (None, span.attempt.language):
                self.extend(span.tokens, not scores or scores.temperature <= th.UNRELIABLE)

    def extend(self, said: Sequence[int], reliable: bool = True) -> None:
        if not (most := self._prompts.most_text):
            return
        if not reliable:
            self._text = ()
        elif self.language:  # text in a wrong language would lead the next window into it
            earlier = self._prompts.given if self._text is None else self._text
            self._text = (*earlier, *said)[-most:]
