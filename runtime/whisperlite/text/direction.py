"""Which way a text is read."""

import unicodedata
from collections import Counter

_RIGHT_TO_LEFT = frozenset({"ar", "fa", "he", "ps", "sd", "ur", "yi"})


def is_right_to_left(text: str, language: str | None) -> bool:
    """Whether most of its letters run that way, or any do in a language that is written so.

    The language alone cannot say, as it is the spoken one even where the text is a translation.
    """
    kinds = Counter(map(unicodedata.bidirectional, text))
    letters = kinds["R"] + kinds["AL"]
    return letters > (0 if language in _RIGHT_TO_LEFT else kinds["L"])
