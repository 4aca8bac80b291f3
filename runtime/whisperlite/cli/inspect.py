"""whisperlite inspect"""

import argparse
from pathlib import Path

from .inspection import describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a bundle or a .tflite file")
    parser.add_argument(
        "--gpu-python", metavar="PYTHON", help="run the GPU analyzer of this Python's TensorFlow"
    )


def run(args: argparse.Namespace) -> int:
    print(describe(args.path, args.gpu_python))
    return 0
