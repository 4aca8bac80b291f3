"""What a bundle makes of a clip, by the path that its users run."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from whisperlite.audio.features import N_SAMPLES, LogMel
from whisperlite.audio.samples import Samples
from whisperlite.bundle import Bundle
from whisperlite.bundle.manifest import LANGUAGE_BYTES, WINDOW_SIGNATURE
from whisperlite.decoding.drafts import TextDraft
from whisperlite.engine.compatibility import check_interpreter
from whisperlite.engine.encoder import EncodedAudio
from whisperlite.engine.interpreter import GraphFile, thread_count
from whisperlite.engine.network import Network
from whisperlite.options import Options
from whisperlite.whisper.drafter import Accounts, Drafter
from whisperlite.whisper.presence import SpeechCheck
from whisperlite.whisper.recognizer import Recognizer
from whisperlite.whisper.request import Request

from ..checkpoint.checkpoint import Floats

_MOST_TOKENS = 128
_DRAFT_LENGTH = 3  # a given length forces drafts, which otherwise run only while they pay


@dataclass(frozen=True)
class Decoded:
    """`tokens`, their `logits` and `hidden` are the full window's, with no timestamps.

    `fitted` are the fitted window's tokens. None is for what the bundle does not expose.
    """

    language: str
    tokens: list[int]
    logits: Floats | None = None
    hidden: Floats | None = None
    fitted: list[int] | None = None


class SplitModel:
    """Decodes with the runtime's search, filters and drafts, but no retry that could hide a fault.

    The full window goes token by token, and its text is then the fitted window's draft.
    """

    def __init__(self, bundle: Bundle, device: str) -> None:
        network = Network(bundle, thread_count(None), device=device)
        speech_check = SpeechCheck(bundle.manifest.tokens, network.tokenizer)
        self._recognizer = Recognizer(network, Drafter(network, None, Accounts()), speech_check)

    def decode(self, samples: Samples, reference_hidden: Floats) -> Decoded:
        """A draft that has no encoder is given the reference's output."""
        recognizer = self._recognizer
        network, manifest = recognizer.network, recognizer.manifest
        audio = EncodedAudio(reference_hidden, np.zeros(len(reference_hidden), np.float32))
        if network.has_encoder:
            audio = network.encoder(samples, fit=False)
        state = network.decoder.open(audio)
        language = next(iter(recognizer.language_probs(state, ())))
        options = Options(
            task=manifest.task, max_new_tokens=_MOST_TOKENS, full_scores=True, draft_length=0
        )
        request = Request(samples, options, language, timestamps=False)
        full = recognizer.decode(request, state, temperature=0).hypotheses[0]
        decoded = Decoded(language, list(full.tokens), full.raw_logits)
        if not network.has_encoder:
            return decoded
        request = replace(
            request,
            options=replace(options, full_scores=False, draft_length=_DRAFT_LENGTH),
            timestamps="timestamps" not in manifest.untrained,
            draft=TextDraft(full.tokens, manifest.tokens.eot),
        )
        fitted = recognizer.decode(request, network.listen(samples, fit=True), temperature=0)
        return replace(decoded, hidden=audio.hidden, fitted=list(fitted.tokens))


class OneFileModel:
    """A one-file model, called as an app calls it."""

    def __init__(self, bundle: Bundle) -> None:
        check_interpreter(bundle)
        self._manifest = bundle.manifest
        self._takes_audio = bundle.manifest.kind == "audio-file"
        self._log_mel = LogMel(bundle.read_vocabulary()[0])
        file = GraphFile(bundle.graph_files[0], thread_count(None))
        self._graph = file.signature(WINDOW_SIGNATURE if self._takes_audio else None)

    def decode(self, samples: Samples, reference_hidden: Floats) -> Decoded:
        graph, ids = self._graph, self._manifest.tokens
        if self._takes_audio:
            graph.run(
                audio=np.pad(samples, (0, N_SAMPLES - len(samples)))[None],
                language=np.zeros((1, LANGUAGE_BYTES), np.int32),
                task=np.array([self._manifest.task == "translate"], np.int32),
                timestamps=np.zeros(1, np.int32),
            )
        else:
            (name,) = graph.inputs
            graph.run(**{name: self._log_mel(samples, graph.shape(name)[2])[None]})
        output = "tokens" if self._takes_audio else next(iter(graph.outputs))
        sequence = graph.read(output).ravel().tolist()
        if ids.eot in sequence[1:]:
            sequence = sequence[: sequence.index(ids.eot, 1) + 1]
        named = (code for code, token in ids.languages.items() if token in sequence[:3])
        return Decoded(next(named, "en"), [token for token in sequence if token <= ids.eot])
