"""Templates against audio: through `choose`, `transcribe` and `listen`."""

import csv
import json

import numpy as np
import pytest

from support import LIGHTS, RATE, ROOT, WEATHER, WEATHER_TEXT, fault, run, silence, speech, wer
from whisperlite import Sentences, read_audio
from whisperlite.commands.utterances import utterances

EXAMPLE = ROOT / "examples" / "sentences.yaml"
TEXT, SLOTS = "turn off the lights in the kitchen", {"state": "off", "room": "kitchen"}


def one_intent(*sentences, language="en", **lists):
    intents = {"Do": {"data": [{"sentences": list(sentences)}]}}
    return Sentences.load({"language": language, "intents": intents, "lists": lists})


def test_a_command_has_its_intent_and_slots(model):
    choice = model.choose(LIGHTS, Sentences.load(EXAMPLE))
    assert (choice.text, choice.intent, choice.slots, choice.heard) == (TEXT, "Switch", SLOTS, None)
    assert choice.probabilities == {one.text: one.probability for one in choice.alternatives}
    assert 0.9 < choice.alternatives[0].probability <= sum(choice.probabilities.values()) <= 1


def test_other_speech_is_refused_with_what_was_heard(model):
    choice = model.choose(WEATHER, Sentences.load(EXAMPLE))
    assert (choice.text, choice.intent, choice.slots) == (None, None, {})
    assert wer(WEATHER_TEXT, choice.heard) < 0.1
    assert model.choose(silence(1), Sentences.load(EXAMPLE)).heard == ""


def test_a_command_that_the_speech_goes_beyond_is_refused(model):
    assert model.choose(LIGHTS, one_intent("turn off the lights")).text is None


def test_a_wildcard_takes_any_words_but_yields_to_a_list(model):
    lists = {"thing": {"wildcard": True}, "room": {"values": ["kitchen"]}}
    sentences = "turn off {thing}", "turn off {thing} in the {room}"
    alone = model.choose(LIGHTS, one_intent(sentences[0], **lists))
    assert wer("the lights in the kitchen", alone.slots["thing"]) <= 0.2
    both = model.choose(LIGHTS, one_intent(*sentences, **lists))
    assert both.slots == {"thing": "the lights", "room": "kitchen"}


def test_a_command_that_the_fitted_window_loses_is_found_on_the_full_one(base):
    phrases = [f"set a timer for {minutes} minutes" for minutes in range(1, 61)]
    assert base.choose(fault("sixteen-minutes.flac"), phrases).text == phrases[15]


@pytest.mark.parametrize("clip", ["en-09", "en-10", "en-11", "en-13"])
def test_a_near_miss_is_no_command(base, clip):
    """They say 50 for 15, "3 hours and 10" for 10, 5 for 50, and "off" for "on"."""
    sentences = Sentences.load(fault(f"near-miss-{clip}.json"))
    choice = base.choose(speech("home") / f"{clip}.flac", sentences)
    assert choice.text is None
    assert choice.alternatives[0].probability < 0.5


def test_real_orders_have_every_slot_right(base):
    folder = speech("orders")
    sentences = Sentences.load(folder / "sentences.yaml")
    for row in list(csv.DictReader((folder / "metadata.csv").read_text().splitlines()))[:3]:
        assert base.choose(folder / row["file_name"], sentences).slots == json.loads(row["slots"])


def test_transcribe_takes_templates(bundle):
    command = "transcribe", LIGHTS, "--model", bundle(), "--sentences", EXAMPLE, "--format", "json"
    assert json.loads(run(*command)[1])["slots"] == SLOTS


def test_listen_prints_commands_and_logs_other_speech(bundle):
    audio = np.concatenate([read_audio(WEATHER), silence(1.5), read_audio(LIGHTS)])
    pcm = (audio * 32767).astype("<i2").tobytes()
    status, out, log = run("listen", "--model", bundle(), "--sentences", EXAMPLE, input=pcm)
    assert (status, out) == (0, f"{TEXT}\n")
    assert "heard: the weather" in log.lower()


@pytest.mark.parametrize("size", [777, 10**6])
def test_utterances_are_cut_at_pauses_whatever_the_chunks(size):
    said = read_audio(LIGHTS)
    audio = np.concatenate([silence(2), said, silence(3), said, silence(0.3), said])
    chunks = (audio[at : at + size] for at in range(0, len(audio), size))
    found = list(utterances(chunks, RATE, 30 * RATE))
    second = 5 * RATE + len(said)
    expected = [2 * RATE, 2 * RATE + len(said), second, len(audio)]
    assert [at for stretch, _ in found for at in stretch] == pytest.approx(expected, abs=0.5 * RATE)
    assert all(np.array_equal(samples, audio[slice(*stretch)]) for stretch, samples in found)


def test_speech_with_no_pause_is_cut_and_none_of_it_is_lost():
    said = read_audio(WEATHER)
    found = [stretch for stretch, _ in utterances([said], RATE, 2 * RATE)]
    assert max(stretch.length for stretch in found) <= 2 * RATE
    assert sum(stretch.length for stretch in found) > len(said) - RATE
