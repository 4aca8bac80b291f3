"""Whisper speech recognition on LiteRT, with no TensorFlow."""

from .audio.reader import read_audio
from .catalog.loading import load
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
from .results import Caption, Choice, Hypothesis, Scores, Segment, Transcript, Window, Word
from .writers import render

__version__ = "1.0.0"

__all__ = [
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
    "Stream",
    "Transcript",
    "WhisperliteError",
    "Window",
    "Word",
    "load",
    "read_audio",
    "render",
]
