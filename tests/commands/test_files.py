"""Files of templates and of phrases, as users save them and with their mistakes."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from support import LIGHTS, ROOT
from whisperlite import DataError, Sentences
from whisperlite.commands.phrase_file import read_phrases

TEXT = (ROOT / "examples" / "sentences.yaml").read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("set [a] timer", "set [a timer", "unmatched"),
        ("(light|lamp)[s]", "(light|lamp[s]", "unmatched"),
        ("(living room|lounge)", "living room|lounge)", "unmatched"),
        ("for {minutes}", "for {minute}", "no list {minute}"),
        ("{room} <lights>", "{room} <light>", "no rule <light>"),
        ("(light|lamp)[s]", "light [<lights>]", "refers to itself"),
        ("(light|lamp)[s]", "{kind} light", "no list {kind}"),
        ('"remind me to {task}"', '"?"', "no words"),
        ('"remind me to {task}"', "[remind]", "double quotes"),
        ('"remind me to {task}"', "[please] remind me", "not YAML"),
        ('["on", "off"]', "[on, off]", "found True; put it in double quotes"),
        ("from: 1, to: 120", "from: 120, to: 1", "greater"),
        ("from: 1, to: 120", "from: 0.5, to: 120", "whole number"),
        ("from: 1, to: 120", 'from: "one", to: 120', "whole number"),
        ("remind me to {task}", "remind \\0 me", "no text"),
        ("remind me to {task}", "go" + " [the]" * 300, "too many parts"),
        ("remind me to {task}", "go" + " [the]" * 3000, "too many parts"),
        ("remind me to {task}", "(" * 600 + "go" + ")" * 600, "too many parts"),
        ("remind me to {task}", "go ([a];[b];[c];[d];[e];[f];[g];[h];[i];[j])", "orders"),
        ("remind me to {task}", "go (" + ";".join(["{room}"] * 10) + ")", "orders"),
        ("remind me to {task}", "go" + " ([a];[b];[c];[d])" * 3, "orders"),
        ("from: 1, to: 120", "from: 1", "'to' is missing"),
        ("language: en", "language: klingon", "unknown language"),
        ("skip_words:", "skipwords:", "write 'skip_words'"),
        ("  Remind:", "  Switch:", "given twice"),
        ("    wildcard: true", "\twildcard: true", "not YAML"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, right, wrong, cause):
    line = TEXT[: TEXT.index(right)].count("\n") + 1
    (file := tmp_path / "s.yaml").write_text(TEXT.replace(right, wrong, 1))
    with pytest.raises(DataError, match=rf"s.yaml, line {line}: .*{re.escape(cause)}"):
        Sentences.load(file)


@pytest.mark.parametrize("start", ['"1"', "1.0"])
def test_a_range_may_start_at_a_whole_number_however_it_is_written(tmp_path, start):
    (file := tmp_path / "s.yaml").write_text(TEXT.replace("from: 1,", f"from: {start},"))
    meaning = Sentences.load(file)._grammar.meaning(b"settimerfor1minute", [])
    assert meaning.slots == {"minutes": 1}


CUSTOM = """\
language: en
intents:
  HassTurnOn:
    data:
      - sentences:
          - "engage [<the>] {name}"
"""
HOME = "lists: {name: {values: [{in: Desk Lamp, context: {domain: light}}]}}"


def test_custom_sentences_use_and_extend_home_assistants_own(tmp_path):
    (tmp_path / "on.yaml").write_text(CUSTOM)
    (tmp_path / "home.yaml").write_text(HOME)
    grammar = Sentences.load(tmp_path, home_assistant=True)._grammar
    for key in b"engagethedesklamp", b"turnonthedesklamp":
        assert grammar.meaning(key, [])[1:] == ("HassTurnOn", {"name": "Desk Lamp"})


def test_a_mistake_in_merged_files_is_given_in_its_own(tmp_path):
    (file := tmp_path / "on.yaml").write_text(CUSTOM.replace("<the>", "<nom>"))
    with pytest.raises(DataError, match=r"on.yaml, line 6: there is no rule <nom>"):
        Sentences.load(file, yaml.safe_load(HOME), home_assistant=True)
    with pytest.raises(DataError, match=r"on.yaml, line 1: these are in fr and en"):
        Sentences.load({"language": "fr"}, file)


def test_json_has_lines_and_a_dict_has_keys(tmp_path):
    source = yaml.safe_load(TEXT.replace("{task}", "{chore}"))
    text = json.dumps(source, indent="\t")
    (file := tmp_path / "s.json").write_text(text)
    line = text[: text.index("{chore}")].count("\n") + 1
    with pytest.raises(DataError, match=f"line {line}: there is no list"):
        Sentences.load(file)
    with pytest.raises(DataError, match=re.escape("['Remind']['data'][0]['sentences'][0]")):
        Sentences.load(source)
    file.write_text('{\n"language": "en",\n}')
    with pytest.raises(DataError, match="line 3: this is not JSON"):
        Sentences.load(file)


@pytest.mark.parametrize("text", ["", "stop\ngo\n", "- stop\n", "language: en\nintents: {}\n"])
def test_what_is_no_set_of_templates_is_refused(tmp_path, text):
    (file := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(DataError, match=r"line \d"):
        Sentences.load(file)


@pytest.mark.parametrize(
    ("name", "text", "phrases"),
    [
        ("p.txt", "\ufeffstop \r\n\r\nYes, please\r\n", ["stop", "Yes, please"]),
        ("p.txt", "-5\n5\n1,5\nlamp (left)\n", ["-5", "5", "1,5", "lamp (left)"]),
        ("p.csv", 'stop,,\n,,\n"Yes, ""please""",,\n"",""\n', ["stop", 'Yes, "please"']),
        ("p.csv", "stop;\n;\n;go\n", ["stop", "go"]),
        ("p.txt", "# lights\n#off\n1. stop # now\n2) go\n", ["stop", "go"]),
        ("p.txt", "- stop\n  * go\n•\troom #5\n-\n", ["stop", "go", "room #5"]),
        ("p.txt", '"1. Stock"\n"# 2"\n3.\n', ["1. Stock", "# 2", "3."]),
    ],
)
def test_a_list_is_read_as_editors_and_spreadsheets_save_it(tmp_path, name, text, phrases):
    (file := tmp_path / name).write_bytes(text.encode())
    assert list(read_phrases(file)) == phrases


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.csv", "stop\nlights on, lamp\n", "line 2: .* more than one column"),
        ("p.csv", 'go\n"Yes, please","yes"\n', "line 2: .* more than one column"),
        ("p.tsv", "1\tlights on\n", "line 1: .* more than one column"),
        ("p.txt", "{\\rtf1\\ansi\nstop\\\n}", "line 1: .*plain text"),
        ("p.txt", "1. Stock\n2. Stock\n", "line 2: .*numbered twice"),
        ("p.txt", "stop\n\nset a timer for {minutes} minutes\n", "line 3: .*--sentences"),
        ("p.txt", "turn (on|off) the lamp\n", "line 1: .*template syntax"),
        ("p.txt", "stop [it]\n", "line 1: .*template syntax"),
        ("p.txt", "stop\n...\n", "line 2: .*not words"),
        ("p.txt", "\n", "no phrases"),
    ],
)
def test_a_list_that_would_be_misread_is_refused(tmp_path, name, text, cause):
    (file := tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=cause):
        read_phrases(file)


def test_lists_need_no_extra_and_templates_name_it(bundle):
    program = """
import sys
sys.modules["hassil"] = None
import whisperlite
print(whisperlite.load(sys.argv[1], 1).choose(sys.argv[2], ["stop"], threshold=0).text)
whisperlite.Sentences.load({})
"""
    command = [sys.executable, "-c", program, bundle(), LIGHTS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "stop\n"
    assert "pip install '.[commands]'" in done.stderr
