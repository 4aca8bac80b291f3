"""whisperlite serve"""

from __future__ import annotations

import argparse
import os
import ssl
from pathlib import Path

import numpy as np

from ..audio.samples import SAMPLE_RATE
from ..catalog.loading import load
from ..engine.devices import DEVICES
from ..errors import OptionError, first_line
from ..options import Options
from ..server.connections import address, is_public, listen
from ..server.limits import Limits
from . import report
from .arguments import add_fields, add_model, comma_separated, given_fields
from .phrases import add_phrases, read_commands

_OPTIONS = (
    "language",
    "languages",
    "prompt",
    "hotwords",
    "beam_size",
    "vad",
    "window",
    "latency",
    "speaker_model",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--draft", metavar="MODEL", help="a smaller model to draft tokens")
    parser.add_argument(
        "--device", choices=DEVICES, default="cpu", help="where the encoder runs (default: cpu)"
    )
    parser.add_argument(
        "--low-memory", action="store_true",
        help="keep one copy of the model, which all threads share; long audio is then slower",
    )  # fmt: skip
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--port", type=int, default=8000, help="for OpenAI's API (default: 8000)")
    parser.add_argument("--api-key", metavar="KEY", help="default: WHISPERLITE_API_KEY, or none")
    parser.add_argument(
        "--allow-origin", action="extend", type=comma_separated(str), metavar="ORIGIN",
        help="let web pages from this origin call the server; may be repeated",
    )  # fmt: skip
    parser.add_argument("--ssl-certfile", metavar="FILE", help="serve https and wss with this PEM")
    parser.add_argument("--ssl-keyfile", metavar="FILE", help="its key, if that is another file")
    parser.add_argument("--wyoming-port", type=int, metavar="PORT", help="default: no Wyoming")
    parser.add_argument(
        "--wyoming-host", metavar="HOST",
        help="default: --host, or this machine only if there is a key, as Wyoming takes none",
    )  # fmt: skip
    parser.add_argument(
        "--wyoming-streaming", action=argparse.BooleanOptionalAction,
        help="send every Wyoming client, or none, the text so far (default: those that ask)",
    )  # fmt: skip
    parser.add_argument("--log-speech", action="store_true", help="log what Wyoming hears")
    parser.add_argument(
        "--zeroconf", nargs="?", const="", metavar="NAME",
        help="announce Wyoming on the local network, so that Home Assistant discovers it",
    )  # fmt: skip
    add_phrases(parser)
    parser.add_argument(
        "--fallback", action="store_true", help="answer other speech with its free transcript"
    )
    add_fields(parser, Limits)
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    from ..server.http_guard import Access, parse_origin
    from ..server.running import Ports, Server
    from ..server.service import Service
    from ..server.wyoming_api import Wyoming
    from ..server.wyoming_request import Answering

    _check_flags(args)
    limits, defaults = Limits(**given_fields(args, Limits)), given_fields(args)
    access = Access(_key(args), tuple(map(parse_origin, args.allow_origin or ())))
    commands, zeroconf, tls = read_commands(args), _zeroconf_name(args), _tls(args)
    http = listen(args.host, args.port)
    is_held_back = bool(access.key and is_public(http) and not args.wyoming_host)
    wyoming_host = args.wyoming_host or ("127.0.0.1" if is_held_back else args.host)
    tcp = None if args.wyoming_port is None else listen(wyoming_host, args.wyoming_port)

    name = Path(args.model).resolve().name if os.path.exists(args.model) else args.model
    workers = 1 if args.low_memory else None
    model = load(args.model, args.threads, args.draft, args.device, workers)
    service = Service(model, os.fsencode(name).decode(errors="replace"), limits, defaults)
    silence = np.zeros(SAMPLE_RATE, np.float32)
    # What the model cannot take, and a speaker model that does not run, are refused now.
    model.transcribe(silence, speakers="auto" if args.speaker_model else None, **defaults)
    if commands is not None:
        model.choose(silence, commands, threshold=args.threshold, **defaults)

    if is_public(http) and not access.key:
        report(f"anyone who can reach {address(http)} may use it; consider --api-key")
    if tcp and is_public(tcp):
        report(f"Wyoming takes no key, so anyone who can reach {address(tcp)} may use it")
    elif tcp and is_held_back:
        report("Wyoming takes no key, so only this machine can reach it; see --wyoming-host")
    answering = Answering(
        commands, args.threshold, args.fallback, args.wyoming_streaming, args.log_speech
    )
    ports = Ports(http, tls, tcp, zeroconf)
    Server(service, access, Wyoming(service, answering), ports).run_until_stopped()
    return 0


def _check_flags(args: argparse.Namespace) -> None:
    for flag in ("phrases", "sentences", "zeroconf", "wyoming-host"):
        if getattr(args, flag.replace("-", "_")) is not None and args.wyoming_port is None:
            raise OptionError(f"--{flag} applies to Wyoming; add --wyoming-port")
    if args.fallback and not (args.phrases or args.sentences):
        raise OptionError("--fallback answers what is no command; add --sentences or --phrases")


def _tls(args: argparse.Namespace) -> ssl.SSLContext | None:
    if args.ssl_certfile is None:
        if args.ssl_keyfile is not None:
            raise OptionError("--ssl-keyfile is the key of a certificate; add --ssl-certfile")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(args.ssl_certfile, args.ssl_keyfile)
    except OSError as error:
        raise OptionError(
            f"cannot use the certificate {args.ssl_certfile} ({first_line(error)}); give it and "
            "its key as PEM files, with --ssl-certfile and --ssl-keyfile"
        ) from None
    return context


def _key(args: argparse.Namespace) -> str | None:
    key = os.environ.get("WHISPERLITE_API_KEY") if args.api_key is None else args.api_key
    if key is not None and not key.strip():
        raise OptionError("the API key is empty, which would let anyone in; give one or unset it")
    return key


def _zeroconf_name(args: argparse.Namespace) -> str | None:
    if args.zeroconf is None:
        return None
    from ..server.discovery import service_name

    return service_name(args.zeroconf, args.wyoming_port)
