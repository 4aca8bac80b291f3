import argparse
import re
import shutil
from dataclasses import fields, is_dataclass
from importlib import import_module

import nbformat
import pytest
from nbclient import NotebookClient

import whisperlite
import whisperlite_export
from support import RELEASES, ROOT, SAMPLES
from whisperlite import cli, evaluation

MANUAL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def shown_in(*pages):
    """The names and flags in the pages' code blocks and code spans."""
    code = (re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.S) for page in pages)
    return {word for spans in code for word in re.findall(r"[\w-]+", " ".join(spans))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("export-and-verify", "PASS.*00:00:00,000 --> .*train"),
        ("quantize-and-compare", "float32.*int8.*full-int8.*int4.*WER"),
        ("draft-and-verify", "mismatches.*image/png.*adaptive.*image/png"),
    ],
)
def test_the_notebooks_run(name, expected, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    (folder := tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert re.search(expected, outputs)


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_flag_is_in_the_manual(command):
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"whisperlite.cli.{command}").add_arguments(parser)
    shown = shown_in(ROOT / "docs/cli.md")
    if command == "serve":
        shown |= shown_in(ROOT / "docs/server.md")
    assert [
        a.option_strings
        for a in parser._get_optional_actions()
        if shown.isdisjoint(a.option_strings)
    ] == []


def test_every_option_without_a_flag_is_on_the_api_page():
    flags = shown_in(ROOT / "docs/cli.md")
    flags |= {flag.replace("--no-", "--") for flag in flags}
    shown = shown_in(ROOT / "docs/api.md") | {flag[2:].replace("-", "_") for flag in flags}
    options = *fields(whisperlite.Options), *fields(whisperlite_export.ExportOptions)
    assert {option.name for option in options} - shown == set()


def test_every_method_and_field_of_a_result_is_in_the_manual():
    classes = (getattr(whisperlite, name) for name in whisperlite.__all__ if name != "Options")
    members = {field.name for kind in classes if is_dataclass(kind) for field in fields(kind)}
    members |= {
        name for name in (*vars(whisperlite.Model), *vars(whisperlite.Stream)) if name[0] != "_"
    }
    assert members - shown_in(*MANUAL) == set()


@pytest.mark.parametrize("page", ["api", "live"])
def test_a_pages_python_example_prints_the_speech(page, bundle, monkeypatch, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    monkeypatch.chdir(ROOT)
    exec(code.replace('"base"', repr(str(bundle()))), {})
    assert "keep your ticket" in capsys.readouterr().out.lower()


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"## Test\n+```sh\n(.*)\n```", (ROOT / "README.md").read_text())[1]
    assert f"\n{command} || exit 1\n" in (ROOT / ".ci/run").read_text()


def test_no_page_names_a_release_by_its_commit():
    assert [page.name for page in MANUAL if re.search("|".join(RELEASES), page.read_text())] == []


@pytest.mark.parametrize("package", [whisperlite, evaluation, whisperlite_export])
def test_every_public_name_is_in_the_manual(package):
    manual = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in package.__all__ if not re.search(rf"`{name}\b", manual)] == []


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, (page.name, name, anchor)
