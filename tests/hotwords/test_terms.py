"""Lists of hotwords, with no audio."""

from itertools import count

import pytest

from whisperlite import OptionError
from whisperlite.options import LONGEST_HOTWORD, MOST_HOTWORDS, Options


@pytest.mark.parametrize(
    ("hotwords", "cause"),
    [
        (map(str, count()), "at most 20000"),
        ("a," * MOST_HOTWORDS, "at most 20000"),
        (["a" * (LONGEST_HOTWORD + 1)], "over 200 characters"),
        ([3], "type str"),
    ],
    ids=["endless", "one text", "long term", "no text"],
)
def test_a_list_past_the_limits_is_refused(hotwords, cause):
    with pytest.raises(OptionError, match=cause):
        Options(hotwords=hotwords)


def test_one_text_is_split_at_its_commas():
    assert Options(hotwords="Ana Li,Ben").hotwords == ("Ana Li", "Ben")
