"""The parts of a split bundle."""

from __future__ import annotations

import threading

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
from .turns import before_call


class Network:
    """Threads may share it: one lock is held for each call of a graph.

    `encoder` is there only if the bundle has one and `with_encoder` is set.
    """

    def __init__(
        self,
        bundle: Bundle,
        threads: int,
        after_invoke: Observer | None = None,
        with_encoder: bool = True,
        device: str = "cpu",
    ) -> None:
        check_interpreter(bundle)
        placement(bundle, device)  # refuses a bundle that is not for this device
        self.path, self.threads, self.device = bundle.path, threads, device
        self.manifest = manifest = bundle.manifest
        self.has_encoder = with_encoder and ENCODER in manifest.files
        filters, pieces = bundle.read_vocabulary()
        self.log_mel = LogMel(filters)
        self.tokenizer = Tokenizer(pieces, bundle.path.absolute() / TOKENIZER)
        lock = threading.Lock()
        # The decoder goes first: it is the larger, and loading briefly holds weights twice.
        kind = CachelessDecoder if manifest.kind == "cacheless" else CachedDecoder
        file = GraphFile(bundle.path / DECODER, threads, after_invoke)
        self.decoder: Decoder = kind(file, manifest, lock)
        if self.has_encoder:
            graphs = open_encoder(bundle, device, threads, after_invoke)
            # While the GPU encodes one thread's window, the CPU can decode another's.
            encoder_lock = threading.Lock() if device == "gpu" else lock
            self.encoder = Encoder(graphs, manifest, self.log_mel, encoder_lock)

    def listen(
        self, samples: Samples, fit: bool, cancel: threading.Event | None = None
    ) -> WindowState:
        before_call(cancel)
        return self.decoder.open(self.encoder(samples, fit), cancel)
