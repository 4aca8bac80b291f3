"""One window through a split bundle: encode, detect the language, decode, retry if need be."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..audio.features import N_SAMPLES, ROW_SAMPLES
from ..audio.reader import SAMPLE_RATE, Samples
from ..decoding.drafts import Draft, DraftModel, ModelDraft, TextDraft
from ..decoding.filters import Filters
from ..decoding.schedule import Drafting, Schedule, Tally
from ..decoding.scores import compression_ratio, is_looping, logsumexp, make_hypothesis
from ..decoding.search import Search, beam_search, sample
from ..errors import OptionError
from ..languages import check_languages
from ..network.encoder import EncodedAudio
from ..network.network import Network
from ..options import Options
from ..results import Scores
from .window import Recognition, Request
from .words import token_times


class SplitRecognizer:
    def __init__(self, network: Network, draft: DraftModel | None = None) -> None:
        network.load()
        self.network = network
        self.ids = network.manifest.tokens
        self.tokenizer = network.tokenizer
        self.max_samples = network.encoder.max_samples
        self.seeks = self.max_samples == N_SAMPLES  # padding tells Whisper that speech has ended
        self.max_context = network.manifest.dims.n_text_ctx // 2 - 1
        self.tally = Tally()
        self._draft_model = draft
        self._text_schedule, self._model_schedule = Schedule(), Schedule()
        self._encoder_seconds = 0.0

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, options.languages, options.task)
        n_vocab = self.network.manifest.dims.n_vocab
        if any(token >= n_vocab for token in options.suppress_tokens):
            raise OptionError(
                f"suppress_tokens names an id past the vocabulary's last, {n_vocab - 1}"
            )
        notes = []
        if options.beam_size > 1 and (self._draft_model or options.draft_text):
            notes.append("a draft does not apply to beam search and is not used with it")
        if options.beam_size > 1 and 0 not in options.temperatures:
            notes.append("beam search applies at temperature 0 only, so tokens are sampled")
        return notes

    def recognize(self, request: Request) -> Recognition:
        options, fit = request.options, request.options.window == "fit"
        audio = self._listen(request.samples, fit)
        probs = {} if request.language else self._language_probs(options.languages)
        request = replace(request, language=request.language or next(iter(probs)))
        pooled = len(audio.bias) < self.network.encoder.rows(request.samples, fit=False)

        attempts: list[Recognition] = []
        for temperature in options.temperatures:
            attempt = self._attempt(request, audio, temperature, pooled, attempts)
            if pooled and self._derailed(request, attempt):
                audio, pooled = self._listen(request.samples, fit=False), False
                attempt = self._attempt(request, audio, temperature, pooled, [attempt])
            attempts.append(attempt)
            if attempt.silent or not any(_faults(attempt, options)):
                break
        else:
            attempt = min(attempts, key=lambda a: (_faults(a, options)[0], -_scores(a).avg_logprob))

        times = self.align(request, attempt.hypotheses[0].tokens) if options.word_timestamps else ()
        return replace(attempt, language_probs=probs, token_times=times)

    def detect_language(self, samples: Samples, options: Options) -> dict[str, float]:
        self._listen(samples, options.window == "fit")
        return self._language_probs(options.languages)

    def align(self, request: Request, tokens: Sequence[int]) -> list[float]:
        """Boundaries in seconds of the text tokens, for the window that was last recognized."""
        start = self.ids.start(request.language or "en", request.options.task, timestamps=False)
        text = [token for token in (*request.prefix, *tokens) if token < self.ids.eot]
        sequence = [*start, *text, self.ids.eot][: self.network.manifest.dims.n_text_ctx]
        rows = max(1, len(request.samples) // ROW_SAMPLES)
        return token_times(self.network.decoder.alignment(sequence, rows), len(start), len(text))

    def _listen(self, samples: Samples, fit: bool) -> EncodedAudio:
        began = time.perf_counter()
        audio = self.network.encoder(samples, fit)
        self.network.decoder.start(audio)
        self._encoder_seconds = time.perf_counter() - began
        self._earn(self._encoder_seconds)
        return audio

    def _earn(self, seconds: float) -> None:
        self._text_schedule.earn(seconds)
        self._model_schedule.earn(seconds)

    def _language_probs(self, allowed: Sequence[str]) -> dict[str, float]:
        """Most likely first."""
        if not self.ids.languages:
            return {"en": 1.0}
        default = self.network.manifest.language
        codes = list(dict.fromkeys(allowed or ([default] if default else self.ids.languages)))
        logits = self.network.decoder.logits([[self.ids.sot]])[0, 0]
        logits = logits[[self.ids.languages[code] for code in codes]]
        probs = np.exp(logits - logsumexp(logits))
        return {codes[i]: float(probs[i]) for i in np.argsort(-probs, kind="stable")}

    def _attempt(
        self,
        request: Request,
        audio: EncodedAudio,
        temperature: float,
        pooled: bool,
        earlier: Sequence[Recognition],
    ) -> Recognition:
        began = time.perf_counter()
        ids, decoder, options = self.ids, self.network.decoder, request.options
        language = request.language or "en"
        context = [ids.sot_prev, *request.context[-self.max_context :]] if request.context else []
        prompt = context + ids.start(language, options.task, request.timestamps)
        room = self.network.manifest.dims.n_text_ctx - len(prompt) - len(request.prefix)
        limit = min(room, options.max_new_tokens or room)
        filters = Filters(ids, request.timestamps, options.suppress_tokens)
        search = Search(decoder, prompt, request.prefix, filters, limit, options, pooled)

        if options.beam_size > 1 and not temperature:
            found = beam_search(search)[: options.n_best]
        else:
            drafting = self._drafting(request, audio, prompt, earlier)
            seed = (options.seed, request.index, round(temperature * 1000))
            found = [sample(search, temperature, seed, drafting)]
        texts = [self.tokenizer.decode(step.token for step in steps).strip() for steps in found]
        hypotheses = tuple(map(make_hypothesis, found, texts, [options] * len(found)))

        at_start = decoder.logits([[*context, ids.sot]])[0, 0]  # still cached: one row of the head
        logprobs = hypotheses[0].token_logprobs
        scores = Scores(
            token_logprobs=logprobs,
            avg_logprob=sum(logprobs) / len(logprobs),
            no_speech_prob=math.exp(float(at_start[ids.no_speech]) - logsumexp(at_start)),
            compression_ratio=compression_ratio(texts[0]),
            temperature=temperature,
        )
        seconds = time.perf_counter() - began
        self.tally.decoder_seconds += seconds
        self._earn(seconds)
        return Recognition(language, hypotheses, len(audio.bias), scores, _silent(scores, options))

    def _drafting(
        self,
        request: Request,
        audio: EncodedAudio,
        prompt: Sequence[int],
        earlier: Sequence[Recognition],
    ) -> Drafting | None:
        options, model = request.options, self._draft_model
        draft: Draft | None = request.draft
        if earlier:
            draft = TextDraft([*request.prefix, *earlier[-1].hypotheses[0].tokens], self.ids.eot)
        if draft:
            return Drafting(draft, self._text_schedule, self.tally, options.draft_length)
        if model is None:
            return None
        fit = options.window == "fit"
        draft = ModelDraft(model, request.samples, audio, fit, prompt, request.timestamps)
        setup = model.relative_encoder_cost * self._encoder_seconds
        return Drafting(draft, self._model_schedule, self.tally, options.draft_length, setup)

    def _derailed(self, request: Request, attempt: Recognition) -> bool:
        tokens = attempt.hypotheses[0].tokens
        endless = tokens[-1] != self.ids.eot and len(tokens) != request.options.max_new_tokens
        repeats = is_looping([*request.prefix, *tokens], self.ids.eot)
        # A very short clip fails by running on, with more than could have been said; a longer
        # one by stopping at its first pause. Speech has some three tokens a second.
        seconds = len(request.samples) / SAMPLE_RATE
        said = sum(token < self.ids.eot for token in tokens)
        runs_on = seconds < 2 and said > 4 + 10 * seconds
        stops = tokens[-1] == self.ids.eot and seconds > max(4, len(request.prefix) + said)
        return endless or repeats or runs_on or stops or _faults(attempt, request.options)[0]


def _scores(attempt: Recognition) -> Scores:
    assert attempt.scores is not None
    return attempt.scores


def _faults(attempt: Recognition, options: Options) -> tuple[bool, bool]:
    """Whether the text is too repetitive, and whether it is too unlikely."""
    scores = _scores(attempt)
    most, least = options.compression_ratio_threshold, options.logprob_threshold
    return (
        most is not None and scores.compression_ratio > most,
        least is not None and scores.avg_logprob < least,
    )


def _silent(scores: Scores, options: Options) -> bool:
    threshold, least = options.no_speech_threshold, options.logprob_threshold
    confident = least is not None and scores.avg_logprob >= least
    return threshold is not None and scores.no_speech_prob > threshold and not confident
