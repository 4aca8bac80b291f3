"""Running two jobs at once, each on half of a model's threads.

Threads that share one graph wait for each other at every op, and stand idle while Python runs. Two
copies of the graphs do not, at the price of the copies' memory. XNNPACK's results do not depend on
its thread count, so it makes no difference to the text where a job runs.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ..audio.samples import Samples
from ..bundle import open_bundle
from ..errors import BundleError
from ..options import Options
from .network import Network
from .state import WindowState
from .turns import before_call

# Bytes. A larger model spends its time in long ops, which its threads share well.
_LARGEST = 150_000_000
_RECENT = 0.2  # seconds for which a caller that is between two jobs still counts as working


class Lanes:
    """Gives a lone job the whole network, and jobs that overlap the less busy of two halves.

    `count` is the number of halves, which are loaded on first use. It is 0 where they do not pay.
    """

    def __init__(self, whole: Network, allowed: bool) -> None:
        size = sum(record.bytes for record in whole.manifest.files.values())
        is_small = size < _LARGEST and whole.device == "cpu"
        self.count = 2 if allowed and is_small and whole.threads > 1 else 0
        self._whole, self._path = whole, whole.path.absolute()
        self._halves: dict[int, Network] = {}
        self._loading = [threading.Lock() for _ in range(self.count)]
        self._lock = threading.Lock()
        self._jobs = [0] * self.count
        self._active = 0
        self._last_caller, self._last_time = 0, 0.0

    @contextmanager
    def _network(self) -> Iterator[Network]:
        """Give the network for one job."""
        thread = threading.get_ident()
        with self._lock:
            is_recent = thread != self._last_caller and time.monotonic() < self._last_time + _RECENT
            overlaps = self.count and (self._active or is_recent)
            lane = self._jobs.index(min(self._jobs)) if overlaps else None
            self._note(lane, 1)
        try:
            yield self._whole if lane is None else self._half(lane)
        finally:
            with self._lock:
                self._note(lane, -1)
                self._last_caller, self._last_time = thread, time.monotonic()

    @contextmanager
    def window(
        self, samples: Samples, pauses: Sequence[range], options: Options
    ) -> Iterator[WindowState]:
        """Encode a window, and give its state on the same network, for one job."""
        before_call(options.cancel)
        with self._network() as network:
            audio = network.encoder(samples, options.window == "fit", pauses)
            yield network.decoder.open(audio, options.cancel)

    def _note(self, lane: int | None, change: int) -> None:
        self._active += change
        if lane is not None:
            self._jobs[lane] += change

    def _half(self, lane: int) -> Network:
        """If the bundle's files have been replaced since, the whole network does the job."""
        with self._loading[lane]:
            if lane not in self._halves:
                network = whole = self._whole
                with suppress(BundleError):
                    if (bundle := open_bundle(self._path)).manifest == whole.manifest:
                        network = Network(bundle, (whole.threads + lane) // 2)
                self._halves[lane] = network
            return self._halves[lane]
