"""TensorFlow Lite's GPU compatibility analyzer, run in an environment of its own.

The analyzers in TensorFlow 2.22 and LiteRT accept every model, so an older one is needed.
"""

import re
import subprocess
from pathlib import Path

from ..errors import OptionError

# First a model with TOPK_V2, which a working analyzer rejects.
_SCRIPT = """
import sys, tensorflow as tf
sort = tf.function(tf.argsort).get_concrete_function(tf.TensorSpec([4]))
control = tf.lite.TFLiteConverter.from_concrete_functions([sort]).convert()
tf.lite.experimental.Analyzer.analyze(model_content=control, gpu_compatibility=True)
print("\\0")
tf.lite.experimental.Analyzer.analyze(model_path=sys.argv[1], gpu_compatibility=True)
"""
_OBJECTION = re.compile(r"Op#\d+ (\w+)\(.*\nGPU COMPATIBILITY WARNING: (.*)")


def gpu_objections(path: Path, python: str) -> list[str]:
    """What the analyzer of that Python rejects, once for each op and reason."""
    done = subprocess.run([python, "-c", _SCRIPT, path], capture_output=True, text=True)
    control, _, report = done.stdout.partition("\0")
    if done.returncode or not _OBJECTION.search(control):
        raise OptionError(
            f"{python} has no GPU analyzer that rejects anything; give a Python that has "
            "tensorflow 2.17"
        )
    return [f"{op}: {reason}" for op, reason in dict.fromkeys(_OBJECTION.findall(report))]
