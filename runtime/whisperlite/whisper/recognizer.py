"""What a split bundle can be asked about an encoded window: its language, text and attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..audio.features import ROW_SAMPLES
from ..decoding.filters import Filters
from ..decoding.scores import compression_ratio, logsumexp, make_hypothesis
from ..decoding.search import Search, beam_search, sample
from ..engine.encoder import max_samples
from ..engine.network import Network
from ..engine.pool import working_time
from ..engine.state import Branch, Floats, WindowState
from ..hotwords import respell
from ..options import Options
from ..results import Scores
from .drafter import Drafter
from .presence import SpeechCheck
from .request import Attempt, Request
from .spans import ending_of
from .word_times import Attention, focus


class Recognizer:
    """One worker's copy of the graphs."""

    def __init__(self, network: Network, drafter: Drafter, speech_check: SpeechCheck) -> None:
        self.network, self.drafter, self.speech_check = network, drafter, speech_check
        self.manifest, self.ids = network.manifest, network.manifest.tokens
        self.tokenizer = network.tokenizer
        self.max_samples = max_samples(network.manifest)
        self.max_context = network.manifest.dims.n_text_ctx // 2 - 1

    def language_probs(
        self, state: WindowState, allowed: Sequence[str], context: Sequence[int] = ()
    ) -> dict[str, float]:
        """Return each language's probability, most likely first."""
        if not self.ids.languages:
            return {"en": 1.0}
        return self._among_languages(state.keep([*context, self.ids.sot])[0], allowed)

    def languages_of_parts(
        self, state: WindowState, allowed: Sequence[str], parts: Sequence[range]
    ) -> list[dict[str, float]]:
        """Return the same for each range of audio rows, from one decoder call.

        It is empty if the bundle cannot hide audio from a single token.
        """
        if self.manifest.audio_bias != "per-token" or not self.ids.languages:
            return []
        logits = state.score([Branch([self.ids.sot], audio_rows=part) for part in parts])
        return [self._among_languages(row, allowed) for row in logits]

    def _among_languages(self, logits: Floats, allowed: Sequence[str]) -> dict[str, float]:
        default = self.manifest.language
        codes = list(dict.fromkeys(allowed or ([default] if default else self.ids.languages)))
        logits = logits[[self.ids.languages[code] for code in codes]]
        probs = np.exp(logits - logsumexp(logits))
        return {codes[i]: float(probs[i]) for i in np.argsort(-probs, kind="stable")}

    def decode(
        self,
        request: Request,
        state: WindowState,
        temperature: float,
        earlier: Sequence[int] | None = None,
        loops_from: int | None = None,
    ) -> Attempt:
        """Decode once. `earlier` holds the tokens of the attempt that this one retries.

        From `loops_from` tokens on, a text that repeats itself is stopped.
        """
        began = working_time()
        ids, options = self.ids, request.options
        context, search = self._prompt(request)[0], self._search(request, state, loops_from)

        if options.beam_size > 1 and not temperature:
            found = beam_search(search)[: options.n_best]
        else:
            rounds = self.drafter.rounds(request, search, earlier)
            # Added silence can put the origin before zero, and a seed cannot be negative.
            seed = (options.seed, abs(request.origin), round(temperature * 1000))
            found = [sample(search, temperature, seed, rounds)]
        texts = [self.tokenizer.decode(step.token for step in steps).strip() for steps in found]
        hypotheses = tuple(map(make_hypothesis, found, texts, [options] * len(found)))

        (at_start,) = state.keep([*context, ids.sot])  # the search has computed its state
        logprobs = hypotheses[0].token_logprobs
        scores = Scores(
            token_logprobs=logprobs,
            avg_logprob=sum(logprobs) / len(logprobs),
            no_speech_prob=math.exp(float(at_start[ids.no_speech]) - logsumexp(at_start)),
            compression_ratio=compression_ratio(texts[0]),
            temperature=temperature,
        )
        request.tally.decoder_seconds += working_time() - began
        own = hypotheses[0].tokens
        return Attempt(
            request.language or "en", hypotheses, len(state.audio.bias), scores, request.prefix,
            ending_of(request.prefix, own, ids.eot, options),
            not request.prefix and _is_silence(scores, options),
        )  # fmt: skip

    def with_hotwords(self, request: Request, state: WindowState, attempt: Attempt) -> Attempt:
        """Return the attempt with the request's hotwords wherever they were said."""
        if not (request.hotwords and attempt.scores) or attempt.ending == "looped":
            return attempt
        heard, *others = attempt.hypotheses
        language = attempt.language if request.options.task == "transcribe" else "en"
        search = self._search(request, state)
        best = respell(request.hotwords, search, heard, self.tokenizer, language)
        logprobs = best.token_logprobs
        average = sum(logprobs) / len(logprobs)
        scores = replace(attempt.scores, token_logprobs=logprobs, avg_logprob=average)
        return replace(
            attempt, hypotheses=(best, *others), scores=scores, heard_logprob=attempt.avg_logprob
        )

    def _search(
        self, request: Request, state: WindowState, loops_from: int | None = None
    ) -> Search:
        (context, start), options, room = self._prompt(request), request.options, self.room(request)
        limit = min(room, options.max_new_tokens or room)
        filters = Filters(self.ids, request.timestamps, options.suppress_tokens)
        return Search(state, context + start, request.prefix, filters, limit, options, loops_from)

    def room(self, request: Request) -> int:
        """Return how many tokens fit after the request's prompt and prefix."""
        used = sum(map(len, (*self._prompt(request), request.prefix)))
        return self.manifest.dims.n_text_ctx - used

    def score_text(self, request: Request, state: WindowState, tokens: Sequence[int]) -> Floats:
        """Return the log-probability of each token."""
        context, start = self._prompt(request)
        logits = state.logits([[*context, *start, *tokens[:-1]]], len(tokens))[0]
        norms = np.array([logsumexp(row) for row in logits], np.float32)
        logprobs: Floats = logits[range(len(tokens)), tokens] - norms
        return logprobs

    def attention(self, request: Request, state: WindowState, tokens: Sequence[int]) -> Attention:
        """Return where each of `tokens` looks in the audio.

        It costs no decoder call if they are the ones that were decoded last.
        """
        context, start = self._prompt(request)
        sequence, edges = [*context, *start, *tokens[:-1]], state.audio.row_edges
        rows = max(1, int(np.searchsorted(edges[1:], len(request.samples) // ROW_SAMPLES, "right")))
        # The attention that predicts a token is that of the position before it.
        scores = state.alignment(sequence, rows, first=len(sequence) - len(tokens))
        return Attention(focus(scores), request.origin + edges[: rows + 1] * ROW_SAMPLES)

    def _prompt(self, request: Request) -> tuple[list[int], list[int]]:
        """Return the earlier text, and the tokens from start-of-transcript on."""
        ids = self.ids
        context = [ids.sot_prev, *request.context[-self.max_context :]] if request.context else []
        return context, ids.start(
            request.language or "en", request.options.task, request.timestamps
        )


def _is_silence(scores: Scores, options: Options) -> bool:
    threshold, least = options.no_speech_threshold, options.logprob_threshold
    confident = least is not None and scores.avg_logprob >= least
    return threshold is not None and scores.no_speech_prob > threshold and not confident
