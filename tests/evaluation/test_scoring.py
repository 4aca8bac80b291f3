import json
import shutil

import pytest

from support import LIGHTS, SAMPLES, WEATHER, WEATHER_TEXT, run, silence, write_audio
from whisperlite import DataError, read_audio
from whisperlite.evaluation import Clip, evaluate, load_clips
from whisperlite.evaluation.clips import _dataset_clips
from whisperlite.evaluation.comparison import Candidate, rows
from whisperlite.evaluation.metrics import Comparison, bootstrap, compare
from whisperlite.evaluation.scoring import Evaluation, Rate, ScoredClip


def test_words_are_compared_after_whispers_normalizers():
    assert compare("MISTER QUILTER'S TWENTY COLOURS", "Mr. Quilter’s 20 colors.", "en").errors == 0
    assert compare("a b c d", "a x c", "de") == Comparison("WER", 2, 4, "a [-b-]{+x+} c [-d-]")
    assert compare("今日 は", "今日わ。", "ja") == Comparison("CER", 1, 3, "今日[-は-]{+わ+}")
    assert compare("a b", "", "de").errors == compare("...", "a b", "de").errors == 2


def test_the_interval_holds_the_rate_and_narrows_with_more_clips():
    few, many = (bootstrap([0, 2] * n, [10, 10] * n) for n in (5, 500))
    assert few[0] == many[0] == 10
    assert few[1] < many[1] < 10 < many[2] < few[2]


@pytest.fixture
def folder(tmp_path):
    shutil.copy(LIGHTS, tmp_path / "a.mp3")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("csv", 'file_name,text\na.mp3,"Café, NA"\n'),
        ("csv", "\ufefffile_name;text\r\na.mp3;Café, NA\r\n;\r\n"),
        ("csv", "sep=;\nMy clips;;\n\n File Name ;Transcription;\n.\\a.mp3 ;Café, NA;\n"),
        ("csv", "text\tfile_name\rCafé, NA\ta.mp3"),
        ("jsonl", '{"file_name": "a.mp3", "sentence": "Café, NA"}\n\n'),
    ],
)
def test_metadata_as_spreadsheets_save_it(folder, name, content):
    (folder / f"metadata.{name}").write_bytes(content.encode())
    assert [(clip.audio, clip.text) for clip in load_clips(folder)] == [
        (folder / "a.mp3", "Café, NA")
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file_name,text\na.mp3,Caf\xe9\n", "UTF-8"),
        ("file_name,text\n".encode("utf-16-le"), "UTF-8"),
        (b"name,text\na.mp3,x\n", "no file_name or path column"),
        (b"file_name,text\nb.mp3,x\n", "line 2 names 'b.mp3'"),
        (b"file_name,text\na.mp3,one, two\n", "line 2.*quotes"),
        (b'file_name,text\na.mp3,"one\na.mp3,two\n', "quotes"),
        (b"file_name,text\n", "no audio clips"),
    ],
)
def test_metadata_that_cannot_be_trusted_names_its_fault(folder, content, cause):
    (folder / "metadata.csv").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        load_clips(folder)


def test_a_librispeech_tree(tmp_path):
    chapter = tmp_path / "dev-clean" / "1" / "2"
    chapter.mkdir(parents=True)
    shutil.copy(LIGHTS, chapter / "1-2-0000.flac")
    (chapter / "1-2.trans.txt").write_text("1-2-0000 TURN OFF\n")
    assert [(clip.name, clip.text) for clip in load_clips(tmp_path)] == [
        ("1-2-0000.flac", "TURN OFF")
    ]


def test_a_dataset_as_the_hub_stores_it(tmp_path, model):
    import datasets

    rows = {"audio": [{"bytes": WEATHER.read_bytes(), "path": "w.mp3"}], "sentence": [WEATHER_TEXT]}
    datasets.Dataset.from_dict(rows).to_parquet(tmp_path / "data" / "test-00000-of-00001.parquet")
    assert evaluate(model, load_clips(tmp_path)).rates[0].rate < 10
    with pytest.raises(DataError, match="'validation'"):
        load_clips(tmp_path, split="validation")


def test_unusable_clips_are_reported_and_the_rest_scored(base):
    clips = [
        Clip("ok", LIGHTS, "turn on the lights in the kitchen"),
        Clip("bad", b"x", "a"),
        Clip("mute", LIGHTS),
    ]
    result = evaluate(base, clips)
    assert result.rates[0].rate == pytest.approx(100 / 7)
    assert [line.partition(":")[0] for line in result.skipped] == ["bad", "mute"]
    assert "[-on-]{+off+}" in result.worst()[0].diff


@pytest.mark.slow
def test_a_one_file_model_from_elsewhere_beside_the_reference(bundle, tmp_path):
    lone = shutil.copy(next(bundle(single_file=True).glob("*.tflite")), tmp_path / "other.tflite")
    command = (
        "evaluate",
        lone,
        "--data",
        SAMPLES,
        "--match",
        "lights",
        "--json",
        tmp_path / "r.json",
    )
    assert "--tokenizer" in run(*command)[2]
    status, output, _ = run(*command, "--tokenizer", "openai/whisper-tiny", "--reference")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (status, output.count("WER")) == (0, 2)
    assert report["model"]["rates"][0]["rate"] == report["reference"]["rates"][0]["rate"] < 30
    assert report["bytes"] == lone.stat().st_size


@pytest.mark.slow
def test_bench_reports_each_draft_length(bundle, tmp_path):
    files = "--json", tmp_path / "r.json", "--plot", tmp_path / "r.png"
    status, output, _ = run(
        "bench", "--model", bundle(), "--draft", bundle(decoder_only=True), "--data", SAMPLES,
        "--draft-lengths", "2,4", *files,
    )  # fmt: skip
    rows = json.loads((tmp_path / "r.json").read_text())
    assert (status, len(output.splitlines())) == (0, 6)
    assert [(r["draft_length"], r["mismatches"]) for r in rows] == [
        ("plain", 0),
        ("2", 0),
        ("4", 0),
        ("adaptive", 0),
        ("self-drafting", 0),
    ]
    assert rows[2]["acceptance"] == 1
    assert rows[2]["accepted_lengths"]["4"] > 5
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_bench_survives_a_run_with_nothing_to_draft(bundle, tmp_path):
    write_audio(tmp_path / "quiet.wav", silence(2))
    status, output, log = run("bench", "--model", bundle(), "--data", tmp_path)
    assert (status, log) == (0, "")
    assert "self-drafting  0.00       1.00" in output


def test_a_stray_metadata_json_is_passed_over_and_case_is_ignored(tmp_path):
    shutil.copy(LIGHTS, tmp_path / "a.mp3")
    (tmp_path / "metadata.json").write_text("{}")
    assert [clip.name for clip in load_clips(tmp_path)] == ["a.mp3"]
    (tmp_path / "metadata.CSV").write_text("file_name,text\na.mp3,lights\n")
    assert [clip.text for clip in load_clips(tmp_path)] == ["lights"]


@pytest.mark.parametrize("layout", ["audiofolder", "webdataset"])
def test_datasets_that_are_not_parquet_stream_too(tmp_path, layout):
    (folder := tmp_path / "test").mkdir()
    shutil.copy(LIGHTS, folder / "a.mp3")
    if layout == "audiofolder":
        (folder / "metadata.csv").write_text("file_name,text\na.mp3,lights\n")
    else:
        (folder / "a.txt").write_text("lights")
        shutil.make_archive(tmp_path / "test-0", "tar", folder)
        shutil.rmtree(folder)
    (clip,) = _dataset_clips(str(tmp_path), "test")
    assert (clip.text, len(clip.read())) == ("lights", len(read_audio(LIGHTS)))


def test_text_beside_each_file_and_common_voice_are_read(tmp_path):
    (clips := tmp_path / "clips").mkdir()
    for name in ("a.MP3", "b.mp3"):
        shutil.copy(LIGHTS, clips / name)
    (clips / "a.TXT").write_bytes(b"\xef\xbb\xbfOne\r\ntwo.\r\n")
    (clips / "b.mp3.txt").write_text("Three")
    assert [clip.text for clip in load_clips(clips)] == ["One two.", "Three"]
    lines = "client_id\tpath\tsentence\tlocale", '7\ta.MP3\t"Ja," sa han\tsv-SE', "8\tb.mp3\tx\tkab"
    (tmp_path / "test.tsv").write_text("\n".join(lines))
    for data in (tmp_path, tmp_path / "test.tsv"):
        found = [(clip.audio, clip.text, clip.language) for clip in load_clips(data)]
        assert found == [(clips / "a.MP3", '"Ja," sa han', "sv"), (clips / "b.mp3", "x", None)]


def test_several_bundles_share_a_table_and_a_plot(bundle, tmp_path):
    models, report, plot = (bundle(precision="float32"), bundle()), tmp_path / "r", tmp_path / "p"
    status, output, _ = run(
        "evaluate", *models, "--data", SAMPLES, "--json", report, "--plot", plot
    )
    assert (status, [line.split()[0] for line in output.splitlines()[1:]]) == (
        0,
        [*map(str, models)],
    )
    exact, small = json.loads(report.read_bytes())["comparison"]
    assert small["difference"] == pytest.approx(small["rate"] - exact["rate"])
    assert 3 * small["bytes"] < exact["bytes"]
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_difference_is_paired():
    def candidate(errors):
        clips = tuple(ScoredClip("", "", "", "WER", count, 10, "") for count in errors)
        return Candidate("", Evaluation((Rate("WER", 0, 0, 0, 4, 40),), 1, 1, clips, ()), 1, 1)

    _, second = rows([candidate([0, 9, 2, 7]), candidate([1, 10, 3, 8])])
    assert (second["difference"], second["difference_interval"]) == (10, (10, 10))
