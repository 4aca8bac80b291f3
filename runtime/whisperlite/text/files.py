"""Text files that users write."""

from pathlib import Path

from ..errors import DataError


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), str(path))


def decode_text(data: bytes, name: str) -> str:
    """Read the bytes as UTF-8, or as the UTF-16 that their byte-order mark names."""
    import webencodings

    try:
        text: str = webencodings.decode(data, "utf-8", "strict")[0]
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise DataError(f"{name} is not UTF-8 text; save it as UTF-8 (in a spreadsheet: CSV UTF-8)")
    return text
