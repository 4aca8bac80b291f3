"""The `whisperlite` command. A command's module is imported only when it is the one to run."""

from __future__ import annotations

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import OptionError, WhisperliteError, first_line

# A command's summary, and the extra that it needs.
COMMANDS = {
    "export": ("turn a Whisper checkpoint into a bundle of TFLite files", "export"),
    "transcribe": ("turn audio into text or subtitles", None),
    "listen": ("caption a microphone or raw PCM as it arrives", "listen"),
    "verify": ("compare a bundle with Hugging Face's TensorFlow Whisper", "export"),
    "evaluate": ("score a model on labelled speech", "eval"),
    "bench": ("time draft/verify decoding against plain decoding", "eval"),
    "inspect": ("show what is in a bundle or a .tflite file", None),
}
_EXPORT_MODULES = {"tensorflow", "tf_keras", "transformers", "safetensors", "ai_edge_quantizer"}


def report(message: object) -> None:
    print("whisperlite:", " ".join(str(message).splitlines()), file=sys.stderr)


class _Once(logging.Filter):
    """A note on the options would otherwise be repeated for every file."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        new = record.getMessage() not in self._seen
        self._seen.add(record.getMessage())
        return new


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="whisperlite", description="Whisper on LiteRT.")
    parser.add_argument("--version", action="version", version=f"whisperlite {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary)
        for name, (summary, _) in COMMANDS.items()
    }
    name = argv[0] if argv and argv[0] in COMMANDS else parser.parse_args(argv).command
    _set_up_process()
    try:
        if sys.stdout is None:
            raise OptionError("standard output is closed; redirect it to a file or to /dev/null")
        command = import_module(f"{__name__}.{name}")
        command.add_arguments(parsers[name])
        status = int(command.run(parser.parse_args(argv)))
        sys.stdout.flush()
        return status
    except ModuleNotFoundError as error:
        extra = "export" if error.name in _EXPORT_MODULES else COMMANDS[name][1]
        extra = "eval" if error.name == "datasets" else extra
        remedy = f"pip install '.[{extra}]'" if extra else "pip install ."
        report(f"{name} needs {error.name}; run `{remedy}` in the whisperlite checkout")
    except WhisperliteError as error:
        report(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        report(f"{error.filename or name}: {first_line(error)}; check the path, rights and space")
    except KeyboardInterrupt:
        report("interrupted")
        return 130
    return 1


def _set_up_process() -> None:
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", errors="ignore")  # noqa: SIM115
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that cleanup runs
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    handler = logging.StreamHandler()
    handler.addFilter(_Once())
    handler.setFormatter(logging.Formatter("whisperlite: %(message)s"))
    logger = logging.getLogger("whisperlite")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
