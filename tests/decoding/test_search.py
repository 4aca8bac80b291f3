import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import LIGHTS, WEATHER, tokens
from whisperlite import OptionError, Options, read_audio
from whisperlite.decoding.scores import is_looping, top_indices, without_loop
from whisperlite.decoding.search import _draw
from whisperlite.whisper.recognizer import Recognizer


@given(
    st.lists(st.floats(-9, 9, width=32) | st.just(-np.inf), min_size=1),
    st.integers(0, 500),
    st.integers(1, 12),
)
def test_top_indices_are_the_largest_finite_values_in_order(values, more, count):
    values = values + np.random.default_rng(more).standard_normal(more, np.float32).tolist()
    array = np.array(values, np.float32)
    expected = sorted(filter(np.isfinite, values), reverse=True)[:count]
    assert array[top_indices(array, count)].tolist() == expected


def test_loops_are_told_from_ordinary_repetition():
    assert is_looping([9, *[1, 2, 3] * 5], eot=100)
    assert is_looping([*range(20), 150, *range(20), 151], eot=100)
    assert not is_looping([9, 1, 2, 1, 2, 1, 2], eot=100)


def test_draws_follow_the_tempered_distribution():
    logits, rng = np.array([-np.inf, 0, 1, -np.inf, 2], np.float32), np.random.default_rng(0)
    counts = np.bincount([_draw(logits, 0.5, rng) for _ in range(5000)], minlength=5)
    np.testing.assert_allclose(
        counts / 5000, np.exp(logits * 2) / np.exp(logits * 2).sum(), atol=0.015
    )


def test_sampling_follows_its_seed(model):
    a, b, c = (
        model.transcribe(WEATHER, temperature=1.5, seed=s, max_new_tokens=15) for s in (1, 1, 2)
    )
    assert tokens(a) == tokens(b) != tokens(c)


def test_a_word_on_the_first_samples_can_be_sampled(model):
    """It gets silence before it, so its window begins before the recording does."""
    result = model.transcribe(read_audio(LIGHTS)[1600:11200], temperature=0.2, language="en")
    assert result.windows[0].scores.temperature == 0.2


def test_temperature_rises_only_when_a_threshold_fails(model, monkeypatch):
    attempt, tried = Recognizer.decode, []
    monkeypatch.setattr(Recognizer, "decode", lambda *a: tried.append(a[3]) or attempt(*a))
    model.transcribe(LIGHTS, temperature=(0, 0.3, 0.6))
    assert tried == [0]
    model.transcribe(LIGHTS, temperature=(0, 0.3, 0.6), logprob_threshold=0)
    assert tried == [0, 0, 0.3, 0.6]
    model.transcribe(LIGHTS, temperature=(0, 0.1), compression_ratio_threshold=0.1)
    assert tried[4:] == [0, 0.1]


def test_a_window_is_dropped_only_when_it_fails_both_silence_thresholds(model):
    def heard(no_speech, logprob):
        limits = {"no_speech_threshold": no_speech, "logprob_threshold": logprob}
        return model.transcribe(LIGHTS, temperature=0, **limits)

    assert all("kitchen" in heard(*limits).text for limits in ((0, -1), (1, 0), (None, 0)))
    dropped = heard(0, 0)
    assert dropped.text == ""
    ((start, end),) = dropped.missed
    assert start < 0.3 < 1.2 < end
    assert "0:00 to 0:02" in dropped.warnings[0]


def test_a_loop_is_cut_to_one_round_but_a_repetition_stays():
    assert without_loop([9, *[1, 2, 3] * 9, 1], eot=100) == [9, 1, 2, 3]
    assert without_loop([*range(12)] * 2, eot=100) == [*range(12)] * 2
    assert without_loop([*range(8)] * 2 + [0, 1], eot=100) == [*range(8)]


def test_alternatives_and_scores_agree_with_each_other(model):
    result = model.transcribe(LIGHTS, top_k=3)
    best = result.windows[0].hypotheses[0]
    assert [top[0] for top in best.top_tokens] == list(
        zip(best.tokens, best.token_logprobs, strict=True)
    )
    assert result.segments[0].scores.avg_logprob == pytest.approx(np.mean(best.token_logprobs))
    assert best.raw_logits is None


def test_tokens_can_be_suppressed_and_capped(model):
    plain = tokens(model.transcribe(WEATHER, timestamps=False))
    assert plain[1] not in tokens(
        model.transcribe(WEATHER, timestamps=False, suppress_tokens=[plain[1]])
    )
    capped = model.transcribe(WEATHER, timestamps=False, max_new_tokens=3)
    assert tokens(capped) == plain[:3]
    assert "max_new_tokens cut" in capped.warnings[0]
    assert not model.transcribe(WEATHER, timestamps=False, max_new_tokens=len(plain)).warnings


@pytest.mark.parametrize("settings", [{}, {"draft_text": "the " * 500, "draft_length": 9}])
@pytest.mark.slow
def test_decoding_that_never_ends_stops_at_the_last_position(model, ids, settings):
    endless = {"suppress_tokens": [ids.eot], "temperature": 0, "timestamps": False}
    result = model.transcribe(LIGHTS, window="full", **endless, **settings)
    assert len(result.windows[0].hypotheses[0].tokens) == 448 - 4


def test_a_loop_is_stopped_early_and_written_once(model, ids):
    endless = {"suppress_tokens": [ids.eot], "temperature": 0, "timestamps": False}
    result = model.transcribe(LIGHTS, **endless)
    assert len(result.windows[0].hypotheses[0].tokens) < 200
    assert 1 <= result.text.count("kitchen") <= 2


def test_a_prompt_steers_the_text_and_a_long_one_is_trimmed(model):
    capitals = "TURN ON THE LIGHTS IN THE HALL. TURN OFF THE RADIO. TURN ON THE OVEN."
    shouted = model.transcribe(LIGHTS, prompt=capitals, temperature=0)
    assert shouted.text.isupper()
    assert not shouted.warnings
    tail = " ".join(["word"] * 223)
    long, trimmed = (
        model.transcribe(LIGHTS, prompt=p, temperature=0) for p in ("a " * 99 + tail, tail)
    )
    assert "trimmed to its last 223" in long.warnings[0]
    assert long.segments == trimmed.segments


@pytest.mark.parametrize(
    "bad",
    [
        {"language": "Klingon"}, {"window": "half"}, {"beam_size": 0}, {"beam_size": 1.5},
        {"temperature": -1}, {"temperature": float("nan")}, {"temperature": ()},
        {"temperature": float("inf")}, {"n_best": 2},
        {"task": None}, {"draft_length": -1}, {"prompt": "\udc80"},
    ],
)  # fmt: skip
def test_bad_options_are_refused_by_name(bad):
    with pytest.raises(OptionError, match=next(iter(bad))):
        Options(**bad)
