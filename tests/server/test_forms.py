"""What clients send and what they are sent, with no model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import FormData

from whisperlite import Options
from whisperlite.server.http_guard import parse_origin
from whisperlite.server.limits import Limits, RefusalError
from whisperlite.server.openai_forms import check_model, warnings_header
from whisperlite.server.service import priority
from whisperlite.server.spool import AudioBudget, Spool
from whisperlite.server.uploads import Form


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
    assert Options(**Form.of(FormData({"language": sent}))[0].options()).language == code


@pytest.mark.parametrize(
    ("fields", "option", "value"),
    [
        ([("task", "translate")], "task", "translate"),
        ([("hotwords", "Ana Díaz, PeopleFax\n"), ("keywords[]", "a, b")], "hotwords",
         ("a, b", "Ana Díaz", "PeopleFax")),
        ([("hotwords", "Ana Díaz")], "hotwords", ("Ana Díaz", "Ana", "Díaz")),
        ([("hotwords", "PeopleFax " * 30)], "hotwords", ("PeopleFax",) * 30),
        ([("languages[]", "de"), ("languages[]", "de"), ("include[]", "")], "languages", ("de",)),
        ([("initial_prompt", "Hi")], "prompt", "Hi"),
        ([("vad_filter", "False")], "vad", False),
        ([("without_timestamps", "true")], "timestamps", False),
        ([("word_timestamps", "1")], "word_timestamps", True),
        ([("beam_size", "5")], "beam_size", 5),
        ([("condition_on_previous_text", "true")], "condition_on_previous_text", True),
        ([("log_prob_threshold", "0")], "logprob_threshold", 0),
        ([("response_format", "diarized_json")], "speakers", "auto"),
    ],
)  # fmt: skip
def test_a_field_reaches_its_option(fields, option, value):
    form, ignored = Form.of(FormData(fields))
    assert getattr(Options(**form.options()), option) == value
    assert ignored == []


def test_the_translations_route_overrules_a_task_and_says_so():
    form, ignored = Form.of(FormData({"task": "transcribe"}), "translate")
    assert (form.task, ignored) == ("translate", ["task"])


def test_commands_go_before_live_captions_and_those_before_long_files():
    live = Options().priority
    order = [priority(2), priority(15), live, priority(15.1), priority(60), priority(7200)]
    assert order == sorted(set(order), reverse=True)


@given(st.lists(st.tuples(st.binary(max_size=40), st.integers(0, 40))))
def test_a_spool_gives_its_bytes_in_order_and_keeps_little_else(steps):
    spool, waiting = Spool(AudioBudget(Limits())), b""
    for data, count in steps:
        spool.append(data)
        waiting += data
        assert spool.take(count) == waiting[:count]
        waiting = waiting[count:]
        assert spool.size == len(waiting)
        assert spool.file.seek(0, 2) <= 2 * len(waiting)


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
