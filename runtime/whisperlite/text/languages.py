"""Whisper's language codes and names."""

import re
from collections.abc import Collection, Sequence

from ..errors import OptionError

# fmt: off
NAMES = {
    "en": "english", "zh": "chinese", "de": "german", "es": "spanish", "ru": "russian",
    "ko": "korean", "fr": "french", "ja": "japanese", "pt": "portuguese", "tr": "turkish",
    "pl": "polish", "ca": "catalan", "nl": "dutch", "ar": "arabic", "sv": "swedish",
    "it": "italian", "id": "indonesian", "hi": "hindi", "fi": "finnish", "vi": "vietnamese",
    "he": "hebrew", "uk": "ukrainian", "el": "greek", "ms": "malay", "cs": "czech",
    "ro": "romanian", "da": "danish", "hu": "hungarian", "ta": "tamil", "no": "norwegian",
    "th": "thai", "ur": "urdu", "hr": "croatian", "bg": "bulgarian", "lt": "lithuanian",
    "la": "latin", "mi": "maori", "ml": "malayalam", "cy": "welsh", "sk": "slovak",
    "te": "telugu", "fa": "persian", "lv": "latvian", "bn": "bengali", "sr": "serbian",
    "az": "azerbaijani", "sl": "slovenian", "kn": "kannada", "et": "estonian",
    "mk": "macedonian", "br": "breton", "eu": "basque", "is": "icelandic", "hy": "armenian",
    "ne": "nepali", "mn": "mongolian", "bs": "bosnian", "kk": "kazakh", "sq": "albanian",
    "sw": "swahili", "gl": "galician", "mr": "marathi", "pa": "punjabi", "si": "sinhala",
    "km": "khmer", "sn": "shona", "yo": "yoruba", "so": "somali", "af": "afrikaans",
    "oc": "occitan", "ka": "georgian", "be": "belarusian", "tg": "tajik", "sd": "sindhi",
    "gu": "gujarati", "am": "amharic", "yi": "yiddish", "lo": "lao", "uz": "uzbek",
    "fo": "faroese", "ht": "haitian creole", "ps": "pashto", "tk": "turkmen", "nn": "nynorsk",
    "mt": "maltese", "sa": "sanskrit", "lb": "luxembourgish", "my": "myanmar", "bo": "tibetan",
    "tl": "tagalog", "mg": "malagasy", "as": "assamese", "tt": "tatar", "haw": "hawaiian",
    "ln": "lingala", "ha": "hausa", "ba": "bashkir", "jw": "javanese", "su": "sundanese",
    "yue": "cantonese",
}
ALIASES = {
    "burmese": "my", "valencian": "ca", "flemish": "nl", "haitian": "ht", "letzeburgesch": "lb",
    "pushto": "ps", "panjabi": "pa", "moldavian": "ro", "moldovan": "ro", "sinhalese": "si",
    "castilian": "es", "mandarin": "zh", "jv": "jw", "nb": "no", "cmn": "zh", "fil": "tl",
    "iw": "he", "in": "id", "ji": "yi", "mo": "ro",  # withdrawn codes, which Java still sends
}
# fmt: on
_CODES = {name: code for code, name in NAMES.items()} | ALIASES

SCRIPT_PROMPTS = {  # each says "What follows is Mandarin, in simplified (traditional) characters."
    **dict.fromkeys(("hans", "cn", "sg", "my"), "以下是普通话的句子，这是简体中文。"),
    **dict.fromkeys(("hant", "tw", "hk", "mo"), "以下是普通話的句子，這是繁體中文。"),
}

WITHOUT_SPACES = frozenset({"zh", "ja", "th", "lo", "my", "yue"})
# The characters of those languages before which a line may break.
UNSPACED = "\u0e01-\u0e2e\u0e81-\u0eae\u1000-\u102a\u3041-\u30ff\u3400-\u9fff"


class _Chinese(str):
    """The code "zh", which remembers the prompt that selects the characters of its locale."""

    prompt = ""


def script_prompt(language: str | None) -> str:
    """Return a sentence in the script that a locale asked for, as Whisper continues in it."""
    return language.prompt if isinstance(language, _Chinese) else ""


def with_script(language: str) -> str:
    """The code, with the script that its locale asked for, as in "zh-hant"."""
    scripts = [name for name, text in SCRIPT_PROMPTS.items() if text == script_prompt(language)]
    return "-".join([language, *scripts[:1]])


def language_code(language: str) -> str:
    """Whisper's code for a code ("de"), a name ("German") or a locale ("de-AT")."""
    if isinstance(language, _Chinese):
        return language
    key = language.strip().lower()
    code = _CODES.get(key, key.replace("_", "-").partition("-")[0])
    code = _CODES.get(code, code)
    if code not in NAMES:
        raise OptionError(
            f"unknown language {language!r}; use a code such as 'de' or a name such as 'German'"
        )
    # A script, as in zh-Hans-HK, comes before the region and wins.
    subtags = [subtag for subtag in re.split("[-_.]", key)[1:] if subtag in SCRIPT_PROMPTS]
    if code == "zh" and subtags:
        code = _Chinese(code)
        code.prompt = SCRIPT_PROMPTS[subtags[0]]
    return code


def check_languages(
    known: Collection[str], language: str | None, candidates: Sequence[str], task: str
) -> None:
    """Refuse what a model cannot do. `known` is empty for English-only models."""
    for code in (language, *candidates):
        if code and code not in (known or ["en"]):
            reason = "has no token for it" if known else "is English-only"
            raise OptionError(
                f"cannot use {NAMES[code]}: this model {reason}; choose another model"
            )
    if task == "translate" and not known:
        raise OptionError("an English-only model cannot translate; choose a multilingual one")
