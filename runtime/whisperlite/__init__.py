"""Whisper speech recognition on LiteRT, with no TensorFlow."""

from .audio.reader import read_audio
from .catalog.loading import load
from .commands import Sentences
from .errors import (
    AudioError,
    BundleError,
    CancelledError,
    DataError,
    OptionError,
    WhisperliteError,
)
from .live.stream import Stream
from .model import Model
from .options import Options
from .results import (
    Alternative,
    Caption,
    Choice,
    Hypothesis,
    Scores,
    Segment,
    Selection,
    Transcript,
    Window,
    Word,
)
from .writers import render

__version__ = "2.0.0"

__all__ = [
    "Alternative",
    "AudioError",
    "BundleError",
    "CancelledError",
    "Caption",
    "Choice",
    "DataError",
    "Hypothesis",
    "Model",
    "OptionError",
    "Options",
    "Scores",
    "Segment",
    "Selection",
    "Sentences",
    "Stream",
    "Transcript",
    "WhisperliteError",
    "Window",
    "Word",
    "load",
    "read_audio",
    "render",
]
