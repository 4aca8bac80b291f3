"""Comparing a bundle with the reference on the same audio."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from whisperlite.audio.features import ROW_SAMPLES, LogMel
from whisperlite.audio.reader import read_audio
from whisperlite.audio.samples import Samples
from whisperlite.bundle import Bundle, Manifest, open_bundle
from whisperlite.catalog import find_bundle
from whisperlite.engine.devices import check_device, placement
from whisperlite.engine.encoder import max_samples
from whisperlite.errors import AudioError
from whisperlite.speech.speech_map import FRAME
from whisperlite.speech.timeline import Timeline

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..measure.pooling_choice import CHECK_CLIP
from ..options import Location
from .decoding import Decoded, OneFileModel, SplitModel
from .report import ClipCheck, Differences, Verification
from .tolerances import tolerances

if TYPE_CHECKING:
    from ..reference.model import Reference

_BAD_ROW = 0.7  # an error that is half of a row's variance; a row of zeros has 1
_FEWEST_ROWS = 100  # that a share is taken of, so that one bad row does not fail a single word
_CLEAR_VOICE = 0.9  # of the clip's highest probability; the silence after a word is under it
_LIKELY_TOKENS = 8  # well within the 32 that a screened head scores exactly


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
    """The bundle decodes each clip, and the reference then scores those tokens in one pass."""
    manifest = bundle.manifest
    placement(bundle, device)  # refuses a bundle that is not for this device
    clips = [_first_window(path, manifest) for path in audio]
    model = OneFileModel(bundle) if manifest.is_one_file else SplitModel(bundle, device)
    log_mel = LogMel(bundle.read_vocabulary()[0])
    from ..reference.model import Reference  # last, as TensorFlow is slow to import

    reference, checks = Reference(checkpoint), []
    for path, samples in zip(tqdm(audio, leave=False, disable=None), clips, strict=True):
        features = reference.features(samples)
        hidden = reference.encode(features)
        decoded = model.decode(samples, hidden)
        check = _check_text(Path(path).name, decoded, reference, hidden, manifest)
        found = check.differences
        if manifest.kind != "audio-file":  # which keeps its features to itself
            found = replace(found, mel=float(np.abs(log_mel(samples) - features).max()))
        if decoded.hidden is not None:
            found = with_encoder_errors(found, decoded.hidden, hidden, speech_rows(samples))
        checks.append(replace(check, differences=found))
    return Verification(tuple(checks), tolerances(manifest, device))


def _first_window(path: Location, manifest: Manifest) -> Samples:
    samples = read_audio(path)[: max_samples(manifest)].copy()
    if not len(samples):
        raise AudioError(f"{path} is empty; give a recording of speech")
    return samples


def speech_rows(samples: Samples) -> NDArray[np.int64]:
    """The encoder's rows in which the detector hears a voice about as clearly as anywhere."""
    voice = Timeline.of(np.pad(samples, (0, max(0, FRAME - len(samples))))).speech.voice
    of_rows = voice[np.arange(len(voice) * FRAME // ROW_SAMPLES) * ROW_SAMPLES // FRAME]
    return np.flatnonzero(of_rows >= _CLEAR_VOICE * of_rows.max())


def with_encoder_errors(
    found: Differences, ours: Floats, theirs: Floats, speech: NDArray[np.int64]
) -> Differences:
    """A short window pools its padding, so only its `speech` rows can be compared."""
    errors = (ours - theirs[: len(ours)]).std(axis=1) / theirs.std()
    is_bad = ~(errors <= _BAD_ROW)  # NaN too
    return replace(
        found,
        encoder=float(errors[speech].mean()),
        bad_rows=int(is_bad[speech].sum()) / max(len(speech), _FEWEST_ROWS),
        bad_window=float(is_bad.mean()) if len(ours) == len(theirs) else None,
    )


def _check_text(
    name: str, decoded: Decoded, reference: Reference, hidden: Floats, manifest: Manifest
) -> ClipCheck:
    ids = manifest.tokens

    def score(tokens: list[int], timestamps: bool) -> tuple[Floats, Floats]:
        """The reference's logits for each token, and by how much it preferred another."""
        prompt = ids.start(decoded.language, manifest.task, timestamps)
        logits = reference.logits(hidden, [*prompt, *tokens[:-1]])[len(prompt) - 1 :]
        allowed = logits.copy()
        allowed[:, [*ids.suppress, *ids.control]] = allowed[0, ids.begin_suppress] = -math.inf
        if timestamps:
            allowed[:, ids.no_timestamps] = -math.inf
        return logits, allowed.max(axis=1) - allowed[np.arange(len(tokens)), tokens]

    expected, margins = score(decoded.tokens, timestamps=False)
    found = Differences(margin=float(margins.max()))
    if decoded.logits is not None:
        errors = decoded.logits - expected
        worst_step = (errors.std(axis=1) / expected.std(axis=1)).max()
        likeliest = expected.argpartition(-_LIKELY_TOKENS)[:, -_LIKELY_TOKENS:]
        likely = np.take_along_axis(errors, likeliest, axis=1).std(axis=1).mean()
        found = replace(found, logits=float(worst_step), likely=float(likely))
    if decoded.fitted is not None:
        _, fitted = score(decoded.fitted, timestamps="timestamps" not in manifest.untrained)
        # Neighbouring timestamps share their probability, so only the text is judged.
        of_text = fitted[np.array(decoded.fitted) <= ids.eot]
        found = replace(found, fitted=float(max(of_text, default=math.inf)))
    return ClipCheck(name, found, len(margins), int((margins == 0).sum()))
