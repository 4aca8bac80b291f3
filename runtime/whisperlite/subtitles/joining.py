"""Units that belong together, joined so that no line or cue breaks between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from ..text.languages import UNSPACED
from ..text.sentences import ends_sentence, ends_with_title
from .timing import LONGEST, SILENCE
from .units import Unit

_ARTICLES = {
    "ca": "el la els les un una uns unes",
    "da": "en et",
    "de": "der die das den dem des ein eine einen einem einer eines",
    "el": "ο η το οι τα του της των τον την ένας μια ένα",
    "en": "a an the",
    "es": "el la los las un una unos unas al del",
    "fr": "le la les un une des du au aux",
    "hu": "a az egy",
    "it": "il lo la i gli le un uno una",
    "nl": "de het een",
    "no": "en ei et",
    "pt": "o a os as um uma uns umas",
    "sv": "en ett",
}
_NUMERAL = r"[\d〇零一二三四五六七八九十百千两]"
_KATAKANA = "[\u30a1-\u30fa\u30fc-\u30fe\uff66-\uff9f]"
_LETTER = rf"(?![{UNSPACED}])[^\W_]"  # of a script that has spaces, or a digit


def _any_of(*patterns: str) -> re.Pattern[str]:
    """The patterns match the text around a possible break, which is written as a newline."""
    return re.compile("|".join(patterns))


# These are kept whole even where they are wider than a line, as a long word is.
_ONE_WORD = _any_of(
    rf"{_NUMERAL}\n ?[年月日号時时点分秒]",
    rf"{_NUMERAL}\n{_NUMERAL}",
    rf"{_KATAKANA}\n{_KATAKANA}",
    rf"{_LETTER}\n{_LETTER}",
    r"\d[.,:]\n\d",
    r"\n[、。，．！？：；）」』】》〉・々ぁぃぅぇぉっゃゅょー%％.,!?:;)]",  # cannot open a line
    r"[（「『【《〈]\n",  # cannot close one
)
_ONE_PHRASE = _any_of(
    rf"{_NUMERAL} ?[年月時时点]\n ?{_NUMERAL}",  # the parts of a date or a time
    rf"\d\n[{UNSPACED}]",  # a number and its counter
    rf"{_NUMERAL}[个個ヶかカ]\n月",
    rf"・\n{_KATAKANA}",  # the parts of a foreign name
    r"\n [!?:;»]",  # French sets these off with a space
    r"«\n",
)
_CONTEXT = 4  # characters on each side of a break that those patterns may need
_DASHES = ("-", "–", "—")


def joined(units: Sequence[Unit], width: int, language: str | None) -> list[Unit]:
    """Joins the parts of a word always, and those of a phrase where they fit in `width`."""
    # A translation's segments name the language that was spoken, so "the" also marks English.
    is_english = any("the" in unit.text.lower().split() for unit in units)
    articles = _ARTICLES.get(language or "en", "").split() + _ARTICLES["en"].split() * is_english

    def is_phrase(earlier: list[Unit], after: Unit) -> bool:
        before = earlier[-1]
        last_word = before.text.split()[-1].lstrip("\"'“‘(¿¡-").lower()
        opens_turn = last_word == "" or last_word in _DASHES
        opens_turn &= len(earlier) == 1 or ends_sentence(earlier[-2].text)
        leads = last_word in articles or opens_turn or ends_with_title(before.text)
        belongs = leads or _matches(_ONE_PHRASE, before, after)
        return belongs and before.width + after.space + after.width <= width

    words = _join(units, lambda earlier, after: _matches(_ONE_WORD, earlier[-1], after))
    return _join(words, is_phrase)


def _matches(pattern: re.Pattern[str], before: Unit, after: Unit) -> bool:
    return bool(pattern.search(f"{before.text[-_CONTEXT:]}\n{after.text[:_CONTEXT]}"))


def _join(units: Iterable[Unit], belongs: Callable[[list[Unit], Unit], bool]) -> list[Unit]:
    """Joins each unit to the one before where `belongs` says so and one cue could hold both."""
    result: list[Unit] = []
    for unit in units:
        last = result[-1] if result else None
        in_time = last and unit.start - last.end <= SILENCE and unit.end - last.start <= LONGEST
        if last and in_time and belongs(result, unit):
            width = last.width + unit.space + unit.width
            result[-1] = unit._replace(start=last.start, text=last.text + unit.text, width=width)
        else:
            result.append(unit)
    return result
