"""With the official client."""

import json

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from serving import PAGE, append, resampled, until
from support import LIGHTS, WEATHER, silence, write_audio
from whisperlite import Caption, Word, read_audio
from whisperlite.server.realtime_forms import Settings, parse_event
from whisperlite.server.realtime_turns import Turns


def configure(connection, include=None, **fields):
    session = {"type": "transcription", "audio": {"input": fields}, "include": include}
    connection.session.update(session=session)


def kinds(events):
    return [event.type.rpartition(".")[2] for event in events if not event.type.endswith("delta")]


def test_a_pause_ends_a_turn_whose_deltas_add_up_to_its_transcript(server, bundle):
    with server.realtime() as connection:
        configure(connection, transcription={"model": "gpt-4o-transcribe", "language": "en"})
        created, updated = until(connection, "session.updated")
        assert created.type == "session.created"
        assert updated.session.audio.input.transcription.model == bundle().name
        turns = []
        for file in (WEATHER, LIGHTS):
            append(connection, np.concatenate([silence(1), read_audio(file), silence(2)]))
            turns.append(until(connection, "completed"))
    for events, word in zip(turns, ("weather", "kitchen"), strict=True):
        whole = "speech_started", "speech_stopped", "committed", "added", "completed"
        assert tuple(kinds(events)) == whole
        assert len({getattr(event, "item_id", None) or event.item.id for event in events}) == 1
        assert "".join(getattr(event, "delta", "") for event in events) == events[-1].transcript
        assert word in events[-1].transcript
        assert [language.code for language in events[-1].languages] == ["en"]
    first, second = turns
    assert second[-3].previous_item_id == first[-1].item_id
    assert first[0].audio_start_ms < 1500 < first[-4].audio_end_ms <= second[0].audio_start_ms


def test_text_comes_before_a_commit_and_cleared_audio_gives_none(server):
    with server.realtime() as connection:
        configure(connection, ["item.input_audio_transcription.logprobs"], turn_detection=None)
        append(connection, read_audio(LIGHTS)[:8000])
        connection.input_audio_buffer.clear()
        until(connection, "cleared")
        append(connection, np.concatenate([read_audio(WEATHER), silence(2)]))
        early = until(connection, "delta")
        connection.input_audio_buffer.commit()
        events = early + until(connection, "completed")
    assert kinds(events) == ["committed", "added", "completed"]
    assert events[-1].transcript.lower().startswith("the weather")
    assert "".join(entry.token for entry in events[-1].logprobs).strip() == events[-1].transcript


@pytest.mark.parametrize(("kind", "codec"), [("audio/pcmu", "mulaw"), ("audio/pcma", "alaw")])
def test_telephone_audio(server, tmp_path, kind, codec):
    samples = resampled(read_audio(LIGHTS), 8000).astype(np.float32)
    file = write_audio(tmp_path / "a", samples, f"pcm_{codec}", codec, rate=8000)
    with server.realtime() as connection:
        configure(connection, format={"type": kind}, turn_detection=None)
        append(connection, file.read_bytes())
        connection.input_audio_buffer.commit()
        assert "off the lights" in until(connection, "completed")[-1].transcript


def test_the_beta_clients_update(server):
    options = {"websocket_connection_options": {"proxy": None}}
    client = server.client().with_options(websocket_base_url=f"ws://127.0.0.1:{server.port}/v1")
    with client.beta.realtime.connect(model="whisper-1", **options) as connection:
        session = {"input_audio_format": "g711_alaw", "turn_detection": None}
        connection.transcription_session.update(session=session)
        created, updated = (json.loads(connection.recv_bytes()) for _ in range(2))
    assert (created["type"], updated["type"]) == (
        "transcription_session.created",
        "transcription_session.updated",
    )
    settings = updated["session"]["audio"]["input"]
    assert (settings["format"], settings["turn_detection"]) == ({"type": "audio/pcma"}, None)


def update(**fields):
    return {"type": "session.update", "session": {"audio": {"input": fields}}}


def test_a_bad_event_gets_an_error_and_the_session_goes_on(server):
    cases = [
        ({"type": "response.create"}, "invalid_event"),
        ({"type": "input_audio_buffer.append", "audio": "not base64"}, "invalid_event"),
        ({"type": "input_audio_buffer.commit"}, "input_audio_buffer_commit_empty"),
        (update(format={"type": "audio/opus"}), "invalid_event"),
        (update(transcription={"language": "elvish"}), "invalid_value"),
    ]
    with server.realtime() as connection:
        for event, code in cases:
            connection.send_raw(json.dumps(event | {"event_id": "mine"}))
            error = until(connection, "error")[-1].error
            assert (error.code, error.event_id) == (code, "mine")
        connection.send_raw("{")
        assert until(connection, "error")[-1].error.code == "invalid_event"
        configure(connection)
        assert until(connection, "updated")[-1].session.audio.input.transcription.language is None


@pytest.mark.parametrize(
    ("key", "origin", "status"), [("wrong", None, 401), ("secret", "http://other.test", 403)]
)
def test_the_handshake_checks_the_key_and_the_origin(strict, key, origin, status):
    with pytest.raises(InvalidStatus) as raised, strict.realtime(key, origin=origin):
        pass
    assert raised.value.response.status_code == status


def test_a_page_gives_its_key_as_a_subprotocol_and_may_pause(strict):
    options = {"origin": PAGE, "subprotocols": ["realtime", "openai-insecure-api-key.secret"]}
    with strict.realtime("wrong", **options) as connection:
        until(connection, "session.created")
        assert connection._connection.subprotocol == "realtime"
        with pytest.raises(TimeoutError):  # and not closed, although the idle timeout is 1 s
            connection._connection.recv(timeout=1.5)
        connection.input_audio_buffer.append(audio="A" * 700_000)
        assert until(connection, "error")[-1].error.code == "upload_too_large"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"language": "de", "prompt": "Hi"}),
        ({"transcription": {"prompt": "", "delay": "high"}}, {"language": "de", "latency": 3}),
        ({"transcription": {"language": "auto"}}, {"prompt": "Hi"}),
        ({"transcription": {"languages": ["fr"]}}, {"languages": ["fr"], "prompt": "Hi"}),
    ],
)
def test_an_update_keeps_what_it_leaves_out(fields, expected):
    settings = Settings(language="de", prompt="Hi").updated(
        parse_event(json.dumps(update(**fields)))
    )
    assert settings.options() == {"sample_rate": 24000, "vad": True} | expected


def test_tentative_text_starts_a_turn_which_ends_if_none_settles():
    turns = Turns()
    captions = [Caption("", "", 5), Caption("", "Uh", 5.5), Caption("", "", 6), Caption("", "", 8)]
    quiet, (started,), waiting, ended = (list(turns.caption(c, 10)) for c in captions)
    assert (quiet, waiting, started["audio_start_ms"]) == ([], [], 14500)
    assert (ended[-1]["transcript"], turns.is_open) == ("", False)


def test_a_turn_that_spans_two_streams_keeps_its_words_apart():
    turns = Turns()
    for offset, text in ((0, "Hello"), (2, "there")):
        list(turns.text(Caption(text, "", 2, True, (Word(0, 1, text, 1),)), offset))
    assert list(turns.commit(4))[-1]["transcript"] == "Hello there"
