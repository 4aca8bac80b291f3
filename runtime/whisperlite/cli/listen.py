"""whisperlite listen"""

from __future__ import annotations

import argparse
import io
import json
import os
import queue
import re
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from itertools import islice

import av
import numpy as np
from wcwidth import wcwidth

from ..catalog.loading import load
from ..engine.devices import DEVICES
from ..errors import AudioError, OptionError, first_line
from ..live.cues import LiveCues
from ..options import Options
from ..results import Caption
from ..writers import SUBTITLES
from .arguments import add_fields, add_model, given_fields, standard_input
from .phrases import add_phrases, print_commands, read_commands

_OPTIONS = (
    "language",
    "languages",
    "task",
    "prompt",
    "hotwords",
    "vad",
    "draft_length",
    "sample_rate",
    "latency",
)
_BLOCK = 1 << 16
_HEAD = 4096  # bytes that tell a file from PCM: two MP3 frames, or an eighth of a second
_MAGIC = re.compile(rb"RIFF|RF64|FORM|fLaC|OggS|ID3[\2-\4]\0|\x1aE\xdf\xa3|....ftyp", re.DOTALL)
_BACKLOG = 512  # blocks, after which a pipe's writer has to wait

Chunks = queue.Queue[bytes]  # an empty chunk is the end


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", choices=["-", "microphone"],
        help="- is 16-bit little-endian mono PCM on standard input, the default when that is piped",
    )  # fmt: skip
    add_model(parser)
    parser.add_argument(
        "--device", action="append",
        help="the microphone's name or number; or cpu or gpu, for the encoder; or one of each",
    )  # fmt: skip
    parser.add_argument(
        "--format", choices=["txt", "json", *SUBTITLES], default="txt", help="default: txt"
    )
    add_phrases(parser)
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    commands = read_commands(args)
    if commands is not None and args.format in SUBTITLES:
        raise OptionError("a chosen command has no times; give --format txt or json")
    chip = next((device for device in args.device or () if device in DEVICES), "cpu")
    model = load(args.model, args.threads, device=chip)
    if commands is not None:
        print_commands(model, commands, args, _pcm(args))
        return 0
    stream = model.stream(**given_fields(args))
    show = _display(args.format)
    for data in _pcm(args):
        for caption in stream.updates(np.frombuffer(data, "<i2")):
            show(caption)
    show(stream.finish())
    return 0


def _pcm(args: argparse.Namespace) -> Iterator[bytes]:
    """The source's samples as they arrive, until it ends or a signal does."""
    name = next((device for device in reversed(args.device or ()) if device not in DEVICES), None)
    microphone = args.source == "microphone" or (not args.source and (name or os.isatty(0)))
    chunks: Chunks = queue.Queue(0 if microphone else _BACKLOG)
    stop = threading.Event()
    with _microphone(chunks, name, args.sample_rate) if microphone else _stdin(chunks):
        for number in (signal.SIGINT, signal.SIGTERM):  # between updates, so the text is settled
            signal.signal(number, lambda *_: stop.set())
        yield from _all_that_waits(chunks, stop, 2 * 20 * args.sample_rate)


def _all_that_waits(chunks: Chunks, stop: threading.Event, most: int) -> Iterator[bytes]:
    """Whole samples, as many as have arrived: falling behind skips updates, never audio."""
    data, ended = b"", False
    while not (ended or stop.is_set()):
        try:
            while not ended and len(data) < most:
                chunk = chunks.get(block=len(data) < 2, timeout=0.1)
                data, ended = data + chunk, not chunk
        except queue.Empty:
            pass
        whole = len(data) // 2 * 2
        yield data[:whole]
        data = data[whole:]


def _stdin(chunks: Chunks) -> AbstractContextManager[object]:
    descriptor, head = standard_input().fileno(), b""
    while len(head) < _HEAD and (data := os.read(descriptor, _BLOCK)):
        head += data
    if _is_a_file(head):
        raise AudioError(
            "standard input is an audio file, not raw PCM; use `whisperlite transcribe -`, or "
            "convert it with `ffmpeg -i - -f s16le -ac 1 -ar 16000 -`"
        )

    def read() -> None:
        try:
            data = head
            while data:
                chunks.put(data)
                data = os.read(descriptor, _BLOCK)
        finally:
            chunks.put(b"")

    threading.Thread(target=read, daemon=True).start()
    return nullcontext()


def _is_a_file(head: bytes) -> bool:
    """Bare MP3 and AAC frames start with bytes that PCM may have too, so those are decoded."""
    if _MAGIC.match(head):
        return True
    bare = {"format_whitelist": "mp3,aac", "protocol_whitelist": "none"}
    with suppress(av.FFmpegError, IndexError), av.open(io.BytesIO(head), "r", options=bare) as file:
        return head[:1] == b"\xff" and len(list(islice(file.decode(audio=0), 2))) == 2
    return False


def _microphone(chunks: Chunks, device: str | None, rate: int) -> AbstractContextManager[object]:
    try:
        import sounddevice
    except OSError as error:
        raise AudioError(f"{first_line(error)}; install it (Debian: libportaudio2)") from None
    try:
        stream: AbstractContextManager[object] = sounddevice.RawInputStream(
            samplerate=rate,
            device=int(device) if device and device.isdigit() else device,
            channels=1,
            dtype="int16",
            callback=lambda data, *_: chunks.put(bytes(data)),
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        raise AudioError(
            f"cannot open the microphone ({first_line(error)}); choose one with --device, or its "
            "rate with --sample-rate"
        ) from None
    return stream


def _display(format: str) -> Callable[[Caption], None]:
    if format not in SUBTITLES:
        return _print_json if format == "json" else _Screen().show
    cues = LiveCues(format)
    print(cues.header, end="", flush=True)
    return lambda caption: print(cues.add(caption), end="", flush=True)


def _print_json(caption: Caption) -> None:
    print(json.dumps(asdict(caption), ensure_ascii=False), flush=True)


class _Screen:
    """A line for each utterance. A terminal also shows the tentative text, dimmed and redrawn."""

    def __init__(self) -> None:
        self._column = 0

    def show(self, caption: Caption) -> None:
        stable = caption.stable if self._column else caption.stable.lstrip()
        if sys.stdout.isatty():
            self._draw(stable, caption.tentative)
        else:
            print(stable, end="", flush=True)
            self._column += len(stable)
        if caption.final and self._column:
            print("\x1b[K" * sys.stdout.isatty(), flush=True)
            self._column = 0

    def _draw(self, stable: str, tentative: str) -> None:
        # Lines break at half the width, which leaves room to redraw without wrapping.
        width, text = shutil.get_terminal_size().columns, ""
        for character in filter(str.isprintable, stable):
            if self._column > width // 2 and (character == " " or self._column > width - 8):
                text, self._column = text + "\n", 0
            if self._column or character != " ":
                text, self._column = text + character, self._column + wcwidth(character)
        tentative = "".join(filter(str.isprintable, tentative))
        while tentative and sum(map(wcwidth, tentative)) >= width - self._column:
            tentative = tentative[1:]
        print(f"\x1b[K{text}\x1b7\x1b[2m{tentative}\x1b[0m\x1b8", end="", flush=True)
