"""The real server, in a process of its own on loopback, and its official clients."""

import asyncio
import base64
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import read_event, write_event

from support import CLI, RATE

PAGE = "http://page.test:3000"


@dataclass
class Running:
    process: subprocess.Popen
    port: int
    wyoming_port: int
    log: str = ""  # once it has stopped

    def client(self, key="none"):
        import openai

        return openai.OpenAI(
            base_url=f"http://127.0.0.1:{self.port}/v1", api_key=key, max_retries=0, timeout=300,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )  # fmt: skip

    def metrics(self, key="none"):
        """The value of each sample, by its name and its labels' values."""
        address = f"http://127.0.0.1:{self.port}/metrics"
        text = self.client(key).get(address, cast_to=str)
        families = text_string_to_metric_families(text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    def realtime(self, key="none", **options):
        return self.client(key).realtime.connect(
            extra_query={"intent": "transcription"}, max_retries=0,
            websocket_connection_options={"proxy": None} | options,
        )  # fmt: skip


@contextmanager
def serving(model, *flags, program=CLI):
    command = [*program, "serve", "--model", model, "--port", 0, "--wyoming-port", 0, *flags]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            ports = re.findall(r"127\.0\.0\.1:(\d+)", line := process.stderr.readline())
            assert len(ports) == 2, line
            yield (running := Running(process, *map(int, ports)))
            process.terminate()
            running.log = log = process.communicate(timeout=60)[1]
            assert (process.returncode, "Traceback" in log) == (0, False), log
        finally:
            process.kill()


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def command(samples, rate=RATE, width=2, channels=1, language="en-US", **fields):
    """The Wyoming events of one request."""
    whole = (resampled(samples, rate) * 2**30).astype("<i4")
    pcm = whole.repeat(channels).view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    data, form = (pcm ^ 128 if width == 1 else pcm).tobytes(), (rate, width, channels)
    chunks = [AudioChunk(*form, data[at : at + 50_001]) for at in range(0, len(data), 50_001)]
    return [
        part.event()
        for part in (
            Transcribe(language=language, **fields),
            AudioStart(*form),
            *chunks,
            AudioStop(),
        )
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


@contextmanager
def wyoming_events(server):
    """Gives a function that sends events on one connection, and the events that come back."""
    with (
        socket.create_connection(("127.0.0.1", server.wyoming_port), timeout=120) as connection,
        connection.makefile("rwb") as file,
    ):

        def send(*events):
            for event in events:
                write_event(event, file)

        yield send, islice(iter(lambda: read_event(file), None), 1000)


def resampled(samples, rate):
    return np.interp(np.arange(0, len(samples), RATE / rate), np.arange(len(samples)), samples)


def append(connection, audio):
    """Sends samples, or bytes in the session's format, in pieces that split samples."""
    if not isinstance(audio, bytes):
        audio = (resampled(audio, 24000) * 32767).astype("<i2").tobytes()
    for at in range(0, len(audio), 4801):
        connection.input_audio_buffer.append(audio=base64.b64encode(audio[at : at + 4801]).decode())


def until(connection, ending):
    """The Realtime events up to the first whose type ends so, checked by the client's types."""
    events = []
    while not (events and events[-1].type.endswith(ending)):
        assert len(events) < 1000
        event = connection.parse_event(raw := connection._connection.recv(timeout=120))
        events.append(type(event).model_validate_json(raw))
        assert event.type != "error" or ending == "error", event
    return events
