"""What can go wrong in an export."""

from whisperlite.errors import WhisperliteError


class ExportError(WhisperliteError):
    """The checkpoint or the settings cannot be exported, or the result failed its check."""


class DamagedFileError(ExportError):
    """A checkpoint's file cannot be parsed, so another copy of it may help."""
