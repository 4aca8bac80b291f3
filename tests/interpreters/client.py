"""Prints the text of each bundle on this Python's interpreter, or why it was refused."""

import functools
import json
import sys
from importlib import import_module

import whisperlite
from whisperlite.engine.interpreter import interpreter_package

xnnpack, audio, *folders = sys.argv[1:]
if xnnpack == "off":
    module = import_module(f"{interpreter_package()}.interpreter")
    plain = module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    module.Interpreter = functools.partial(module.Interpreter, experimental_op_resolver_type=plain)

for folder in folders:
    try:
        model = whisperlite.load(folder, 2)
        result = {"text": model.transcribe(audio, temperature=0).text}
    except whisperlite.BundleError as error:
        result = {"refused": str(error)}
    print(json.dumps(result), flush=True)
