"""Prints the public surface of whichever Whisperlite is importable, as JSON."""

import argparse
import dataclasses
import inspect
import json
from importlib import import_module

from whisperlite import cli

PACKAGES = "whisperlite", "whisperlite.evaluation", "whisperlite_export"
MADE_BY_US = "Model", "Stream"  # users get these from `load` and `Model.stream`


def parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def member(value):
    return parameters(value) if inspect.isfunction(value) else []


def names():
    for package in PACKAGES:
        module = import_module(package)
        for name in module.__all__:
            value, path = getattr(module, name), f"{package}.{name}"
            if not inspect.isclass(value):
                yield path, parameters(value)
                continue
            built = dataclasses.is_dataclass(value) and name not in MADE_BY_US
            yield path, parameters(value) if built else []
            for base in value.__mro__[1:]:
                yield f"{path} is a {base.__name__}", []
            for key, inner in vars(value).items():
                if not key.startswith("_"):
                    yield f"{path}.{key}", member(inner)


def flags():
    for command in cli.COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"whisperlite.cli.{command}").add_arguments(parser)
        for action in parser._actions:
            about = {
                "default": repr(action.default),
                "required": action.required,
                "choices": action.choices and list(action.choices),
                "takes a value": action.nargs != 0,
            }
            for flag in action.option_strings or [action.dest]:
                yield f"{command} {flag}", about


print(json.dumps({"names": dict(names()), "flags": dict(flags())}))
