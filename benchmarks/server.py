"""The server on loopback: a command's latency beside wyoming-faster-whisper, and a mixed load."""

from __future__ import annotations

import asyncio
import random
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import openai
from prometheus_client.parser import text_string_to_metric_families
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient

from peer_models import model_for
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from workspace import CLI, THREADS, arguments, bundle, clips, cpu

HOST, _CLIENTS, _CHUNK = "127.0.0.1", 8, 2048
_PEERS = {"peer": "", "peer, greedy": "--beam-size 1"}
_FORMATS = "json", "text", "srt", "vtt", "verbose_json", "stream"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(command: str, port: int, *paths: str) -> Iterator[None]:
    """Runs a server, and waits until it listens."""
    with subprocess.Popen([*paths, *command.split()], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


def client_of(port: int) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=f"http://{HOST}:{port}/v1", api_key="none", max_retries=0,
        http_client=openai.DefaultAsyncHttpxClient(trust_env=False),
    )  # fmt: skip


async def say(port: int, clip: Clip) -> tuple[str, float]:
    """Returns the text, and the seconds from the end of the audio."""
    pcm, form = (clip.read() * 32767).astype("<i2").tobytes(), (SAMPLE_RATE, 2, 1)
    async with AsyncTcpClient(HOST, port) as client:
        await client.write_event(Transcribe(language="en").event())
        await client.write_event(AudioStart(*form).event())
        for at in range(0, len(pcm), _CHUNK):
            await client.write_event(AudioChunk(*form, pcm[at : at + _CHUNK]).event())
        await asyncio.sleep(0.1)  # a speaker is slower than this, so the server has caught up
        began = time.perf_counter()
        await client.write_event(AudioStop().event())
        while (event := await client.read_event()) and not Transcript.is_type(event.type):
            pass
        assert event is not None
        return Transcript.from_event(event).text, time.perf_counter() - began


async def latency(ports: dict[str, int], limit: int | None) -> str:
    rows = []
    for folder in ("words", "phrases"):
        found = clips(folder, limit=limit or 30)
        found *= 30 // len(found)
        answers: dict[str, list[tuple[str, float]]] = {name: [] for name in ports}
        for clip in [found[0], *found]:
            for name, port in ports.items():
                answers[name].append(await say(port, clip))
        for name, (_, *replies) in answers.items():
            scores = [compare(c.text, t, "en") for c, (t, _) in zip(found, replies, strict=True)]
            wer = 100 * sum(s.errors for s in scores) / sum(s.length for s in scores)
            rows.append((folder, name, *_spread([seconds for _, seconds in replies]), f"{wer:.0f}"))
    return table(("audio", "server", "median ms", "90 % under", "WER %"), rows)


def _spread(seconds: list[float]) -> tuple[str, str]:
    deciles = statistics.quantiles(seconds, n=10)
    return f"{1000 * deciles[4]:.0f}", f"{1000 * deciles[8]:.0f}"


async def upload(client: openai.AsyncOpenAI, clip: Clip, kind: str) -> str:
    assert isinstance(clip.audio, Path)
    create = client.audio.transcriptions.create
    if kind == "stream":
        events = await create(file=clip.audio, model="whisper-1", stream=True)
        return "".join([e.text async for e in events if e.type == "transcript.text.done"])
    reply = await create(file=clip.audio, model="whisper-1", response_format=kind)  # type: ignore[call-overload]
    return str(getattr(reply, "text", reply)).removeprefix("WEBVTT").strip()


async def megabytes(client: openai.AsyncOpenAI) -> int:
    text = await client.get(str(client.base_url.join("/metrics")), cast_to=str)
    families = {family.name: family for family in text_string_to_metric_families(text)}
    return round(families["process_resident_memory_bytes"].samples[0].value / 1e6)


async def load(client: openai.AsyncOpenAI, port: int, count: int) -> str:
    """Of 100 requests, 90 are commands, 9 are sentences and one is 30 s of a meeting."""
    rng = random.Random(0)
    talkative = [clip for clip in clips("meetings") if len(clip.text.split()) > 20]
    pools = clips("phrases"), clips("librispeech", "test-other"), talkative
    chosen = [rng.choice(pools[(i % 100 >= 90) + (i % 100 == 99)]) for i in range(count)]
    pending, answered, memory = iter(chosen), list[bool](), []

    async def one_client() -> None:
        for clip in pending:
            kind = rng.choice([*_FORMATS, *["wyoming"] * len(_FORMATS)])
            text = (
                (await say(port, clip))[0]
                if kind == "wyoming"
                else await upload(client, clip, kind)
            )
            answered.append(bool(text))
            if len(answered) % (count // 5) == 0:
                memory.append(await megabytes(client))

    began = time.perf_counter()
    await asyncio.gather(*(one_client() for _ in range(_CLIENTS)))
    seconds = time.perf_counter() - began
    return f"{sum(answered)} of {count} gave text in {seconds:.0f} s; MB after each fifth: {memory}"


async def measure(size: str, peer: str | None, requests: int, limit: int | None) -> None:
    http, ports = free_port(), {"whisperlite": (ours := free_port())}
    flags = f"--threads {THREADS} --port {http} --wyoming-port {ours}"
    with running(flags, ours, *CLI, "serve", "--model", str(bundle(size))):
        with tempfile.TemporaryDirectory() as data, ExitStack() as peers:
            for name, more in _PEERS.items() if peer else ():
                ports[name] = port = free_port()
                flags = f"--compute-type int8 --cpu-threads {THREADS} --language en {more}"
                model = str(model_for("faster-whisper", size))
                program = "-m", "wyoming_faster_whisper", "--model", model, "--data-dir", data
                command = f"{flags} --uri tcp://{HOST}:{port}"
                peers.enter_context(running(command, port, str(peer), *program))
            print(await latency(ports, limit), flush=True)
        async with client_of(http) as client:
            print(await load(client, ours, requests))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", help="a Python with wyoming-faster-whisper installed")
    parser.add_argument("--requests", type=int, default=1000)
    args = parser.parse_args()
    for size in args.models:
        print(f"{size} on {cpu()}")
        asyncio.run(measure(size, args.peer, args.requests, args.limit))


if __name__ == "__main__":
    main()
