import json
import random
from itertools import count, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whisperlite
from support import LIGHTS, RATE, WEATHER, run, silence, speech, talk
from whisperlite import AudioError, OptionError
from whisperlite.commands.chooser import vocabulary_of
from whisperlite.commands.keys import key_of
from whisperlite.engine.encoder import Encoder
from whisperlite.evaluation import load_clips

SAID = "Turn off the lights in the kitchen."
NEAR = ["turn off", "turn off the lights", "turn on the lights in the kitchen", "stop"]


def test_the_whole_phrase_wins_over_its_beginnings_and_its_extensions(model):
    choice = model.choose(LIGHTS, [*NEAR, SAID, SAID + " And the hall."])
    assert choice.text == SAID
    assert list(choice.probabilities) == [*NEAR, SAID, SAID + " And the hall."]
    assert 0.9 < choice.probabilities[SAID] <= sum(choice.probabilities.values()) <= 1


def test_a_phrase_that_differs_in_one_word_is_refused(base):
    choice = base.choose(LIGHTS, ["turn on the lights in the kitchen"])
    assert (choice.text, key_of(choice.heard)) == (None, key_of(SAID))


def test_case_and_punctuation_change_nothing(model):
    shouted = "TURN OFF, the lights (in the kitchen)!!"
    plain, other = (model.choose(LIGHTS, [*NEAR, phrase]) for phrase in (SAID, shouted))
    assert other.text == shouted
    assert list(other.probabilities.values()) == list(plain.probabilities.values())


@given(st.text("aBéÉßзЖ語が ,.!'-", max_size=12))
def test_the_keys_of_any_tokens_add_up_to_the_key_of_their_text(model, text):
    backend = model._backend
    tokens = backend.tokenizer.encode(text.lower())
    assert b"".join(vocabulary_of(backend).keys[token] for token in tokens) == key_of(text)


def test_other_sounds_are_none_unless_the_threshold_is_zero(model):
    noise = np.random.default_rng(0).normal(0, 0.1, 2 * RATE).astype(np.float32)
    for audio in (WEATHER, noise, silence(1), LIGHTS):
        assert model.choose(audio, NEAR[:2]).text is None
    assert model.choose(WEATHER, NEAR, threshold=0).text in NEAR
    assert model.choose(LIGHTS, [SAID], threshold=1).text is None


def test_a_thousand_phrases_take_one_encoding(model, monkeypatch):
    words = "on off up down", "lights lamp fan heat radio", "kitchen hall attic shed den"
    phrases = [
        f"{start} turn {way} the {thing} in the {room}".strip()
        for way, thing, room in product(*map(str.split, words))
        for start in (
            "",
            *["please", "now", "just", "so", "then", "and", "okay", "hey", "now,please"],
        )
    ]
    calls, encode = count(), Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda *given: (next(calls), encode(*given))[1])
    assert model.choose(LIGHTS, phrases).text == "turn off the lights in the kitchen"
    assert (len(phrases), next(calls)) == (1000, 1)


def test_a_static_bundle_chooses_too(bundle):
    assert whisperlite.load(bundle(target="tflite-2.14")).choose(LIGHTS, [*NEAR, SAID]).text == SAID


@pytest.mark.parametrize(
    ("phrases", "cause"),
    [
        ([], "no phrases"),
        ("stop", "is a str"),
        (None, "give a list"),
        (map(str, count()), "too many"),
        (["a" * 201], "200 characters"),
        (["..."], "not words"),
        ([3], "not a phrase"),
        (["volume 1 5", "volume 15"], "differ only in punctuation"),
    ],
)
def test_a_list_that_cannot_work_is_refused(model, phrases, cause):
    with pytest.raises(OptionError, match=cause):
        model.choose(LIGHTS, phrases)


def test_long_audio_is_refused_and_not_cut(model):
    with pytest.raises(AudioError, match="over 30 s"):
        model.choose(talk(3), NEAR)


@pytest.mark.slow
def test_real_words_are_chosen_and_others_refused(base):
    clips = load_clips(speech("words"))[::3]
    listed = random.Random(0).sample(sorted({clip.text for clip in clips}), 20)
    results = [(clip.text, base.choose(clip.audio, listed).text) for clip in clips]
    assert np.mean([chosen == said for said, chosen in results if said in listed]) > 0.85
    assert np.mean([chosen is None for said, chosen in results if said not in listed]) > 0.6


@pytest.mark.slow
def test_other_scripts(base):
    clips = [c for c in load_clips(speech("multilingual")) if c.language in ("zh", "ja", "de")]
    clips = list({clip.language: clip for clip in clips[::-1]}.values())
    texts = [base.transcribe(clip.audio).text[:200] for clip in clips]
    assert [base.choose(clip.audio, texts).text for clip in clips] == texts


def test_the_command_reads_a_list_as_editors_save_it(bundle, tmp_path):
    (file := tmp_path / "phrases.txt").write_bytes(f"\ufeff{SAID} \r\n\r\nstop\r\n".encode())
    command = "transcribe", LIGHTS, WEATHER, "--model", bundle(), "--phrases", file
    assert run(*command)[:2] == (0, f"{SAID}\n\n")
    first, second = map(json.loads, run(*command, "--format", "json")[1].splitlines())
    assert (first["file"], list(first["probabilities"])) == (str(LIGHTS), [SAID, "stop"])
    assert second["text"] is None
    file.write_text(SAID, encoding="utf-16")
    assert run(*command)[:2] == (0, f"{SAID}\n\n")
