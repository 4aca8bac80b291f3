"""whisperlite inspect"""

import argparse

from ..catalog import find_bundle
from ..engine.devices import DEVICES
from .inspection import describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a model, named as for transcribe, or a .tflite file")
    parser.add_argument(
        "--device", choices=DEVICES, default="cpu",
        help="gpu compiles the encoder on this machine's GPU (default: cpu)",
    )  # fmt: skip
    parser.add_argument(
        "--gpu-python", metavar="PYTHON", help="run the GPU analyzer of this Python's TensorFlow"
    )


def run(args: argparse.Namespace) -> int:
    print(describe(find_bundle(args.path, args.device), args.gpu_python, args.device))
    return 0
