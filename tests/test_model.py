"""A model in other processes, and with other tools' keywords."""

import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import whisperlite
from support import LIGHTS, ROOT, SAMPLES, WEATHER
from whisperlite.catalog import loading

FORK = """
import os, sys, whisperlite
used, unused = (whisperlite.load(sys.argv[1], threads=2) for _ in range(2))
used.transcribe(sys.argv[2])
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
print(used.transcribe(sys.argv[2]).text)
"""


def test_a_pickle_is_small_and_opens_from_another_folder(bundle, monkeypatch, tmp_path):
    monkeypatch.chdir(bundle().parent)
    data = pickle.dumps(whisperlite.load(bundle().name, draft=bundle().name))
    monkeypatch.chdir(tmp_path)
    assert len(data) < 2000
    assert "kitchen" in pickle.loads(data).transcribe(LIGHTS).text


def test_threads_that_share_an_unpickled_model_open_it_once(model, monkeypatch):
    copy, opened, second = pickle.loads(pickle.dumps(model)), [], threading.Barrier(2)

    def open_slowly(*arguments):
        opened.append(arguments)
        with suppress(threading.BrokenBarrierError):
            second.wait(0.5)
        return model._backend

    monkeypatch.setattr(loading, "_open", open_slowly)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda _: "de" in copy.languages, range(2)))
    assert len(opened) == 1


@pytest.mark.parametrize("changed", ["model", "draft"])
def test_a_pickle_refuses_a_bundle_that_was_replaced(bundle, tmp_path, changed):
    model, draft = (shutil.copytree(bundle(), tmp_path / name) for name in ("model", "draft"))
    data = pickle.dumps(whisperlite.load(model, draft=draft))
    other = bundle(precision="float32") if changed == "draft" else bundle(language="German")
    shutil.copytree(other, tmp_path / changed, dirs_exist_ok=True)
    with pytest.raises(whisperlite.BundleError, match=f"{changed} has changed since"):
        pickle.loads(data).transcribe(LIGHTS)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_parent_and_child_both_work_and_exit_after_a_fork(bundle):
    output = subprocess.check_output([sys.executable, "-c", FORK, bundle(), LIGHTS], timeout=120)
    assert output.count(b"kitchen") == 2


def test_datasets_maps_it_over_two_processes(model):
    from datasets import Dataset

    rows = Dataset.from_dict({"path": [str(LIGHTS), str(WEATHER)]})
    mapped = rows.map(lambda row: {"text": model.transcribe(row["path"]).text}, num_proc=2)
    assert list(mapped["text"]) == [model.transcribe(path).text for path in (LIGHTS, WEATHER)]


@pytest.mark.slow
def test_the_manuals_ray_recipe_runs_on_a_local_cluster(bundle, tmp_path):
    pytest.importorskip("ray")
    (recipe,) = re.findall(
        r"```python\n(import io\n.*?)```", (ROOT / "docs/batches.md").read_text(), re.S
    )
    (tmp_path / "base").symlink_to(bundle())
    (tmp_path / "corpus").mkdir()
    for clip in SAMPLES.glob("*.mp3"):
        (tmp_path / "corpus" / clip.name).write_bytes(clip.read_bytes())
    (tmp_path / "corpus" / "broken.mp3").write_text("not audio")
    start = "import ray; ray.init('local', num_cpus=4, include_dashboard=False)\n"
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    subprocess.run(
        [sys.executable, "-c", start + recipe], cwd=tmp_path, env=environment, check=True
    )
    written = "".join(file.read_text() for file in (tmp_path / "transcripts").iterdir())
    assert (written.count("\n"), "kitchen" in written, "not audio" in written) == (4, True, True)


def test_a_peers_keyword_gets_ours(model, bundle):
    with pytest.raises(whisperlite.OptionError, match="initial_prompt; use prompt"):
        model.transcribe(LIGHTS, initial_prompt="Hi")
    with pytest.raises(TypeError, match="vad_filter; use vad"):
        model.stream(vad_filter=True)
    with pytest.raises(TypeError, match="cpu_threads; use threads"):
        whisperlite.load(bundle(), cpu_threads=2)
