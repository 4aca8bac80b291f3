"""Speakers by voice, with the real models."""

import json
import sys
import threading

import numpy as np
import pytest

import whisperlite
from support import LIGHTS, RATE, run, silence, speaker_model, speech
from whisperlite import BundleError, CancelledError, OptionError, Options, read_audio
from whisperlite.speakers.clustering import cluster
from whisperlite.speakers.models import SpeakerModels
from whisperlite.speakers.phrases import Chunker, phrases_in


def conversation(readers, rounds):
    """Readers in turn for up to 4 s each, and the second at which each turn ends."""
    files = [sorted(speech("librispeech").glob(f"*_{reader}-*")) for reader in readers]
    turns = [
        np.r_[read_audio(own[index])[: 4 * RATE], silence(0.3)]
        for index in range(rounds)
        for own in files
    ]
    return np.concatenate(turns), np.cumsum([len(turn) / RATE for turn in turns])


def by_voice(model, audio, **options):
    defaults = {"speakers": "auto", "speaker_model": speaker_model(), "language": "en"}
    return model.transcribe(audio, **defaults | options)


@pytest.mark.parametrize(
    "readers",
    [
        [2033],
        [1688, 2033, 3080],
        pytest.param([1688, 2033, 2609, 3080, 367, 1272, 1462, 251], marks=pytest.mark.slow),
    ],
    ids=len,
)
def test_readers_are_counted_and_get_their_own_words(model, readers):
    audio, ends = conversation(readers, 3)
    seen = []
    result = by_voice(model, audio, on_segment=seen.append)
    assert tuple(seen) == result.segments
    assert len({segment.speaker for segment in seen}) == len(readers)
    wrong = [
        int(segment.speaker) - 1 != ends.searchsorted((word.start + word.end) / 2) % len(readers)
        for segment in seen
        for word in segment.words
    ]
    assert len(wrong) > 15 * len(readers)
    assert np.mean(wrong) <= 0.04


def test_a_readers_pauses_are_no_second_speaker():
    files = sorted(speech("librispeech").glob("dev-clean-mp3_1272-141231-*"))[18::2]
    chunker, models = Chunker(), SpeakerModels(speaker_model())
    chunks = chunker.feed(np.concatenate([read_audio(file) for file in files])) + chunker.finish()
    phrases = [phrase for chunk in chunks for phrase in phrases_in(chunk, models)]
    assert set(cluster(phrases)) == {0}


def test_turns_keep_to_the_files_clock_after_a_late_start(model):
    audio, ends = conversation([2033, 3080], 2)
    result = by_voice(model, np.r_[silence(60), audio], start=60 + ends[0], speakers=2)
    turns = {(ends.searchsorted((s.start + s.end) / 2 - 60), s.speaker) for s in result.segments}
    assert turns == {(1, "1"), (2, "2"), (3, "1")}


def test_a_call_goes_to_every_format_with_names_that_render_can_change(bundle, tmp_path):
    call = speech("speakers/telephone.opus")
    flags = "--model", bundle(), "--speaker-model", speaker_model(), "--format", "all"
    names = "--speaker-names", "Diane, Sheila <b>"
    status, _, log = run("transcribe", call, *flags, *names, "--output-dir", tmp_path)
    assert (status, "speaker" in log.replace(str(tmp_path), "")) == (0, False)
    saved = tmp_path / "telephone.json"
    segments = json.loads(saved.read_text())["segments"]
    assert [s["speaker"] for s in segments if "Texas" in s["text"]][:1] == ["Sheila <b>"]
    assert "Sheila &lt;b&gt;" in (tmp_path / "telephone.html").read_text()

    names = "--speaker-names", "Ana,Benedikt"
    assert run("render", saved, *names, "--format", "all", "--output-dir", tmp_path / "b")[0] == 0
    outputs = list((tmp_path / "b").glob("telephone.*"))
    assert len(outputs) == 7
    assert [path.name for path in outputs if "Benedikt" not in path.read_text()] == []
    assert "has 2 speakers" in run("render", saved, "--speaker-names", "Ana")[2]


def test_render_refuses_names_where_there_are_no_speakers(model, tmp_path):
    (saved := tmp_path / "a.json").write_text(whisperlite.render(model.transcribe(LIGHTS), "json"))
    status, _, log = run("render", saved, "--speaker-names", "Ana")
    assert (status, "no speakers to name" in log) == (1, True)


@pytest.mark.parametrize("seconds", [0.001, 12])
def test_silence_has_no_speakers(model, seconds):
    result = by_voice(model, silence(seconds), speakers=2)
    assert (result.segments, result.warnings) == ((), ())


def test_the_models_run_on_the_workers_and_stop_when_cancelled(model, monkeypatch):
    cancel, threads, embed = threading.Event(), [], SpeakerModels.embedding

    def embed_and_cancel(self, filter_banks):
        threads.append(threading.current_thread().name)
        cancel.set()
        return embed(self, filter_banks)

    monkeypatch.setattr(SpeakerModels, "embedding", embed_and_cancel)
    with pytest.raises(CancelledError):
        by_voice(model, conversation([2033], 9)[0], cancel=cancel)
    assert set(threads) == {"whisperlite-worker"}
    assert len(threads) <= model._backend.pool.size


def test_a_bad_model_file_or_a_missing_extra_is_named(model, tmp_path, monkeypatch):
    with pytest.raises(BundleError, match=r"cannot read .*absent\.onnx"):
        model.transcribe(LIGHTS, speakers=2, speaker_model=tmp_path / "absent.onnx")
    with pytest.raises(BundleError, match="give an ONNX model that turns"):
        model.transcribe(LIGHTS, speakers=2, speaker_model=LIGHTS)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(BundleError, match=r"needs onnxruntime.*\[speakers\]"):
        model.transcribe(LIGHTS, speakers=2)


@pytest.mark.parametrize(
    "options",
    [
        {"speakers": 0},
        {"speakers": "two"},
        {"speakers": 2, "channels": "separate"},
        {"speaker_names": ["Ana", " "]},
    ],
)
def test_bad_values_are_refused(options):
    with pytest.raises(OptionError):
        Options(**options)


def test_only_transcription_takes_speakers(model):
    with pytest.raises(OptionError, match="only transcription"):
        model.stream(speakers="auto")
    with pytest.raises(OptionError, match="only transcription"):
        model.align(LIGHTS, "Turn off the lights.", speakers=2)
