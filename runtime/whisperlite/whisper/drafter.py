"""Choosing the draft for each attempt at a window."""

from __future__ import annotations

from collections.abc import Sequence

from ..decoding.account import DraftAccount
from ..decoding.assistant import Assistant, AssistantDraft
from ..decoding.drafts import Draft, TextDraft
from ..decoding.rounds import DraftRounds
from ..decoding.search import Search
from ..decoding.self_draft import SelfDraft, starting_rows
from ..engine.exactness import is_exact
from ..engine.graphs import TILE
from ..engine.network import Network
from .request import Request


class Accounts(dict[type[Draft], DraftAccount]):
    is_exact: bool | None = None  # once the first copy of the graphs has been tried

    def __init__(self) -> None:
        super().__init__({kind: DraftAccount() for kind in (TextDraft, AssistantDraft, SelfDraft)})


class Drafter:
    """Prefers text that is already there, then an assistant, then the model itself.

    It keeps an account for each, and passes over one that does not pay. But where the decoder is
    not exact, a clock must not decide. There it drafts only if the user gave a length, a text, or
    an assistant, which `is_asked` says.
    """

    def __init__(
        self,
        network: Network,
        assistant: Assistant | None,
        accounts: Accounts,
        is_asked: bool = False,
    ) -> None:
        self._network, self._accounts, self._is_asked = network, accounts, is_asked
        if accounts.is_exact is None:
            accounts.is_exact = is_exact(network)
        self._assistant = assistant and (assistant, assistant.load(network.threads))

    def earn(self, seconds: float) -> None:
        for account in self._accounts.values():
            account.earn(seconds)

    def rounds(
        self, request: Request, search: Search, earlier: Sequence[int] | None
    ) -> DraftRounds | None:
        """`earlier` holds the tokens of the attempt that this one retries."""
        length = request.options.draft_length
        if length is None and not self._accounts.is_exact:
            length = TILE - 1 if self._is_asked or request.options.draft_text else 0
        if length == 0:
            return None
        for draft in self._candidates(request, search, earlier):
            if length is not None:
                return DraftRounds(draft, length, request.tally)
            if (account := self._accounts[type(draft)]).admit():
                return DraftRounds(draft, account, request.tally)
        return None

    def _candidates(
        self, request: Request, search: Search, earlier: Sequence[int] | None
    ) -> list[Draft]:
        manifest, samples = self._network.manifest, request.samples
        if earlier is not None:
            return [TextDraft([*request.prefix, *earlier], manifest.tokens.eot)]
        if request.draft:
            return [request.draft]
        drafts: list[Draft] = []
        audio = search.state.audio
        adaptive = request.options.draft_length is None
        if assistant := self._assistant:
            prompt, timestamps = search.prompt, request.timestamps
            drafts.append(
                AssistantDraft(*assistant, search.state, samples, prompt, timestamps, adaptive)
            )
        if manifest.audio_bias == "per-token" and (rows := starting_rows(samples, audio)):
            stem = manifest.tokens.start(request.language or "en", request.options.task, True)
            drafts.append(SelfDraft(self._network, audio, stem, rows, adaptive))
        return drafts
