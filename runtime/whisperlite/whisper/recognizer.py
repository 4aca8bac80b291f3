"""What a split bundle can be asked about an encoded window: its language, text and attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..audio.features import N_SAMPLES, ROW_SAMPLES
from ..decoding.assistant import Assistant
from ..decoding.filters import Filters
from ..decoding.scores import compression_ratio, logsumexp, make_hypothesis
from ..decoding.search import Search, beam_search, sample
from ..engine.cacheless import NO_ATTENTION
from ..engine.lanes import Lanes
from ..engine.network import Network
from ..engine.state import Branch, Floats, WindowState
from ..engine.turns import working_time
from ..errors import OptionError
from ..options import Options
from ..results import Scores
from ..text.languages import check_languages
from .drafter import Drafter
from .presence import SpeechCheck
from .request import Recognition, Request
from .word_times import Attention, focus


class SplitRecognizer:
    chooses_windows = False

    def __init__(self, network: Network, assistant: Assistant | None = None) -> None:
        self.network, self.manifest = network, network.manifest
        self.lanes = Lanes(network, allowed=assistant is None)
        self.ids = network.manifest.tokens
        self.tokenizer = network.tokenizer
        self.max_samples = network.encoder.max_samples
        self.times_text = "timestamps" not in network.manifest.untrained
        self.conditions = "context" not in network.manifest.untrained
        # In a shorter window, the padding tells Whisper that the speech has ended.
        self.seeks = self.times_text and self.max_samples == N_SAMPLES
        self.aligns = network.manifest.kind != "cacheless"
        self.speech_check = SpeechCheck(self.ids, self.tokenizer)
        self.max_context = network.manifest.dims.n_text_ctx // 2 - 1
        self.drafter = Drafter(network, assistant)

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, options.languages, options.task)
        n_vocab = self.manifest.dims.n_vocab
        if any(token >= n_vocab for token in options.suppress_tokens):
            raise OptionError(
                f"suppress_tokens names an id past the vocabulary's last, {n_vocab - 1}"
            )
        if options.word_timestamps and not self.aligns:
            raise OptionError(NO_ATTENTION)
        notes = []
        if options.task == "translate" and "translate" in self.manifest.untrained:
            notes.append("this model was not trained to translate, and may only transcribe")
        if options.beam_size > 1 and (self.drafter.assistant or options.draft_text):
            notes.append("a draft does not apply to beam search and is not used with it")
        if options.beam_size > 1 and 0 not in options.temperatures:
            notes.append("beam search applies at temperature 0 only, so tokens are sampled")
        return notes

    def recognize(self, request: Request) -> Recognition:
        options = request.options
        state = self.network.listen(request.samples, options.window == "fit", options.cancel)
        probs = {} if request.language else self.language_probs(state, options.languages)
        request = replace(request, language=request.language or next(iter(probs)))
        return replace(self.decode(request, state, options.temperatures[0]), language_probs=probs)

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
    ) -> Recognition:
        """Decode once. `earlier` holds the tokens of the attempt that this one retries.

        From `loops_from` tokens on, a text that repeats itself is stopped.
        """
        began = working_time()
        ids, options = self.ids, request.options
        context, start = self._prompt(request)
        prompt = context + start
        room = self.room(request)
        limit = min(room, options.max_new_tokens or room)
        filters = Filters(ids, request.timestamps, options.suppress_tokens)
        search = Search(state, prompt, request.prefix, filters, limit, options, loops_from)
        at_start, _ = state.keep([*context, ids.sot], [*prompt, *request.prefix])

        if options.beam_size > 1 and not temperature:
            found = beam_search(search)[: options.n_best]
        else:
            rounds = self.drafter.rounds(request, search, earlier)
            seed = (options.seed, request.index, round(temperature * 1000))
            found = [sample(search, temperature, seed, rounds)]
        texts = [self.tokenizer.decode(step.token for step in steps).strip() for steps in found]
        hypotheses = tuple(map(make_hypothesis, found, texts, [options] * len(found)))

        logprobs = hypotheses[0].token_logprobs
        scores = Scores(
            token_logprobs=logprobs,
            avg_logprob=sum(logprobs) / len(logprobs),
            no_speech_prob=math.exp(float(at_start[ids.no_speech]) - logsumexp(at_start)),
            compression_ratio=compression_ratio(texts[0]),
            temperature=temperature,
        )
        request.tally.decoder_seconds += working_time() - began
        return Recognition(request.language or "en", hypotheses, len(state.audio.bias), scores)

    def room(self, request: Request) -> int:
        """Return how many tokens fit after the request's prompt and prefix."""
        used = sum(map(len, (*self._prompt(request), request.prefix)))
        return self.manifest.dims.n_text_ctx - used

    def score_text(
        self, request: Request, state: WindowState, tokens: Sequence[int]
    ) -> tuple[Floats, Floats]:
        """Return the log-probability of each token, and of the text's ending at each position."""
        context, start = self._prompt(request)
        logits = state.logits([[*context, *start, *tokens]], len(tokens) + 1)[0]
        norms = np.array([logsumexp(row) for row in logits], np.float32)
        return logits[range(len(tokens)), tokens] - norms[:-1], logits[:, self.ids.eot] - norms

    def attention(
        self, request: Request, state: WindowState, tokens: Sequence[int], origin: int
    ) -> Attention:
        """Return where each of `tokens` looks in the audio, which starts at the sample `origin`.

        It costs no decoder call if they are the ones that were decoded last.
        """
        context, start = self._prompt(request)
        sequence, edges = [*context, *start, *tokens[:-1]], state.audio.row_edges
        rows = max(1, int(np.searchsorted(edges[1:], len(request.samples) // ROW_SAMPLES, "right")))
        # The attention that predicts a token is that of the position before it.
        scores = state.alignment(sequence, rows, first=len(sequence) - len(tokens))
        return Attention(focus(scores), origin + edges[: rows + 1] * ROW_SAMPLES)

    def _prompt(self, request: Request) -> tuple[list[int], list[int]]:
        """Return the earlier text, and the tokens from start-of-transcript on."""
        ids = self.ids
        context = [ids.sot_prev, *request.context[-self.max_context :]] if request.context else []
        return context, ids.start(
            request.language or "en", request.options.task, request.timestamps
        )
