import json
import os
import pty
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import whisperlite
from support import CLI, LIGHTS, WEATHER, run, talk, write_audio
from whisperlite.batch.inputs import plan


@pytest.fixture
def talks(tmp_path):
    (tmp_path / "talks" / "day 1").mkdir(parents=True)
    shutil.copy(LIGHTS, tmp_path / "talks" / "day 1" / "a.MP3")
    shutil.copy(WEATHER, tmp_path / "talks" / "a.mp3")
    for name in ("._a.mp3", "slides.pdf"):
        (tmp_path / "talks" / name).write_text("not audio")
    (tmp_path / "talks" / "again").symlink_to(tmp_path / "talks")
    return tmp_path / "talks"


def test_a_folder_is_mirrored_and_a_second_run_resumes(bundle, talks, tmp_path):
    out = tmp_path / "out"
    command = "transcribe", talks, "--model", bundle(), "--output-dir", out, "--skip-existing"
    status, output, log = run(*command, "--format", "srt,json")
    assert (status, output, "1 .pdf" in log) == (0, "", True)
    assert log.endswith("2 done, 0 skipped, 0 failed\n")
    written = {str(path.relative_to(out / "talks")) for path in (out / "talks").rglob("*.*")}
    assert written == {"a.mp3.srt", "a.mp3.json", "day 1/a.MP3.srt", "day 1/a.MP3.json"}
    assert json.loads((out / "talks/a.mp3.json").read_bytes())["file"] == str(talks / "a.mp3")

    (edited := out / "talks/a.mp3.srt").write_text("edited")
    (out / "talks/a.mp3.json").unlink()
    (talks / "broken.wav").write_text("not audio")
    status, _, log = run(*command, "--format", "srt,json")
    assert (status, log.endswith("1 done, 1 skipped, 1 failed\n")) == (1, True)
    assert (edited.read_text(), (out / "talks/a.mp3.json").exists()) == ("edited", True)


def test_a_name_depends_on_its_own_input_only(talks, tmp_path):
    def names(*inputs):
        return {job.source: job.outputs["srt"] for job in plan([*map(str, inputs)], ["srt"]).items}

    alone = names(talks)
    shutil.copy(LIGHTS, talks / "a.wav")
    together = names(shutil.copytree(talks, tmp_path / "other", symlinks=True), LIGHTS, talks)
    assert alone.items() <= together.items()
    assert len({*together.values()}) == len(together)
    assert str(together[str(LIGHTS)]) == "synthetic-lights.srt"


NAMES = ["a.mp3", "x/a.mp3", "y/x/a.mp3", "A.mp3", "A.wav", "a.mp3.wav", "b.txt", "stdin.ogg", "-"]


def outputs_of(inputs, **options):
    return {job.source: str(job.outputs["txt"]) for job in plan(inputs, ["txt"], **options).items}


@given(st.lists(st.sampled_from(NAMES), unique=True))
def test_names_are_distinct_spare_the_inputs_and_ignore_their_order(inputs):
    names = outputs_of(inputs)
    assert len({name.lower() for name in names.values()} - {*inputs}) == len(inputs)
    assert names == outputs_of(inputs[::-1])


@pytest.mark.parametrize(
    "expected",
    [
        {"x/talk.mp3": "talk.txt", "-": "stdin.txt", "b.txt": "b.2.txt"},
        {"talk.mp3": "talk.mp3.txt", "x/talk.wav": "talk.wav.txt"},
        {"rec/a/audio.flac": "a/audio.flac.txt", "rec/b/audio.flac": "b/audio.flac.txt"},
    ],
)
def test_a_name_is_as_short_as_it_can_be(expected):
    assert outputs_of(list(expected)) == expected


def test_files_at_once_print_what_they_print_in_turn(bundle, tmp_path):
    data = write_audio(tmp_path / "long.wav", talk(1)).read_bytes()
    (tmp_path / "cut.wav").write_bytes(data[: len(data) // 4])
    files = tmp_path / "long.wav", "absent.wav", tmp_path / "cut.wav", LIGHTS
    command = "transcribe", *files, "--model", bundle(), "--language", "en", "--threads"
    status, output, log = run(*command, 2)
    assert (status, output, log) == run(*command, 1)
    assert log.index("No such file") < log.index("cut short") < log.index(LIGHTS.name)


def test_folders_of_one_name_and_empty_ones_are_reported(bundle, talks, tmp_path):
    twin = shutil.copytree(talks, tmp_path / "old" / "talks", symlinks=True)
    (empty := tmp_path / "empty").mkdir()
    for inputs, cause in (([talks, twin], "would both be written"), ([empty], "holds no audio")):
        status, _, log = run("transcribe", *inputs, "--model", bundle(), "--output-dir", empty)
        assert (status, cause in log, list(empty.iterdir())) == (1, True, [])


def test_a_range_keeps_the_files_clock_in_every_format(bundle, model, tmp_path):
    audio = write_audio(tmp_path / "a.wav", talk(2))
    whole = model.transcribe(audio, word_timestamps=True)  # as for subtitles
    lights = [s for s in whole.segments if "kitchen" in s.text][-1]
    flags = "--start", f"0:{lights.start - 0.2}", "--end", lights.end, "--format", "all"
    assert run("transcribe", audio, "--model", bundle(), "--output-dir", tmp_path, *flags)[0] == 0
    assert {path.suffix[1:] for path in tmp_path.glob("a.*")} == {
        "wav",
        *whisperlite.writers.FORMATS,
    }
    (segment,) = json.loads((tmp_path / "a.json").read_bytes())["segments"]
    assert "kitchen" in segment["text"]
    assert segment["start"] == pytest.approx(lights.start, abs=0.4)


def test_segments_print_before_the_audio_is_done(bundle, tmp_path):
    command = [*CLI, "transcribe", write_audio(tmp_path / "a.wav", talk(60)), "--model", bundle()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        first = os.read(process.stdout.fileno(), 1 << 20)
        process.kill()
    assert 1 <= first.count(b"weather") < 30


def test_a_terminal_shows_one_bar_for_the_batch(bundle, talks):
    ours, theirs = pty.openpty()
    command = [*CLI, "transcribe", talks, "--model", bundle()]
    subprocess.run(
        command, stderr=theirs, env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "file 1 of 2   0%" in shown
    assert "file 2 of 2" in shown
    assert "file 2 of 2   0%" not in shown


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("--output_format", "use --format"),
        ("--initial_prompt=Hi", "use --prompt"),
        ("--vad_filter", "use --vad"),
        ("--word_timestamps", "use --word-timestamps"),
        ("-o", "use --output-dir"),
        ("--fp16", "--precision"),
    ],
)
def test_a_peers_flag_gets_ours(flag, advice):
    status, _, log = run("transcribe", "a.mp3", flag, "x")
    assert (status, log.count("\n"), advice in log) == (2, 1, True)
