"""The `whisperlite` command. A command's module is imported only when it is the one to run."""

from __future__ import annotations

import argparse
import ctypes
import io
import logging
import os
import re
import signal
import sys
from collections import deque
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import OptionError, WhisperliteError, first_line
from .arguments import check_spellings

# A command's summary, and the extra that it needs.
COMMANDS = {
    "export": ("turn a Whisper checkpoint into a bundle of TFLite files", "export"),
    "transcribe": ("turn audio into text or subtitles", None),
    "align": ("time a corrected transcript or subtitle file against its recording", None),
    "render": ("write a saved JSON transcript in another format, with no model", None),
    "listen": ("caption a microphone or raw PCM as it arrives", "listen"),
    "serve": ("answer OpenAI's audio API and Wyoming", "serve"),
    "verify": ("compare a bundle with Hugging Face's TensorFlow Whisper", "export"),
    "evaluate": ("score a model on labelled speech", "eval"),
    "bench": ("time draft/verify decoding against plain decoding", "eval"),
    "inspect": ("show what is in a bundle or a .tflite file", None),
    "cache": ("list or clear the models that were made from a name", None),
}
_M_ARENA_MAX = -8  # glibc's malloc.h
_EXPORT_MODULES = {"tensorflow", "tf_keras", "transformers", "ai_edge_quantizer"}


def report(message: object) -> None:
    """One line, above the progress bar if there is one. No name in it can drive the terminal."""
    line = "whisperlite: " + " ".join(str(message).splitlines())
    line = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: ascii(control[0])[1:-1], line)
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(line, file=sys.stderr)
    else:
        print(line, file=sys.stderr)


class _Reporter(logging.Handler):
    """Says each thing once, as a note on the options would be repeated for every file."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: deque[str] = deque(maxlen=1000)

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._seen:
            self._seen.append(message)
            report(message)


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
        check_spellings(parsers[name], argv)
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
    logger = logging.getLogger("whisperlite")
    logger.handlers, logger.propagate = [_Reporter()], False
    logger.setLevel(logging.INFO)
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)  # workers then reuse what each other frees, which saves 30 MB
