"""With the official client."""

import base64
import json
from contextlib import suppress

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from serving import PAGE, append, eventually, resampled, until
from support import LIGHTS, RATE, WEATHER, silence, write_audio
from whisperlite import Caption, read_audio
from whisperlite.server.realtime_forms import Settings, TurnDetection, parse_event
from whisperlite.server.realtime_turns import Turn, TurnDetector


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
    first, second = ([e for e in events if not hasattr(e, "delta")] for events in turns)
    assert second[-3].previous_item_id == first[-1].item_id
    assert first[0].audio_start_ms < 1500 < first[-4].audio_end_ms <= second[0].audio_start_ms


@pytest.mark.parametrize(("milliseconds", "count"), [(400, 2), (2500, 1)])
def test_silence_duration_ms_sets_the_pause_that_ends_a_turn(server, milliseconds, count):
    lights = read_audio(LIGHTS)
    with server.realtime() as connection:
        rule = {"type": "server_vad", "silence_duration_ms": milliseconds}
        configure(connection, turn_detection=rule)
        settings = until(connection, "updated")[-1].session.audio.input
        assert settings.turn_detection.silence_duration_ms == milliseconds
        append(connection, np.concatenate([lights, silence(1.2), lights, silence(3)]))
        texts = [until(connection, "completed")[-1].transcript for _ in range(count)]
    assert [text.count("kitchen") for text in texts] == [2 // count] * count


def test_speech_started_comes_within_a_third_of_a_second_of_speech(server):
    lights = read_audio(LIGHTS)
    onset = np.flatnonzero(abs(lights) > 0.02)[0]
    with server.realtime() as connection:
        append(connection, np.concatenate([silence(1), lights[onset : onset + RATE // 3]]))
        assert 600 < until(connection, "speech_started")[-1].audio_start_ms < 900


def turns_of(audio, chunk, **rule):
    detector, turns = TurnDetector(0), []
    chunks = np.split(audio, range(chunk, len(audio), chunk))
    is_open = False
    for speech in (s for some in chunks for s in detector.feed(some, TurnDetection(**rule))):
        end = speech.start + len(speech.samples)
        assert np.array_equal(speech.samples, audio[speech.start : end])
        start, before = turns.pop() if is_open else (speech.start, speech.start)
        assert before == speech.start
        turns.append((start, end))
        is_open = not speech.ends_turn
    return np.array(turns)


def test_turns_follow_the_settings_and_not_the_chunks():
    lights = read_audio(LIGHTS)
    audio = np.concatenate([silence(1), lights, silence(3), lights, silence(2)])
    usual = turns_of(audio, len(audio))
    assert usual.shape == (2, 2)
    assert np.array_equal(turns_of(audio, 1001), usual)
    tight = turns_of(audio, RATE, prefix_padding_ms=100, silence_duration_ms=500)
    assert (tight - usual) / RATE == pytest.approx(np.array([[0.2, -0.5]] * 2), abs=0.033)
    assert turns_of(audio, RATE, threshold=1).size == 0


def test_only_waiting_audio_counts_against_the_upload_limit(strict):
    six_seconds = base64.b64encode(bytes(6 * 48000)).decode()
    with strict.realtime("secret") as connection:
        configure(connection, turn_detection=None)
        for _ in range(5):  # 1.4 MB, where the limit is 0.5
            connection.input_audio_buffer.append(audio=six_seconds)
            connection.input_audio_buffer.commit()
            assert until(connection, "completed")[-1].usage.seconds == pytest.approx(6, abs=0.01)


def test_a_client_that_stops_reading_loses_its_place(strict):
    def streams():
        return strict.metrics("secret")["whisperlite_admitted", "live"]

    echoed = update(transcription={"prompt": "Hello. " * 9000})
    with strict.realtime("secret", max_queue=1, close_timeout=0) as connection:
        with suppress(ConnectionClosed):
            for _ in range(400):  # whose replies are more than the sockets hold
                connection.send_raw(json.dumps(echoed))
        assert eventually(lambda: streams() == 0)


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
        append(connection, b"\xd5" * 800)  # silence in A-law
        connection.input_audio_buffer.commit()
        created, updated, _, item = (json.loads(connection.recv_bytes()) for _ in range(4))
    assert item["type"] == "conversation.item.created"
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
        (update(turn_detection={"silence_duration_ms": -1}), "invalid_value"),
        (update(transcription={"prompt": "a" * 70_000}), "text_too_long"),
        (update(transcription={"keywords": ["keyword"] * 100_000}), "text_too_long"),
    ]
    with server.realtime() as connection:
        for event, code in cases:
            connection.send_raw(json.dumps(event | {"event_id": "mine"}))
            error = until(connection, "error")[-1].error
            assert (error.code, error.event_id) == (code, "mine")
        for text in ("{", json.dumps({"type": "response.create", "event_id": "a" * 513})):
            connection.send_raw(text)
            error = until(connection, "error")[-1].error
            assert (error.code, error.event_id) == ("invalid_event", None)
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
        parse_event(json.dumps(update(**fields)).encode())
    )
    assert settings.options() == expected


@pytest.mark.parametrize(
    ("model", "detects"), [("gpt-4o-transcribe", True), ("gpt-realtime-whisper-2026-05", False)]
)
def test_some_models_and_their_snapshots_have_no_turn_detection(model, detects):
    event = parse_event(json.dumps(update(transcription={"model": model})).encode())
    assert bool(Settings().updated(event).turn_detection) == detects


def test_a_turn_that_spans_two_streams_keeps_its_words_apart():
    turn = Turn(0, is_detected=False, has_logprobs=False)
    for stream, text in enumerate(("Hello", "there")):
        list(turn.deltas([Caption(text, "", 2, True)], stream))
    assert turn.completed()["transcript"] == "Hello there"
