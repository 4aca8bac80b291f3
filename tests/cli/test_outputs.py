"""A batch never loses or misplaces work."""

import errno
import json
import os
import shutil
import stat
from pathlib import Path
from unittest import mock

import pytest

from support import LIGHTS, WEATHER, run, write_audio
from whisperlite import read_audio
from whisperlite.batch import folder, ledger
from whisperlite.bundle.atomic import write_file
from whisperlite.cli import transcribe


@pytest.fixture
def batch(model, tmp_path, monkeypatch):
    """Runs `transcribe` into `out`, in an empty folder, and gives its status and its log."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transcribe, "open_model", mock.Mock(return_value=model))
    flags = "--model", "tiny", "--language", "en", "--output-dir", "out"
    return lambda *arguments: run("transcribe", *flags, *arguments)[::2]


def put(recording, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(recording, name)


def texts():
    return {str(path.relative_to("out")): path.read_text() for path in Path("out").rglob("*.txt")}


def test_a_new_folder_that_sorts_first_gets_its_own_output(batch):
    old = put(LIGHTS, "rec/b/audio.mp3")
    assert batch(old, "--skip-existing")[0] == 0
    new = put(WEATHER, "rec/a/audio.mp3")
    status, log = batch(new, old, "--skip-existing")
    assert (status, log.endswith("1 done, 1 skipped, 0 failed\n")) == (0, True)
    assert {name: "weather" in text for name, text in texts().items()} == {
        "audio.txt": False,
        "audio.mp3.txt": True,
    }
    assert batch(new, "--skip-existing")[1].endswith("0 done, 1 skipped, 0 failed\n")


def test_another_recordings_output_is_neither_replaced_nor_taken_for_done(batch):
    put(LIGHTS, "2025/interviews/a.mp3"), put(WEATHER, "2026/interviews/a.mp3")
    batch("2025/interviews")
    (edited := Path("out/interviews/a.mp3.txt")).write_text("edited")
    transcribe.open_model.reset_mock()
    for flags in ([], ["--skip-existing"]):
        status, log = batch("2026/interviews", *flags)
        assert (status, edited.read_text()) == (1, "edited")
        assert "belongs to 2025/interviews/a.mp3, not to 2026/interviews/a.mp3" in log
    shutil.move("2025", "moved")
    assert batch("moved/interviews", "--skip-existing")[0] == 0
    transcribe.open_model.assert_not_called()
    assert batch("2026/interviews", "--overwrite")[0] == 0
    assert "weather" in edited.read_text()


def test_a_new_recording_at_the_same_path_does_not_replace_the_old_ones_text(batch):
    batch(put(LIGHTS, "card/a.mp3"))
    status, log = batch(put(WEATHER, "card/a.mp3"))
    assert (status, "was changed or replaced" in log) == (1, True)
    assert "kitchen" in texts()["a.txt"]


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.ogg", "libopus")])
def test_a_half_copied_file_is_done_again_once_it_is_whole(batch, name, codec):
    """A WAV shows that it was cut, and an Ogg file does not."""
    data = write_audio(Path(name), read_audio(WEATHER), codec).read_bytes()
    Path(name).write_bytes(data[: len(data) // 2])
    batch(name, "--skip-existing")
    assert "north" not in texts()["a.txt"]
    Path(name).write_bytes(data)
    assert batch(name, "--skip-existing")[0] == 0
    assert "north" in texts()["a.txt"]


def test_a_trial_on_a_part_is_not_finished_and_its_edit_is_kept(batch):
    batch(put(WEATHER, "a.mp3"), "--end", "2")
    assert "1 skipped" in batch("a.mp3", "--end", "2", "--skip-existing")[1]
    Path("out/a.txt").write_text("edited")
    status, log = batch("a.mp3", "--skip-existing")
    assert (status, "has been edited" in log, texts()) == (1, True, {"a.txt": "edited"})
    assert batch("a.mp3")[0] == 0
    assert ("north" in texts()["a.txt"], Path("out/a.txt.bak").read_text()) == (True, "edited")


@pytest.mark.parametrize(
    "flags", [["--end", "2"], ["--task", "translate", "--max-new-tokens", "3"]]
)
def test_what_another_request_made_is_backed_up(batch, flags):
    batch(put(WEATHER, "a.mp3"))
    whole = texts()["a.txt"]
    assert "now out/a.txt.bak" in batch("a.mp3", *flags)[1]
    assert Path("out/a.txt.bak").read_text() == whole != texts()["a.txt"]


def test_aligned_subtitles_are_kept_or_backed_up(batch, bundle):
    Path("fixed.txt").write_text("Turn off the Lytes in the kitchen.")
    flags = "--format", "srt", "--output-dir", "out"
    assert run("align", put(LIGHTS, "a.mp3"), "fixed.txt", "--model", bundle(), *flags)[0] == 0
    assert "1 skipped" in batch("a.mp3", *flags, "--skip-existing")[1]
    assert batch("a.mp3", *flags)[0] == 0
    assert "Lytes" in Path("out/a.srt.bak").read_text()


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [
        (["--task", "translate"], "1 done"),
        (["--channels", "1"], "1 done"),
        (["--audio-track", "0"], "1 done"),
        (["--model", "base"], "1 done"),
        (["--model", "openai/whisper-tiny", "--threads", "1", "--draft-length", "0"], "1 skipped"),
        (["--max-line-width", "20"], "1 skipped"),
    ],
)
def test_only_what_was_asked_for_is_skipped(batch, flags, outcome):
    batch(put(LIGHTS, "a.mp3"))
    assert outcome in batch("a.mp3", "--skip-existing", *flags)[1]
    assert "1 skipped" in batch("a.mp3", "--skip-existing", *flags)[1]


def test_the_ledger_holds_none_of_the_users_words(batch):
    batch(LIGHTS, "--prompt", "Zebedee")
    assert "Zebedee" not in Path("out", ledger.NAME).read_text()


def test_a_ledger_of_version_1_resumes(batch):
    write_file(Path("out/a.txt"), b"Old.\n")
    size = Path(put(LIGHTS, "a.mp3")).stat().st_size
    recording = {"path": "../a.mp3", "size": size, "modified": 1}
    recording["sha256"] = ledger.digest("a.mp3", size)
    origin = {"recording": recording, "base": "a", "complete": True, "start": 0.0, "end": None}
    line = json.dumps({"output": "a.txt", "sha256": ledger.checksum("Old.\n"), "origin": origin})
    Path("out", ledger.NAME).write_text(f'\n{{"cut short\n{line}')
    assert batch("a.mp3", "--skip-existing") == (0, "whisperlite: 0 done, 1 skipped, 0 failed\n")
    assert "belongs to a.mp3" in batch(put(WEATHER, "other/a.mp3"))[1]
    assert batch("a.mp3", "--skip-existing", "--task", "translate")[0] == 0
    assert Path("out/a.txt.bak").read_text() == "Old.\n"
    assert "1 skipped" in batch("a.mp3", "--skip-existing", "--task", "translate")[1]


@pytest.mark.parametrize(("flags", "expected"), [([], 1), (["--skip-existing"], 0)])
def test_a_file_with_no_record_is_left_alone(batch, flags, expected):
    write_file(Path("out/a.txt"), b"My notes")
    status, log = batch(put(LIGHTS, "a.mp3"), *flags)
    assert (status, "no record says" in log, texts()) == (expected, True, {"a.txt": "My notes"})
    transcribe.open_model.assert_not_called()


def meanwhile(action, model):
    """Makes `action` happen after a run has planned its work, and before it writes."""

    def load(*_, **__):
        transcribe.open_model.side_effect = None
        action()
        return model

    transcribe.open_model.side_effect = load


@pytest.mark.parametrize("flags", [[], ["--skip-existing"]])
def test_two_equal_runs_both_succeed(batch, model, flags):
    meanwhile(lambda: batch(LIGHTS, *flags), model)
    assert batch(LIGHTS, *flags)[0] == 0
    assert sorted(os.listdir("out")) == [ledger.NAME, "synthetic-lights.txt"]


def test_a_file_that_appears_during_the_work_is_kept(batch, model):
    meanwhile(lambda: write_file(Path("out/a.txt"), b"another run's"), model)
    assert (batch(put(LIGHTS, "a.mp3"))[0], texts()) == (1, {"a.txt": "another run's"})


def test_a_full_disk_stops_the_batch_and_nothing_passes_for_done(batch):
    inputs = put(LIGHTS, "a.mp3"), put(LIGHTS, "b.mp3")
    batch("a.mp3", "--end", "1")
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(folder, "write_file", side_effect=full):
        status, log = batch(*inputs)
    assert (status, log.count("\n"), "a.txt: No space left" in log) == (1, 1, True)
    assert "2 done" in batch(*inputs, "--skip-existing")[1]


def test_a_ledger_that_cannot_be_written_is_named(batch):
    Path("out").mkdir()
    os.symlink("absent/ledger", Path("out", ledger.NAME))
    status, log = batch(LIGHTS)
    assert (status, ledger.NAME in log, texts()) == (1, True, {})


def test_a_name_cannot_drive_the_terminal(batch):
    assert "wrote out/a\\x1b[2J\\x07.txt" in batch(put(LIGHTS, "a\x1b[2J\a.mp3"))[1]


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_no_input_is_replaced(batch, flags):
    (phrases := Path("kitchen.txt")).write_text("lights off\n")
    os.symlink(".", "out")
    status, log = batch(put(LIGHTS, "kitchen.mp3"), "--phrases", phrases, *flags)
    assert (status, "would replace the input kitchen.txt" in log) == (1, True)
    assert phrases.read_text() == "lights off\n"


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs a folder that root cannot write")
def test_a_folder_that_cannot_be_written_is_refused_before_the_work(batch):
    status, log = batch(LIGHTS, "--output-dir", "/proc/self/out")
    assert (status, log.count("\n"), "cannot write in" in log) == (1, 1, True)
    transcribe.open_model.assert_not_called()


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (private := tmp_path / "a.txt").touch(0o600)
    (link := tmp_path / "link.txt").symlink_to(private)
    write_file(link, b"new")
    assert (private.read_bytes(), stat.S_IMODE(private.stat().st_mode)) == (b"new", 0o600)
    assert (link.is_symlink(), len(os.listdir(tmp_path))) == (True, 2)
