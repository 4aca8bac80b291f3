"""Windows and recordings side by side give what they give one after another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import whisperlite
from support import LIGHTS, RATE, TRAIN, WEATHER, silence, speech, talk
from whisperlite import AudioError, OptionError, read_audio
from whisperlite.whisper.recognizer import Recognizer


@pytest.fixture(scope="module")
def three(bundle):
    return whisperlite.load(bundle(), threads=3)


@pytest.fixture
def requests(monkeypatch):
    """Each request to decode, with the worker's copy of the graphs."""
    seen, decode = [], Recognizer.decode
    monkeypatch.setattr(Recognizer, "decode", lambda *a: seen.append(a[:2]) or decode(*a))
    return seen


def test_a_recording_runs_on_several_workers_and_gives_the_same_result(model, three, requests):
    segments = []
    result = three.transcribe(talk(6), word_timestamps=True, on_segment=segments.append)
    assert len({worker for worker, _ in requests}) > 1
    assert result == model.transcribe(talk(6), word_timestamps=True)
    assert tuple(segments) == result.segments


def test_a_lone_clip_and_a_stream_get_all_threads(three, requests):
    three.transcribe(LIGHTS)
    stream = three.stream()
    stream.feed(read_audio(LIGHTS))
    assert {worker.network.threads for worker, _ in requests} == {3}


def test_a_lone_word_keeps_the_language_of_the_window_before_it(three):
    german = read_audio(speech("multilingual/fleurs-de-000.ogg"))
    word = read_audio(LIGHTS)[: RATE * 7 // 10]
    assert three.transcribe(word).language == "en"
    result = three.transcribe(np.concatenate([german, silence(31), word]))
    assert result.windows[-1].start > 31
    assert {segment.language for segment in result.segments} == {"de"}


@pytest.mark.parametrize("conditions", [None, True])
def test_every_window_has_the_prompt_and_earlier_text_only_on_request(model, requests, conditions):
    model.transcribe(talk(3), prompt="Forecast.", condition_on_previous_text=conditions)
    contexts = [worker.tokenizer.decode(request.context) for worker, request in requests]
    assert contexts[0] == " Forecast."
    assert contexts[-1].startswith(" Forecast.")
    assert ("weather" in contexts[-1]) == bool(conditions)


def test_many_recordings_come_in_order_in_any_form(model, three):
    inputs = [talk(3), WEATHER, LIGHTS.read_bytes(), silence(1), TRAIN]
    assert list(three.transcribe_many(iter(inputs))) == list(map(model.transcribe, inputs))
    with pytest.raises(OptionError, match="give a list"):
        three.transcribe_many(str(LIGHTS))


def test_an_error_waits_for_its_turn(three):
    def inputs():
        yield from (LIGHTS, b"not audio", WEATHER)
        raise KeyError

    jobs = three.jobs(inputs())
    assert "kitchen" in next(jobs).transcript().text
    with pytest.raises(AudioError, match="not audio"):
        next(jobs).transcript()
    assert "weather" in next(jobs).transcript().text
    with pytest.raises(KeyError):
        next(jobs)


def test_an_endless_list_is_read_only_a_little_ahead(three):
    taken = []

    def endless():
        while True:
            taken.append(1)
            yield LIGHTS

    assert "kitchen" in next(three.transcribe_many(endless())).text
    assert len(taken) < 20


def test_an_urgent_clip_in_the_middle_of_a_window_changes_neither_text(model, monkeypatch):
    expected = model.transcribe(talk(1)), model.transcribe(LIGHTS)
    decode, queued, urgent = Recognizer.decode, threading.Event(), []
    submit = model._backend.pool.submit

    def interrupted(*arguments):
        if not urgent:
            monkeypatch.setattr(model._backend.pool, "submit", noting)
            urgent.append(threads.submit(model.transcribe, LIGHTS, priority=1))
            assert queued.wait(30)
        return decode(*arguments)

    def noting(*arguments, **settings):
        task = submit(*arguments, **settings)
        queued.set()
        return task

    monkeypatch.setattr(Recognizer, "decode", interrupted)
    with ThreadPoolExecutor(1) as threads:
        assert (model.transcribe(talk(1)), urgent[0].result()) == expected


@pytest.mark.slow
def test_one_model_serves_several_threads(model, three):
    inputs = [WEATHER, TRAIN, LIGHTS, talk(3)] * 2
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(three.transcribe, inputs))
    assert results == [model.transcribe(audio) for audio in inputs[:4]] * 2
