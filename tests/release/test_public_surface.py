"""A program that follows the last release's manual keeps working."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import LAST_RELEASE, ROOT

SCRIPT = Path(__file__).with_name("surface.py")
# Arguments and flags whose defaults may change on purpose, if the changelog says so.
CHANGED = {"condition_on_previous_text", "--no-condition-on-previous-text"}
CHANGED |= {"max_line_width", "max_line_count", "--max-line-width", "--max-line-count"}
CHANGED |= {"--no-wyoming-streaming"}


def words_in_code(text):
    """The names and flags in a text's code blocks and code spans."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    return {*re.findall(r"(?<!\w)--?[\w-]+", code), *re.findall(r"\w+", code)}


@pytest.fixture(scope="module")
def shown(release_folder):
    folder = release_folder(LAST_RELEASE)
    pages = folder / "README.md", *folder.glob("docs/*.md")
    words = set().union(*(words_in_code(page.read_text()) for page in pages))
    keywords = {word.removeprefix("--").removeprefix("no-").replace("-", "_") for word in words}
    return words | keywords  # the manual gives most keywords as flags


@pytest.fixture(scope="module")
def surface(released):
    return json.loads(released(SCRIPT, commit=LAST_RELEASE))


@pytest.fixture(scope="module")
def then(surface, shown):
    """The release's surface, without what its manual never shows."""

    def is_shown(key):
        only_for_others = "bench --target", "transcribe --latency"  # export's and listen's are
        return re.split("[. ]", key)[-1] in shown and key not in only_for_others

    return {part: {k: v for k, v in surface[part].items() if is_shown(k)} for part in surface}


@pytest.fixture(scope="module")
def now():
    return json.loads(subprocess.check_output([sys.executable, SCRIPT]))


@pytest.fixture(scope="module")
def announced():
    return CHANGED & words_in_code((ROOT / "CHANGELOG.md").read_text())


def test_every_name_field_and_flag_remains(then, now):
    assert {"whisperlite.Model.stream", "whisperlite.Segment.words"} < then["names"].keys()
    assert {"export --low-rank", "transcribe --no-vad"} < then["flags"].keys()
    for part in ("names", "flags"):
        assert then[part].keys() - now[part].keys() == set()


def test_arguments_keep_their_places_and_defaults_and_new_ones_are_optional(
    then, now, shown, announced
):
    for name, old in then["names"].items():
        new = now["names"][name]
        positional = [p for p in old if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert new[: len(positional)] == positional, name
        assert [p for p in old if p not in new and p[0] in shown - announced] == [], name
        assert [p for p in new if p not in old and p[2] is None] == [], name


def test_flags_keep_their_defaults_and_choices(then, now, announced):
    for flag, old in then["flags"].items():
        new = now["flags"][flag]
        assert new["default"] == old["default"] or flag.split()[1] in announced, flag
        assert new["takes a value"] == old["takes a value"], flag
        assert new["required"] <= old["required"], flag
        assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), flag


def test_a_released_command_needs_no_new_argument(surface, now):
    for flag in now["flags"].keys() - surface["flags"].keys():
        is_new_command = f"{flag.split()[0]} -h" not in surface["flags"]
        assert is_new_command or not now["flags"][flag]["required"], flag
