"""With the official client."""

import asyncio
import json
import socket

import numpy as np
import pytest
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Describe, Info

from serving import eventually, serving
from support import LIGHTS, RATE, WEATHER, silence, talk
from whisperlite import read_audio


def command(samples, rate=RATE, width=2, channels=1, language="en-US"):
    times = np.arange(0, len(samples), RATE / rate)
    whole = (np.interp(times, np.arange(len(samples)), samples) * 2**30).astype("<i4")
    pcm = whole.repeat(channels).view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    data, form = (pcm ^ 128 if width == 1 else pcm).tobytes(), (rate, width, channels)
    chunks = [AudioChunk(*form, data[at : at + 50_001]) for at in range(0, len(data), 50_001)]
    return [
        part.event()
        for part in (Transcribe(language=language), AudioStart(*form), *chunks, AudioStop())
    ]


def converse(server, *requests):
    """The reply to each request, on one connection. A function among the events is called."""

    async def talk_to():
        replies = []
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client, asyncio.timeout(120):
            for events in requests:
                for event in events:
                    await (
                        asyncio.to_thread(event) if callable(event) else client.write_event(event)
                    )
                replies.append(await client.read_event())
        return replies

    return asyncio.run(talk_to())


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
        (command(silence(1), language="elvish"), "invalid_value"),
        (command(silence(21), 8000, 1), "audio_too_long"),
        (command(silence(19), 48000), "upload_too_large"),
        (command(silence(1))[:-1], "idle_timeout"),
    ],
)
def test_a_refusal_is_an_error_event(strict, events, code):
    (reply,) = converse(strict, events)
    assert Error.from_event(reply).code == code


def test_a_declared_payload_is_refused_before_it_is_sent(strict):
    with socket.create_connection(("127.0.0.1", strict.wyoming_port), timeout=30) as connection:
        connection.sendall(
            json.dumps({"type": "audio-chunk", "payload_length": 10**10}).encode() + b"\n"
        )
        assert b"upload_too_large" in connection.makefile("rb").read()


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
