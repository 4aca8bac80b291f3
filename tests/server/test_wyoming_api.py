"""With the official client."""

import asyncio
import socket
import time
from itertools import takewhile

import numpy as np
import pytest
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event, read_event
from wyoming.info import Describe, Info

from serving import command, converse, eventually, serving, wyoming_events
from support import LIGHTS, RATE, WEATHER, silence, talk
from whisperlite import read_audio
from whisperlite.server.wyoming_events import raw_event


def test_describe_then_several_commands(server):
    lights, nothing = read_audio(LIGHTS), [AudioStart(RATE, 2, 1).event(), AudioStop().event()]
    info, *replies = converse(
        server, [Describe().event()], command(lights), nothing, command(lights)
    )
    ((model,),) = (program.models for program in Info.from_event(info).asr)
    assert model.installed
    assert {"en", "de", "zh"} < {*model.languages}
    assert ["kitchen" in Transcript.from_event(reply).text for reply in replies] == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("form", [(8000, 1, 1), (44100, 2, 2), (22050, 3, 1), (48000, 4, 6)])
def test_any_rate_width_and_channels(server, form):
    (reply,) = converse(server, command(read_audio(LIGHTS), *form))
    assert "off the lights" in Transcript.from_event(reply).text


@pytest.mark.parametrize(
    ("events", "code"),
    [
        ([AudioChunk(0, 2, 1, b"ab").event()], "invalid_audio"),
        ([AudioChunk(rate, 2, 1, b"ab").event() for rate in (8000, RATE)], "invalid_audio"),
        ([Event("audio-chunk", {"rate": "fast"})], "invalid_event"),
        ([Event("transcribe", {"language": 7})], "invalid_event"),
        (command(silence(1), language="elvish"), "invalid_value"),
        (command(silence(21), 8000, 1), "audio_too_long"),
        (command(silence(19), 48000), "upload_too_large"),
        (command(silence(1))[:-1], "idle_timeout"),
    ],
)
def test_a_refusal_is_an_error_event(strict, events, code):
    (reply,) = converse(strict, events)
    assert Error.from_event(reply).code == code


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b'{"type": "audio-chunk", "payload_length": 10000000000}\n', "upload_too_large"),
        (b'{"type": "ping", "data_length": 10000000000}\n', "invalid_event"),
        (b'{"type": "ping", "data_length": 2}\n[]', "invalid_event"),
        (b'{"type": "ping", "payload_length": -1}\n', "invalid_event"),
        (b'{"data": {}}\n', "invalid_event"),
        (b"POST / HTTP/1.1\r\n", "invalid_event"),
        (b'{"type": "\xff"}\n', "invalid_event"),
        (b" " * 100_000, "invalid_event"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_malformed_or_oversized_event_gets_an_error_event(strict, sent, code):
    with socket.create_connection(("127.0.0.1", strict.wyoming_port), timeout=30) as connection:
        connection.sendall(sent)
        assert Error.from_event(read_event(connection.makefile("rb"))).code == code


ASKING = {"context": {"stream": True}}


def test_a_client_that_has_not_asked_gets_no_captions(server):
    def pause():
        time.sleep(1)  # captions would have begun after half of this
        assert not server.metrics().get(("whisperlite_admitted", "live"))

    *speaking, stop = command(read_audio(LIGHTS))
    (reply,) = converse(server, [*speaking, pause, stop])
    assert (reply.type, "kitchen" in reply.data["text"]) == ("transcript", True)


def test_a_client_that_stops_sending_still_gets_its_transcript(server):
    with socket.create_connection(("127.0.0.1", server.wyoming_port), timeout=120) as connection:
        connection.sendall(b"".join(map(raw_event, command(talk(3)))))
        connection.shutdown(socket.SHUT_WR)
        assert read_event(connection.makefile("rb")).data["text"].count("journey") == 3


def test_live_audio_gets_its_text_before_it_stops(server):
    *speaking, stop = command(read_audio(WEATHER), 22050, 3, 2, **ASKING)
    with wyoming_events(server) as (send, events):
        send(Describe().event(), *speaking)
        assert Info.from_event(next(events)).asr[0].supports_transcript_streaming
        assert next(events).type == "transcript-start"
        assert any("cold and clear" in chunk.data["text"] for chunk in events)
        send(stop)
        *chunks, transcript = takewhile(lambda event: event.type != "transcript-stop", events)
    assert {chunk.type for chunk in chunks} <= {"transcript-chunk"}
    assert (transcript.type, "from the north" in transcript.data["text"]) == ("transcript", True)


def test_long_audio_is_streamed_and_each_chunk_replaces_the_last(server):
    with wyoming_events(server) as (send, events):
        send(*command(np.concatenate([talk(1), silence(3)]), **ASKING))
        start, *chunks, transcript = takewhile(lambda e: e.type != "transcript-stop", events)
    assert start.type == "transcript-start"
    assert chunks[-1].data["text"] == transcript.data["text"]
    assert transcript.data["text"].count("kitchen") == 1


SENTENCES = """
language: en
intents:
  TurnOff:
    data:
      - sentences: ["(turn|switch) off [the] lights in [the] {room}"]
lists:
  room:
    values: [kitchen, bedroom]
"""


def test_sentences_with_a_fallback_and_the_log_of_what_was_heard(bundle, tmp_path):
    (sentences := tmp_path / "sentences.yaml").write_text(SENTENCES)
    lights, weather = command(read_audio(LIGHTS)), read_audio(WEATHER)
    long = command(np.concatenate([weather, silence(30)]))
    with serving(bundle(), "--sentences", sentences, "--fallback", "--log-speech") as running:
        replies = converse(running, lights, lights, command(weather), long)
    first, again, *others = (reply.data["text"] for reply in replies)
    assert first == again == "turn off the lights in the kitchen"
    assert ["cold and clear" in text for text in others] == [True, True]
    assert running.log.count(f'heard "{first}" (TurnOff, room=kitchen') == 2
    assert f'heard "{others[0]}", which is no command' in running.log


def test_phrases_and_a_command_that_sigterm_interrupts(bundle, tmp_path):
    (phrases := tmp_path / "phrases.txt").write_text("Stop\nTurn off the lights in the KITCHEN\n")
    lights = command(read_audio(LIGHTS))
    with serving(bundle(), "--phrases", phrases) as running:
        idle = socket.create_connection(("127.0.0.1", running.wyoming_port), timeout=30)

        def stop():
            running.process.terminate()
            assert idle.recv(1) == b""

        begun, rest = [*lights[:-1], Describe().event()], [stop, lights[-1]]
        other, _, last = converse(running, command(read_audio(WEATHER)), begun, rest)
        assert (other.data["text"], last.data["text"]) == ("", "Turn off the lights in the KITCHEN")
        assert running.process.wait(60) == 0
        idle.close()
    assert running.log.count("route=wyoming status=200") == 2
    assert not any(word in running.log.lower() for word in ("weather", "kitchen"))


@pytest.mark.slow
def test_a_client_that_leaves_frees_the_model(bundle):
    def is_refused():
        return converse(running, command(silence(16)))[0].type == "error"

    async def leave():
        async with AsyncTcpClient("127.0.0.1", running.wyoming_port) as client:
            for event in command(talk(140)):
                await client.write_event(event)
            await asyncio.sleep(1)  # so that it, and no probe, takes the free lane
            assert await asyncio.to_thread(eventually, is_refused)

    with serving(bundle(), "--max-queue", 0) as running:
        asyncio.run(leave())
        assert eventually(lambda: not is_refused())
