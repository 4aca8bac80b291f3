import re
import shutil
from dataclasses import fields

import nbformat
import pytest
from nbclient import NotebookClient

import whisperlite
import whisperlite_export
from support import ROOT, SAMPLES
from whisperlite import evaluation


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


@pytest.mark.parametrize("options", [whisperlite.Options, whisperlite_export.ExportOptions])
def test_every_option_is_in_the_manual(options):
    manual = (ROOT / "docs" / "cli.md").read_text()
    flags = {"--" + field.name.replace("_", "-") for field in fields(options)} - {
        "--progress",
        "--cancel",
        "--on-segment",
    }
    assert {
        flag for flag in flags if not re.search(f"`(--no-{flag[2:]}|{flag})[ `]", manual)
    } == set()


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
