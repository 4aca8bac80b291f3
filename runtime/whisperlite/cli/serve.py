"""whisperlite serve"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import numpy as np

from ..audio.samples import SAMPLE_RATE
from ..errors import OptionError
from ..model import load
from ..options import Options
from ..server.limits import Limits
from .arguments import add_fields, add_model, given_fields
from .phrases import add_phrases, read_phrases

_OPTIONS = "language", "languages", "prompt", "hotwords", "beam_size", "vad"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--draft", metavar="MODEL", help="a smaller model to draft tokens")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--port", type=int, default=8000, help="for OpenAI's API (default: 8000)")
    parser.add_argument("--wyoming-port", type=int, metavar="PORT", help="default: no Wyoming")
    parser.add_argument("--api-key", metavar="KEY", help="default: WHISPERLITE_API_KEY, or none")
    add_phrases(parser)
    add_fields(parser, Limits)
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    from ..server.running import Server, listen
    from ..server.service import Service
    from ..server.wyoming_api import Wyoming

    limits, defaults = Limits(**given_fields(args, Limits)), given_fields(args)
    key = os.environ.get("WHISPERLITE_API_KEY") if args.api_key is None else args.api_key
    if key is not None and not key.strip():
        raise OptionError("the API key is empty, which would let anyone in; give one or unset it")
    if args.phrases and args.wyoming_port is None:
        raise OptionError("--phrases applies to Wyoming; add --wyoming-port")
    phrases = read_phrases(args.phrases) if args.phrases else ()
    http = listen(args.host, args.port)
    tcp = None if args.wyoming_port is None else listen(args.host, args.wyoming_port)

    model, silence = load(args.model, args.threads, args.draft), np.zeros(SAMPLE_RATE, np.float32)
    model.transcribe(silence, **defaults)  # what the model cannot take is refused now
    if phrases:
        model.choose(silence, phrases, threshold=args.threshold, **defaults)
    name = Path(args.model).resolve().name if os.path.exists(args.model) else args.model
    service = Service(model, os.fsencode(name).decode(errors="replace"), limits, defaults)
    Server(Wyoming(service, phrases, args.threshold), http, tcp, key).run_until_stopped()
    return 0
