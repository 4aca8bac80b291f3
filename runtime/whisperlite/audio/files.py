"""Which files in a folder are taken for audio."""

from pathlib import Path

SUFFIXES = frozenset(
    "." + suffix
    for suffix in [
        "3g2", "3ga", "3gp", "aac", "ac3", "aif", "aifc", "aiff", "amr", "ape", "asf", "au", "avi",
        "caf", "dss", "dts", "eac3", "flac", "flv", "gsm", "m2ts", "m4a", "m4b", "m4v", "mka",
        "mkv", "mov", "mp2", "mp3", "mp4", "mpeg", "mpg", "mpga", "mts", "mxf", "oga", "ogg", "ogv",
        "opus", "sph", "spx", "ts", "vob", "w64", "wav", "wave", "weba", "webm", "wma", "wmv", "wv",
    ]
)  # fmt: skip


def is_audio(path: Path) -> bool:
    """A hidden file is not: macOS leaves a `._talk.mp3` of metadata beside each copy."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
