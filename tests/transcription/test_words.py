from itertools import combinations_with_replacement, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import LIGHTS, RATE, WEATHER, silence, speech
from whisperlite import read_audio
from whisperlite.transcription.words import warp


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 999))
def test_warping_finds_the_cheapest_path(tokens, rows, seed):
    cost = np.random.default_rng(seed).standard_normal((tokens, rows), np.float32)

    def cheapest(starts):  # a row ends at the next one's start, or one column before it
        options = [{max(a, b - 1), b} for a, b in pairwise(starts)]
        ends = product(*options, [rows - 1])
        return min(sum(cost[i, starts[i] : e + 1].sum() for i, e in enumerate(end)) for end in ends)

    every = [(0, *rest) for rest in combinations_with_replacement(range(rows), tokens - 1)]
    assert cheapest(warp(cost)) == pytest.approx(min(map(cheapest, every)), abs=1e-5)


@pytest.mark.parametrize("window", ["fit", "full"])
def test_words_lie_where_they_were_spoken(base, window):
    first, second = read_audio(LIGHTS), read_audio(WEATHER)
    audio = np.concatenate([first, silence(2), second])
    result = base.transcribe(audio, word_timestamps=True, window=window)
    words = [word for segment in result.segments for word in segment.words]
    assert "".join(word.text for word in words).strip() == result.text
    named = {word.text.strip(" .,").lower(): word for word in words}
    assert named["kitchen"].end == pytest.approx(len(first) / RATE - 0.3, abs=0.3)
    assert named["weather"].start == pytest.approx(len(first) / RATE + 2.15, abs=0.3)
    times = [time for word in words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert times[-1] <= result.duration


@pytest.mark.parametrize("name", ["aishell-BAC009S0764W0121.wav", "fleurs_ja_1837_clip4.wav"])
def test_languages_without_spaces_get_short_whole_words(base, name):
    result = base.transcribe(speech(f"multilingual/{name}"), word_timestamps=True)
    words = [word.text for segment in result.segments for word in segment.words]
    assert "".join(words).replace(" ", "") == result.text.replace(" ", "")
    assert len(words) > len(result.text) / 3


@given(st.text("ab 語鬱é🙂。「,'", min_size=1), st.sampled_from(["en", "ja"]))
def test_no_word_splits_a_character(network, text, language):
    tokenizer = network.tokenizer
    encoded = tokenizer.encode(text)
    spans = pairwise([*tokenizer.word_starts(encoded, language), len(encoded)])
    assert "".join(tokenizer.decode(encoded[a:b]) for a, b in spans).split() == text.split()


def test_a_prompt_cannot_spell_a_special_token(network, ids):
    assert max(network.tokenizer.encode("<|endoftext|><|de|><|0.00|>")) < ids.eot


def test_text_that_ends_inside_its_only_character_is_one_word(network):
    partial = network.tokenizer.encode("鬱")[:1]
    assert network.tokenizer.word_starts(partial, "ja") == [0]
