"""How far each kind of export may differ from its checkpoint.

The worst values of honest exports, on up to six clips of synthetic, read and spontaneous speech:

                              encoder  bad_rows  bad_window  logits  likely  margin  fitted
    float32, tiny              <0.001     0          0       <0.001  <0.001   0       0.23
    int8, tiny to small         0.06      0          0.007    0.26    0.18    0       0.23
    int8, plain head; int16x8   0.08      0          0.005    0.09    0.17    0       0.23
    int8, medium                0.03      0          0.008    0.22    0.10    0       0
    int8, turbo                 0.10      0          0.17     0.26    0.26    0       0
    int4, calibrated, turbo     0.17      0          0.10     0.28    0.33    0       0
    low rank of 0.67, turbo     0.14      0          0.28     0.26    0.30    0       0
    int4, tiny and base         0.31      0          0.036    0.51    0.96    2.5     2.5
    int4, calibrated, tiny      0.27      0          0.033    0.45    0.84    2.3     1.9
    full-int8, tiny             0.18      0.022      0.007    0.61    0.87    2.3     4.1
    5 s window, tiny            0.11      0          -        0.33    0.38    0.17    0.23
    low rank of 0.67, base      0.36      0          0.006    0.66    1.15    0       0

Turbo had three clips; its low rank, small and medium had one. Full-int8 and base's low rank were
calibrated on two minutes of English. They are shown without a Chinese clip, on which the
reference's margin was over 12 and they fail.
"""

from __future__ import annotations

from dataclasses import replace

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import Manifest

from .report import Differences

_EXACT = Differences(
    mel=1e-4, encoder=1e-3, bad_rows=0, bad_window=0, logits=1e-3, likely=0.01, margin=0.01,
    fitted=2,
)  # fmt: skip
_CLOSE = Differences(
    mel=1e-4, encoder=0.2, bad_rows=0.03, bad_window=0.03, logits=0.35, likely=0.35, margin=2,
    fitted=3,
)  # fmt: skip
_ROUGH = Differences(
    mel=1e-4, encoder=0.5, bad_rows=0.04, bad_window=0.1, logits=1, likely=1.8, margin=6, fitted=6
)
TOLERANCES = {
    "float32": _EXACT, "int8": _CLOSE, "int16x8": _CLOSE, "full-int8": _ROUGH, "int4": _ROUGH,
}  # fmt: skip

_SCREENED_LOGITS = 0.45  # screening alone gives 0.25, from unlikely tokens
_SMALL_LAYERS = 12  # of whisper-small's encoder
# Turbo uses its silent rows as registers, and any rounding rewrites many of them, even with
# balanced channels. The text barely notices, and the rows of speech keep the usual tolerances.
_DEEP = {
    _CLOSE: replace(_CLOSE, bad_window=0.3, likely=0.5),
    _ROUGH: replace(_ROUGH, bad_window=0.5),
}


def tolerances(manifest: Manifest, device: str = "cpu") -> Differences:
    most = TOLERANCES[manifest.precision]
    is_short = manifest.static_windows and manifest.static_windows[-1].frames < N_FRAMES
    if is_short or manifest.low_rank:
        most = _ROUGH
    elif device == "gpu" and most is _EXACT:  # a GPU rounds to half precision
        most = _CLOSE
    is_screened = most is _CLOSE and manifest.head == "screened"
    if manifest.dims.n_audio_layer > _SMALL_LAYERS:
        most = _DEEP.get(most, most)
    if is_screened:
        most = replace(most, logits=_SCREENED_LOGITS)
    if manifest.fits_itself:  # its `margin` is that of a fitted window
        most = replace(most, margin=most.fitted)
    return most
