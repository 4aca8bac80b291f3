"""Errors that a user can act on. Each message is one line: the cause, then the remedy."""


class WhisperliteError(Exception):
    """The base of every error below."""


class AudioError(WhisperliteError):
    """The audio is missing, unreadable or not audio."""


class BundleError(WhisperliteError):
    """The model is missing, damaged, or cannot run here."""


class OptionError(WhisperliteError, ValueError):
    """An option is out of range, or does not suit this model."""


class DataError(WhisperliteError):
    """A set of clips for evaluation or calibration, or a file of phrases, cannot be used."""


class CancelledError(WhisperliteError):
    """The `cancel` event was set."""


def first_line(error: BaseException) -> str:
    """A library's message, cut down to fit in one of ours."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().partition("\n")[0].rstrip(".") or type(error).__name__
