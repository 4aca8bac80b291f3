"""Exporting Whisper checkpoints to bundles. Checking them needs the `export` extra."""

from .errors import ExportError
from .exporter import export
from .options import ExportOptions
from .verification.comparison import verify
from .verification.report import Verification

__all__ = ["ExportError", "ExportOptions", "Verification", "export", "verify"]
