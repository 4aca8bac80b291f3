"""A command's latency while the server does other work, against its latency alone."""

from __future__ import annotations

import asyncio
import base64
import io
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import cycle
from typing import Any

import av
import openai

from server import HOST, client_of, free_port, running, say
from whisperlite import read_audio
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.tables import table
from workspace import CLI, SPEECH, THREADS, arguments, bundle, clips, cpu

Load = Callable[[], Awaitable[None]]

_LONG = SPEECH / "longform" / "librivox-de-simplicissimus.mp3"
_BABBLE = SPEECH.parent / "faults" / "babble.flac"


def without_length(seconds: int) -> bytes:
    """Returns the long recording, repeated in a Matroska file that declares no length."""
    with av.open(file := io.BytesIO(), "w", "matroska", options={"live": "1"}) as target:
        with av.open(str(_LONG)) as source:
            stream = target.add_stream_from_template(audio := source.streams.audio[0])
            packets = [(bytes(p), p.duration or 0) for p in source.demux(audio) if p.size]
            base, clock = audio.time_base, 0
        assert base is not None
        for data, duration in cycle(packets):
            if clock * base > seconds:
                break
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, base, clock, clock
            target.mux(packet)
            clock += duration
    return file.getvalue()


async def upload_for_ever(client: openai.AsyncOpenAI, data: bytes) -> None:
    while True:
        await client.audio.transcriptions.create(file=("audio", data), model="whisper-1")


async def caption_for_ever(client: openai.AsyncOpenAI, pcm: bytes) -> None:
    """Sends 16 kHz audio at the pace of speech."""
    size = SAMPLE_RATE // 5
    direct: Any = {"proxy": None}
    async with client.realtime.connect(websocket_connection_options=direct) as session:
        form: Any = {"format": {"type": "audio/pcm", "rate": SAMPLE_RATE}}
        await session.session.update(session={"type": "transcription", "audio": {"input": form}})

        async def speak() -> None:
            began = time.monotonic()
            for step, at in enumerate(cycle(range(0, len(pcm), size))):
                audio = base64.b64encode(pcm[at : at + size]).decode()
                await session.input_audio_buffer.append(audio=audio)
                await asyncio.sleep(began + step * 0.1 - time.monotonic())

        async with asyncio.TaskGroup() as group:
            group.create_task(speak())
            async for event in session:
                assert event.type != "error", event


async def latencies(port: int, commands: list[Clip], loads: list[Load]) -> list[float]:
    """Returns each command's seconds. Each comes after a pause, so the other work is under way."""
    rng, seconds = random.Random(0), []
    others = [asyncio.ensure_future(load()) for load in loads]
    for clip in commands:
        await asyncio.sleep(rng.uniform(0.1, 0.5))
        seconds.append((await say(port, clip))[1])
    for task in others:
        assert task.cancel(), task.exception()
    await asyncio.gather(*others, return_exceptions=True)
    return seconds


async def measure(size: str, flags: str, count: int) -> str:
    distinct = clips("phrases")
    commands = [distinct[i % len(distinct)] for i in range(count)]
    pcm = (read_audio(_LONG) * 32767).astype("<i2").tobytes()
    http, port = free_port(), free_port()
    flags += f" --host {HOST} --threads {THREADS} --port {http} --wyoming-port {port}"
    async with client_of(http) as client:
        upload = partial(upload_for_ever, client)
        loads: dict[str, list[Load]] = {
            "a long file": [partial(upload, _LONG.read_bytes())],
            "four 20-minute uploads of no declared length": [partial(upload, without_length(1200))]
            * 4,
            "15 s of babble": [partial(upload, _BABBLE.read_bytes())],
            "live captions": [partial(caption_for_ever, client, pcm)],
        }
        loads["all of those"] = [load for some in loads.values() for load in some]
        with running(flags, port, *CLI, "serve", "--model", str(bundle(size))):
            alone = (await latencies(port, distinct * 4, []))[len(distinct) :]
            usual = [statistics.median(alone[i :: len(distinct)]) for i in range(len(distinct))]
            rows = [_row("nothing", alone, usual)]
            for name, some in loads.items():
                rows.append(_row(name, await latencies(port, commands, some), usual))
    return table(("beside", "median ms", "median ratio", "90 % under", "worst"), rows)


def _row(name: str, seconds: list[float], usual: list[float]) -> tuple[str, ...]:
    """Each ratio is to the median time of the same command alone."""
    ratios = [own / alone for own, alone in zip(seconds, cycle(usual), strict=False)]
    deciles = statistics.quantiles(ratios, n=10, method="inclusive")
    figures = (f"{ratio:.1f}" for ratio in (deciles[4], deciles[8], max(ratios)))
    return name, f"{1000 * statistics.median(seconds):.0f}", *figures


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--flags", default="", help="more flags for serve, as --flags=--low-memory")
    args = parser.parse_args()
    for size in args.models:
        print(f"{size} on {cpu()}")
        print(asyncio.run(measure(size, args.flags, args.limit or 20)))


if __name__ == "__main__":
    main()
