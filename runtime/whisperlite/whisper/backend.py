"""A split bundle as a backend."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from .. import thresholds as th
from ..bundle import Bundle
from ..decoding.assistant import Assistant
from ..decoding.drafts import TextDraft
from ..decoding.rounds import Tally
from ..engine.cacheless import NO_ATTENTION
from ..engine.encoder import max_samples
from ..engine.interpreter import release_freed_memory
from ..engine.network import Network
from ..engine.pool import Pool, worker_count
from ..errors import OptionError
from ..hotwords import index_terms
from ..options import Options
from ..pipeline.backend import Backend, Context, WindowResult
from ..speech.timeline import Excerpt
from ..text.languages import check_languages, script_prompt
from .drafter import Accounts, Drafter
from .history import History, Prompts
from .presence import SpeechCheck
from .recognizer import Recognizer
from .request import Request
from .window import WindowSearch


class WhisperBackend(Backend[Recognizer]):
    """`draft` is a second model, which drafts for this one. Without it, `usual_draft` does."""

    def __init__(
        self,
        bundle: Bundle,
        threads: int,
        draft: Bundle | None = None,
        device: str = "cpu",
        most_workers: int | None = None,
        usual_draft: Bundle | None = None,
    ) -> None:
        super().__init__(bundle)
        self.max_samples = max_samples(self.manifest)
        self.max_context = self.manifest.dims.n_text_ctx // 2 - 1
        self.times_words = self.manifest.kind != "cacheless"
        self.takes_context = "context" not in self.manifest.untrained
        self._was_given_draft = is_asked = bool(draft)
        draft = draft or usual_draft
        self.assistant = assistant = Assistant(draft, bundle) if draft else None
        bundle = replace(bundle, path=bundle.path.absolute())
        speech_check = SpeechCheck(self.ids, self.tokenizer)
        accounts: defaultdict[int, Accounts] = defaultdict(Accounts)

        def load(threads: int) -> Recognizer:
            network = Network(bundle, threads, device=device, front=self.front)
            # What a draft saves depends on the threads, so copies that are alike share accounts.
            drafter = Drafter(network, assistant, accounts[threads], is_asked)
            return Recognizer(network, drafter, speech_check)

        files = [*bundle.graph_files, *(draft.graph_files if draft else ())]
        workers = worker_count(threads, files) if device == "cpu" else 1
        self.pool = Pool(load, files, threads, min(workers, most_workers or workers))

    def check(self, options: Options) -> list[str]:
        """Refuse options that this model cannot honour. Returns notes on those it ignores."""
        check_languages(self.ids.languages, options.language, options.languages, options.task)
        n_vocab = self.manifest.dims.n_vocab
        if any(token >= n_vocab for token in options.suppress_tokens):
            raise OptionError(
                f"suppress_tokens names an id past the vocabulary's last, {n_vocab - 1}"
            )
        if options.word_timestamps and not self.times_words:
            raise OptionError(NO_ATTENTION)
        notes = []
        if options.task == "translate" and "translate" in self.manifest.untrained:
            notes.append("this model was not trained to translate, and may only transcribe")
        if options.beam_size > 1 and (self._was_given_draft or options.draft_text):
            notes.append("a draft does not apply to beam search and is not used with it")
        if options.beam_size > 1 and 0 not in options.temperatures:
            notes.append("beam search applies at temperature 0 only, so tokens are sampled")
        return notes

    def transcriber(
        self, options: Options, most_text: int = th.CONTEXT_TOKENS
    ) -> WhisperTranscriber:
        """`most_text` is how many tokens of earlier text may be a window's context."""
        return WhisperTranscriber(self, options, most_text)


class WhisperTranscriber:
    def __init__(self, backend: WhisperBackend, options: Options, most_text: int) -> None:
        self._backend, self._options = backend, options
        self.notes, self.tally = backend.check(options), Tally()
        conditions = bool(options.condition_on_previous_text and backend.takes_context)
        self.chooses_windows = options.plain
        self.is_sequential = options.plain or conditions
        self._prompts = self._read_prompts(most_text * conditions)
        self._script = backend.tokenizer.encode(options.draft_text or "")
        self._hotwords = index_terms(tuple(options.hotwords)) if options.hotwords else None

    def _read_prompts(self, most_text: int) -> Prompts:
        options, encode, most = (
            self._options,
            self._backend.tokenizer.encode,
            self._backend.max_context,
        )
        script = script_prompt(options.language) if options.task == "transcribe" else ""
        if script and not self._backend.takes_context:
            script = ""
            self.notes.append(
                "this model takes no prompt, so it chooses the Chinese characters itself"
            )
        pinned, given = encode(script), encode(options.prompt or "")
        if len(given) > (room := most - len(pinned)):
            self.notes.append(
                f"the prompt has {len(given)} tokens and was trimmed to its last {room}"
            )
        return Prompts(pinned, given, most_text)

    def history(self, before: Callable[[], Context]) -> History:
        language = self._options.language
        return History(self._prompts, language and str(language), before)

    def search(self, recognizer: Recognizer, audio: Excerpt, history: History) -> WindowSearch:
        options, manifest = self._options, self._backend.manifest
        timestamps = options.timestamps and "timestamps" not in manifest.untrained
        script = TextDraft(self._script, manifest.tokens.eot) if self._script else None
        request = Request(
            audio.audio, options, None, timestamps, draft=script, tally=self.tally,
            hotwords=self._hotwords,
        )  # fmt: skip
        return WindowSearch(recognizer, audio, history, request)

    def transcribe(
        self, graphs: Recognizer, audio: Excerpt, before: Callable[[], Context]
    ) -> WindowResult:
        if not audio.is_last:
            release_freed_memory()  # graphs that grew for a longer window leave holes
        search = self.search(graphs, audio, self.history(before))
        return search.plainly() if self._options.plain else search.thoroughly()
