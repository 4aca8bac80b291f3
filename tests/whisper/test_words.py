from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import LIGHTS, RATE, WEATHER, fault, silence, speech
from whisperlite import read_audio
from whisperlite.whisper.word_times import best_path


@given(st.integers(1, 3), st.integers(0, 3), st.integers(0, 999))
def test_the_path_is_the_best_of_all(tokens, spare, seed):
    gain = np.random.default_rng(seed).standard_normal((tokens, tokens + spare), np.float32)

    def total(edges):
        return sum(gain[i, edges[2 * i] : edges[2 * i + 1]].sum() for i in range(tokens))

    ordered = combinations_with_replacement(range(tokens + spare + 1), 2 * tokens)
    every = [edges for edges in ordered if all(map(int.__lt__, edges[::2], edges[1::2]))]
    found = tuple(edge for run in best_path(gain) for edge in (run.start, run.stop))
    assert found in every
    assert total(found) == pytest.approx(max(map(total, every)), abs=1e-5)


def test_no_word_stretches_over_a_pause_or_has_no_length(base):
    result = base.transcribe(fault("word-over-pause.flac"), word_timestamps=True)
    words = [word for segment in result.segments for word in segment.words]
    assert len(words) > 15
    assert max(min(word.end, 4.25) - max(word.start, 2.25) for word in words) < 0.3
    assert min(word.end - word.start for word in words) > 0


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
