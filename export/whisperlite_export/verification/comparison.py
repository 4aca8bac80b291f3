"""Comparing a bundle with the reference on the same audio."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from whisperlite.audio.features import HOP, N_SAMPLES, ROW_SAMPLES, LogMel
from whisperlite.audio.reader import read_audio
from whisperlite.audio.samples import Samples
from whisperlite.bundle import Bundle, open_bundle
from whisperlite.bundle.manifest import LANGUAGE_BYTES, WINDOW_SIGNATURE
from whisperlite.catalog import find_bundle
from whisperlite.engine.compatibility import check_interpreter
from whisperlite.engine.devices import check_device, placement
from whisperlite.engine.encoder import EncodedAudio
from whisperlite.engine.interpreter import GraphFile, thread_count
from whisperlite.engine.network import Network
from whisperlite.evaluation.tables import table

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..greedy import decode_greedily, likeliest_language
from ..measure.pooling_choice import CHECK_CLIP
from ..options import Location


@dataclass(frozen=True)
class Differences:
    """None where a bundle does not expose the quantity.

    `mel` is the largest absolute difference. `encoder` (its mean row) and `logits` (its worst step)
    are the standard deviation of the difference over that of the reference. `margin` is the most by
    which the reference, given the bundle's tokens so far, preferred another token: at 0 both decode
    to the same tokens. `fitted` is that margin for the path that users run: the fitted window, with
    timestamps.
    """

    mel: float | None = None
    encoder: float | None = None
    logits: float | None = None
    margin: float | None = None
    fitted: float | None = None


TOLERANCES = {
    "float32": Differences(1e-4, 1e-3, 1e-3, 0.01, 2.0),
    "int8": Differences(1e-4, 0.25, 0.35, 2.0, 3.0),
    "full-int8": Differences(1e-4, 0.5, 1.0, 6.0, 6.0),
    "int16x8": Differences(1e-4, 0.25, 0.35, 2.0, 3.0),
    "int4": Differences(1e-4, 0.5, 1.0, 6.0, 6.0),
}
_APPROXIMATE = TOLERANCES["int4"]  # a short window or a low rank, in any precision
_SCREENED = replace(TOLERANCES["int8"], logits=0.45)  # screening alone gives `logits` 0.25


@dataclass(frozen=True)
class ClipCheck:
    name: str
    differences: Differences
    tokens: int
    agreeing: int


@dataclass(frozen=True)
class Verification:
    clips: tuple[ClipCheck, ...]
    tolerances: Differences

    @property
    def failures(self) -> list[str]:
        return [
            f"{name} differs by {value:.3g} on {clip.name}, past the tolerance of {most:g}"
            for clip in self.clips
            for name, value in vars(clip.differences).items()
            if value is not None and not value <= (most := getattr(self.tolerances, name))
        ]

    @property
    def passed(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        def cells(differences: Differences) -> list[str]:
            return [
                "-" if value is None else f"{value:.2g}" for value in vars(differences).values()
            ]

        rows = [(c.name, *cells(c.differences), f"{c.agreeing}/{c.tokens}") for c in self.clips]
        rows.append(("tolerance", *cells(self.tolerances), ""))
        header = ("audio", *(field.name for field in fields(Differences)), "same tokens")
        return f"{table(header, rows)}\n{'PASS' if self.passed else 'FAIL'}"


def verify(
    bundle: Location,
    audio: Sequence[Location] = (),
    *,
    checkpoint: Location | None = None,
    device: str = "cpu",
) -> Verification:
    """Compare on the first window of each file. `checkpoint` defaults to the manifest's.

    `device` is as for `load`.
    """
    check_device(device)
    opened = open_bundle(find_bundle(bundle, device), recheck=True)
    source = Checkpoint.of(opened.manifest, checkpoint)
    return compare(opened, source, audio or [CHECK_CLIP], device)


def compare(
    bundle: Bundle, checkpoint: Checkpoint, audio: Sequence[Location], device: str = "cpu"
) -> Verification:
    manifest = bundle.manifest
    length = manifest.static_windows[-1].frames * HOP if manifest.static_windows else N_SAMPLES
    clips = [(Path(path).name, read_audio(path)[:length].copy()) for path in audio]
    checker = _Checker(bundle, checkpoint, device)
    checks = tuple(checker.check(*clip) for clip in tqdm(clips, leave=False, disable=None))
    if length < N_SAMPLES or manifest.low_rank:
        return Verification(checks, _APPROXIMATE)
    if device == "gpu" and manifest.precision == "float32":  # a GPU rounds to half precision
        return Verification(checks, TOLERANCES["int8"])
    if manifest.fits_itself:  # its `margin` is that of a fitted window
        usual = TOLERANCES[manifest.precision]
        return Verification(checks, replace(usual, margin=usual.fitted))
    screened = manifest.precision == "int8" and manifest.head == "screened"
    return Verification(checks, _SCREENED if screened else TOLERANCES[manifest.precision])


class _OneFile:
    """A one-file model, called as an app calls it."""

    def __init__(self, bundle: Bundle, threads: int) -> None:
        check_interpreter(bundle)
        self._manifest = bundle.manifest
        self._takes_audio = bundle.manifest.kind == "audio-file"
        self.log_mel = LogMel(bundle.read_vocabulary()[0])
        file = GraphFile(bundle.graph_files[0], threads)
        self._graph = file.signature(WINDOW_SIGNATURE if self._takes_audio else None)

    def generate(self, samples: Samples) -> tuple[str, list[int]]:
        """Return the language, and the tokens after the prompt."""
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
            graph.run(**{name: self.log_mel(samples, graph.shape(name)[2])[None]})
        output = "tokens" if self._takes_audio else next(iter(graph.outputs))
        sequence = graph.read(output).ravel().tolist()
        if ids.eot in sequence[1:]:
            sequence = sequence[: sequence.index(ids.eot, 1) + 1]
        named = (code for code, token in ids.languages.items() if token in sequence[:3])
        return next(named, "en"), [token for token in sequence if token <= ids.eot]


class _Checker:
    """The bundle decodes greedily; the reference then scores those tokens in one pass."""

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint, device: str) -> None:
        placement(bundle, device)  # refuses a bundle that is not for this device
        self._manifest, threads = bundle.manifest, thread_count(None)
        self._model: _OneFile | Network
        if bundle.manifest.is_one_file:
            self._model = _OneFile(bundle, threads)
        else:
            self._model = Network(bundle, threads, device=device)
        from ..reference.model import Reference  # after the above, as TensorFlow is slow to import

        self._reference = Reference(checkpoint)

    def check(self, name: str, samples: Samples) -> ClipCheck:
        reference, ids = self._reference, self._reference.ids
        features = reference.features(samples)
        hidden = reference.encode(features)
        encoder, logits = None, None
        if isinstance(self._model, Network):
            language, tokens, logits, encoder = self._run_split(self._model, samples, hidden)
        else:
            language, tokens = self._model.generate(samples)

        prompt = ids.start(language, self._manifest.task, timestamps=False)
        expected = reference.logits(hidden, [*prompt, *tokens[:-1]])[len(prompt) - 1 :]
        worst_step = None if logits is None else max(map(_relative, logits, expected))
        allowed = expected.copy()
        allowed[:, [*ids.suppress, *ids.control]] = allowed[0, ids.begin_suppress] = -math.inf
        margins = allowed.max(axis=1) - allowed[np.arange(len(tokens)), tokens]
        mel = None  # an audio file keeps its features to itself
        if self._manifest.kind != "audio-file":
            mel = float(np.abs(self._model.log_mel(samples) - features).max())
        fitted = self._fitted_margin(samples, hidden, language)
        differences = Differences(mel, encoder, worst_step, float(margins.max()), fitted)
        return ClipCheck(name, differences, len(tokens), int((margins == 0).sum()))

    def _fitted_margin(self, samples: Samples, hidden: Floats, language: str) -> float | None:
        """Return the margin on the fitted window, with no retry that could hide a fault."""
        network, ids = self._model, self._manifest.tokens
        if not (isinstance(network, Network) and network.has_encoder):
            return None
        task, timed = self._manifest.task, "timestamps" not in self._manifest.untrained
        prompt = ids.start(language, task, timed)
        tokens, _ = decode_greedily(network.listen(samples, fit=True), self._manifest, prompt)
        expected = self._reference.logits(hidden, [*prompt, *tokens[:-1]])[len(prompt) - 1 :]
        expected = expected.copy()
        expected[:, [*ids.suppress, *ids.control, ids.no_timestamps]] = -math.inf
        # Neighbouring timestamps share their probability, so only the text is judged.
        margins = (
            row.max() - row[t] for row, t in zip(expected, tokens, strict=True) if t <= ids.eot
        )
        return float(max(margins, default=math.inf))

    def _run_split(
        self, network: Network, samples: Samples, hidden: Floats
    ) -> tuple[str, list[int], Floats, float | None]:
        """A student without an encoder is given the reference's."""
        ids = self._manifest.tokens
        audio, error = EncodedAudio(hidden, np.zeros(len(hidden), np.float32)), None
        if network.has_encoder:
            audio, rows = network.encoder(samples, fit=False), -(-len(samples) // ROW_SAMPLES)
            error = _mean_row_error(audio.hidden[:rows], hidden[:rows])
        state = network.decoder.open(audio)
        language = likeliest_language(state, ids)
        prompt = ids.start(language, self._manifest.task, timestamps=False)
        tokens, logits = decode_greedily(state, self._manifest, prompt)
        return language, tokens, logits, error


def _mean_row_error(ours: Floats, theirs: Floats) -> float:
    """Rows are averaged without squaring, as a few may differ wholly in a sound export.

    Large checkpoints turn some rows into registers, and any rounding changes which.
    """
    return float((ours - theirs).std(axis=-1).mean() / theirs.std())


def _relative(ours: Floats, theirs: Floats) -> float:
    return float((ours - theirs).std() / theirs.std())
