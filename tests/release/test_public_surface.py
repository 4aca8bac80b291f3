"""A program written against a release keeps working."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import RELEASES

SCRIPT = Path(__file__).with_name("surface.py")


@pytest.fixture(scope="module", params=RELEASES.values())
def then(released, request):
    return json.loads(released(SCRIPT, commit=request.param))


@pytest.fixture(scope="module")
def now():
    return json.loads(subprocess.check_output([sys.executable, SCRIPT]))


def test_every_name_field_and_flag_remains(then, now):
    assert len(then["names"]) > 100
    for part in ("names", "flags"):
        assert then[part].keys() - now[part].keys() == set()


def test_arguments_keep_their_places_and_defaults_and_new_ones_are_optional(then, now):
    for name, old in then["names"].items():
        new = now["names"][name]
        positional = [p for p in old if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert new[: len(positional)] == positional, name
        assert [p for p in old if p not in new] == [], name
        assert [p for p in new if p not in old and p[2] is None] == [], name


def test_flags_keep_their_defaults_and_choices_and_new_ones_are_optional(then, now):
    for flag, new in now["flags"].items():
        old = then["flags"].get(flag)
        if old is None:
            is_new_command = f"{flag.split()[0]} -h" not in then["flags"]
            assert is_new_command or not new["required"], flag
            continue
        assert (new["default"], new["takes a value"]) == (old["default"], old["takes a value"]), (
            flag
        )
        assert new["required"] <= old["required"], flag
        assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), flag
