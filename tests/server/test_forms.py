"""What clients send and what they are sent, with no model."""

import json

import pytest
from starlette.datastructures import FormData

from whisperlite import Options
from whisperlite.server.http_guard import parse_origin
from whisperlite.server.limits import RefusalError
from whisperlite.server.openai_forms import Form, check_model, warnings_header


@pytest.mark.parametrize(
    ("name", "is_taken"),
    [
        *((name, True) for name in ("", "mine", "whisper", "whisper-large-v3", "base.en")),
        ("Systran/faster-whisper-small", True),
        ("gpt-4o-mini-transcribe-2025-12-15", True),
        ("gpt-4o", False),
        ("tts-1", False),
    ],
)
def test_any_name_of_a_speech_model_means_the_served_one(name, is_taken):
    try:
        check_model(name, "mine")
    except RefusalError as error:
        assert (is_taken, error.status) == (False, 404)
    else:
        assert is_taken


@pytest.mark.parametrize(
    ("sent", "code"), [("auto", None), ("Auto", None), ("", None), ("iw", "he"), ("iw_IL", "he")]
)
def test_languages_as_clients_spell_them(sent, code):
    assert Options(**Form.of(FormData({"language": sent})).options()).language == code


@pytest.mark.parametrize("count", [1, 5, 6, 200])
def test_the_warnings_header_is_json_that_counts_what_it_leaves_out(count):
    warnings = [f'{index:03} "ü"' + "ü" * 60 for index in range(count)]
    header = warnings_header(warnings)
    told = json.loads(header)
    assert (header.isascii(), len(header) <= 2000) == (True, True)
    if told != warnings:
        assert told[:-1] == warnings[: len(told) - 1]
        assert told[-1].startswith(f"{count - len(told) + 1} more")
    assert (told == warnings) == (count <= 5)


@pytest.mark.parametrize(
    ("given", "origin"),
    [
        ("HTTPS://Example.org:443/", "https://example.org"),
        ("http://[::1]:3000", "http://[::1]:3000"),
        ("app://obsidian.md", "app://obsidian.md"),
    ],
)
def test_an_origin_is_spelled_as_a_browser_does(given, origin):
    assert parse_origin(given) == origin
