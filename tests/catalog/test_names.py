import shutil
from zipfile import ZipFile

import pytest

import whisperlite
from support import LIGHTS
from whisperlite import BundleError
from whisperlite.catalog import find_bundle, store
from whisperlite.catalog.names import locate


def test_a_local_path_wins(bundle, tmp_path):
    assert locate("base") == locate("hf://openai/whisper-base") == "openai/whisper-base"
    (tmp_path / "base").symlink_to(bundle())
    assert find_bundle("base").resolve() == bundle()
    (tmp_path / "small").mkdir()
    with pytest.raises(BundleError, match=r"local path.*write openai/whisper-small"):
        find_bundle("small")


@pytest.mark.parametrize(
    "name", ["models/bsae", "./a/b", "/a/b", "~/a", "a/b/c", "a/b.zip", "bsae"]
)
def test_a_mistyped_path_stays_off_the_hub(name, tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(BundleError, match=r"no such folder.*Hub"):
        locate(name)


@pytest.mark.parametrize("inside", ["", "my model/", "a\\b\\"])
def test_a_zip_opens_however_it_was_made(bundle, tmp_path, inside):
    with ZipFile("Model.ZIP", "w") as archive:
        for file in bundle().iterdir():
            archive.write(file, inside + file.name)
        for stray in ("__MACOSX/._manifest.json", "../outside"):
            archive.writestr(stray, "x")
    assert "kitchen" in whisperlite.load("Model.ZIP").transcribe(LIGHTS).text
    assert not list(tmp_path.rglob("outside"))


def test_a_bad_zip_leaves_nothing_behind(bundle):
    with ZipFile("half.zip", "w") as archive:
        archive.write(bundle() / "manifest.json", "manifest.json")
    ZipFile("empty.zip", "w").close()
    shutil.copy(LIGHTS, "audio.zip")
    for name, cause in (("half", "is missing"), ("empty", "0 bundles"), ("audio", "not a zip")):
        with pytest.raises(BundleError, match=cause):
            whisperlite.load(f"{name}.zip")
    assert store.entries() == []
