"""The parts of a split bundle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..audio.features import LogMel
from ..audio.samples import Samples
from ..bundle import DECODER, ENCODER, TOKENIZER, Bundle
from ..text.tokenizer import Tokenizer
from .cacheless import CachelessDecoder
from .compatibility import check_interpreter
from .decoder import CachedDecoder
from .devices import open_encoder, placement
from .encoder import Encoder
from .interpreter import GraphFile, Observer
from .state import Decoder, WindowState


class Front(NamedTuple):
    """What turns audio into features, and tokens into text."""

    log_mel: LogMel
    tokenizer: Tokenizer


def read_front(bundle: Bundle) -> Front:
    filters, pieces = bundle.read_vocabulary()
    merges = None if bundle.manifest.is_one_file else bundle.path / TOKENIZER
    return Front(LogMel(filters), Tokenizer(pieces, merges))


class Network:
    """One copy of the graphs, for one thread at a time.

    `encoder` is there only if the bundle has one and `with_encoder` is set. Copies may share the
    `front` that `read_front` gives.
    """

    encoder: Encoder
    decoder: Decoder

    def __init__(
        self,
        bundle: Bundle,
        threads: int,
        after_invoke: Observer | None = None,
        with_encoder: bool = True,
        device: str = "cpu",
        front: Front | None = None,
    ) -> None:
        check_interpreter(bundle)
        placement(bundle, device)  # refuses a bundle that is not for this device
        self.path, self.threads, self.device = bundle.path, threads, device
        self.manifest = manifest = bundle.manifest
        self.has_encoder = with_encoder and ENCODER in manifest.files
        self.log_mel, self.tokenizer = front or read_front(bundle)

        def load_decoder() -> None:
            kind = CachelessDecoder if manifest.kind == "cacheless" else CachedDecoder
            self.decoder = kind(GraphFile(bundle.path / DECODER, threads, after_invoke), manifest)

        def load_encoder() -> None:
            graphs = open_encoder(bundle, device, threads, after_invoke)
            self.encoder = Encoder(graphs, manifest, self.log_mel)

        # Loading briefly holds a file's weights twice, so the larger file goes first.
        loaders = {DECODER: load_decoder} | ({ENCODER: load_encoder} if self.has_encoder else {})
        for name in sorted(loaders, key=lambda name: -manifest.files[name].bytes):
            loaders[name]()

    def listen(self, samples: Samples, fit: bool, pauses: Sequence[range] = ()) -> WindowState:
        return self.decoder.open(self.encoder(samples, fit, pauses))
