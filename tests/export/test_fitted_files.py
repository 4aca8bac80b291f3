"""One-file models that fit their window, on a bare interpreter."""

import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import whisperlite
from checkpoints import TinyCopy
from stream_client import bare, code, text, window
from support import (
    LIGHTS,
    RATE,
    SAMPLES,
    TRAIN,
    WEATHER,
    WEATHER_TEXT,
    run,
    silence,
    speech,
    talk,
    tokens,
    wer,
)  # fmt: skip
from whisperlite import OptionError, read_audio
from whisperlite.bundle.contents import read_contents
from whisperlite.evaluation import load_clips
from whisperlite_export import ExportOptions, verify

AUDIO = {"single_file": True, "input": "audio"}


def ask(signature, samples, language="", task=0, timestamps=1):
    return signature(
        audio=window(samples),
        language=code(language),
        task=np.array([task], np.int32),
        timestamps=np.array([timestamps], np.int32),
    )


@pytest.fixture(scope="module")
def default(bundle):
    return bare(bundle(**AUDIO))


@pytest.fixture(scope="module")
def seeking(bundle):
    return bare(bundle(**AUDIO), "serving_window")


def test_audio_goes_in_and_text_comes_out(bundle, default, network):
    for clip, words in ((WEATHER, "the weather"), (LIGHTS, "turn off"), (WEATHER, "the weather")):
        result = default(audio=window(read_audio(clip)))
        assert text(result["text"]).lower().startswith(words)
        assert text(result["text"]) == network.tokenizer.decode(result["tokens"][0]).strip()
    assert (text(result["language"]), result["text"].dtype) == ("en", np.int32)
    contents = read_contents(next(bundle(**AUDIO).glob("*.tflite")))
    sides = [side for signature in contents.signatures.values() for side in signature.values()]
    assert all(min(tensor["shape"]) > 0 for side in sides for tensor in side.values())
    assert not [op for op in contents.ops if op.startswith("CUSTOM")]


@pytest.mark.parametrize("options", [AUDIO, {"single_file": True, "window": "fit"}])
def test_each_layers_weights_are_read_by_one_op(bundle, options):
    """XNNPACK packs a copy of them for each op."""
    model = schema.Model.GetRootAs(next(bundle(**options).glob("*.tflite")).read_bytes())
    layers = schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.CONV_2D
    readers = Counter(
        graph.Tensors(op.Inputs(1)).Buffer()
        for graph in map(model.Subgraphs, range(model.SubgraphsLength()))
        for op in map(graph.Operators, range(graph.OperatorsLength()))
        if model.OperatorCodes(op.OpcodeIndex()).BuiltinCode() in layers
    )
    large = [n for buffer, n in readers.items() if model.Buffers(buffer).DataLength() > 100_000]
    assert len(large) > 40
    assert set(large) == {1}


@pytest.mark.parametrize("timestamps", [0, 1])
@pytest.mark.slow
def test_float32_has_the_runtimes_tokens_and_scores(bundle, exact, monkeypatch, timestamps):
    """The clip ends on a multiple of ten rows, so that both pool it alike. It outgrows the first
    text cache."""
    monkeypatch.setattr(whisperlite.thresholds, "POOL_PAUSES", 99)  # the graph pools no pauses
    samples = talk(2)[: 20 * RATE] + np.float32(1e-6)
    result = ask(
        bare(bundle(precision="float32", **AUDIO), "serving_window"), samples, timestamps=timestamps
    )
    options = {"language": "en", "timestamps": bool(timestamps), "temperature": 0}
    (heard, *_) = exact.transcribe(samples, **options).windows
    said = list(heard.hypotheses[0].tokens)
    assert len(said) > 48
    assert result["tokens"][0, 4 - timestamps :][: len(said)].tolist() == said
    assert result["avg_logprob"][0] == pytest.approx(heard.scores.avg_logprob, abs=5e-3)
    assert result["no_speech_prob"][0] == pytest.approx(heard.scores.no_speech_prob, rel=0.02)


@pytest.mark.parametrize("level", [0, 0.002, 0.1])
def test_silence_and_steady_noise_give_no_text(default, level):
    noise = level * np.random.default_rng(0).standard_normal(5 * RATE, np.float32)
    assert not default(audio=window(noise))["text"].any()


@pytest.mark.slow
def test_a_short_loop_transcribes_any_length(seeking, model):
    (clip,) = load_clips(speech("longform"), match="128104")
    samples, start, whole = np.concatenate([clip.read(), silence(35), read_audio(TRAIN)]), 0, ""
    while start < len(samples):
        result = ask(seeking, samples[start:], "en")
        whole += text(result["text"])
        start += result["next_start"][0]
    assert whole.endswith("end of the journey.")
    assert wer(clip.text, whole) < wer(clip.text, model.transcribe(samples).text) + 0.04


def test_times_and_text_ends_give_the_segments(seeking, model):
    result = ask(seeking, read_audio(TRAIN))
    timed = result["times"][0] >= 0
    times, ends = result["times"][0][timed], result["text_ends"][0][timed]
    expected = model.transcribe(TRAIN).segments
    assert times[1::2] == pytest.approx([segment.end for segment in expected], abs=0.6)
    texts = [
        text(result["text"][0, a:b]).strip() for a, b in zip(ends[::2], ends[1::2], strict=True)
    ]
    assert texts == [segment.text for segment in expected]


def test_language_and_task_are_inputs_and_any_script_is_spelled(seeking):
    chinese = read_audio(speech("multilingual/aishell-BAC009S0764W0121.wav"))
    result = ask(seeking, chinese)
    assert (text(result["detected_language"]), "交易" in text(result["text"])) == ("zh", True)
    assert text(ask(seeking, chinese, "zh", task=1)["text"]).isascii()
    assert ask(seeking, chinese, "haw")["tokens"][0, 1] == 50352


@pytest.mark.parametrize("target", ["litert", "tflite-2.14"])
@pytest.mark.slow
def test_a_fitted_window_that_never_ends_is_decoded_again_on_the_full_one(bundle, tmp_path, target):
    """Only the full window may run to the last position."""
    copy = TinyCopy().with_decoder_depth(1)
    copy.generation["suppress_tokens"] += range(50257, 51865)  # end-of-text, and all but text
    folder = bundle(copy.save(tmp_path), single_file=True, window="fit", target=target)
    first = whisperlite.load(folder).transcribe(LIGHTS).windows[0]
    assert len(first.hypotheses[0].tokens) == 448 - 4


@pytest.mark.parametrize("shape", [TinyCopy.like_v3, TinyCopy.english_only])
@pytest.mark.slow
def test_other_shapes_say_what_their_split_bundles_do(bundle, tmp_path, monkeypatch, shape):
    monkeypatch.setattr(whisperlite.thresholds, "UNSURE", -99)  # the graph keeps an unsure text
    checkpoint = shape(TinyCopy()).save(tmp_path)
    split = whisperlite.load(bundle(checkpoint, precision="float32"))
    result = bare(bundle(checkpoint, precision="float32", **AUDIO))(
        audio=window(read_audio(WEATHER))
    )
    # These made-up models are poor, so only the start of their text is compared.
    said = tokens(split.transcribe(WEATHER, timestamps=False, temperature=0, max_new_tokens=1))
    prompt = split._backend.ids.start("en", "transcribe", timestamps=False)
    assert result["tokens"][0].tolist()[: len(prompt) + 1] == [*prompt, *said]
    assert text(result["text"]).startswith(split._backend.tokenizer.decode(said).strip())
    assert text(result["language"]) == "en"


@pytest.mark.slow
def test_every_command_takes_the_file_alone(bundle, tmp_path):
    file = shutil.copy(next(bundle(**AUDIO).glob("*.tflite")), tmp_path / "alone.tflite")
    assert wer(WEATHER_TEXT, run("transcribe", WEATHER, "--model", file)[1]) < 0.1
    assert "WER" in run("evaluate", file, "--data", SAMPLES)[1]
    assert "audio-file" in run("inspect", file)[1]
    assert verify(file).passed


@pytest.mark.parametrize("target", ["litert", "tflite-2.14"])
@pytest.mark.slow
def test_the_drop_in_file_has_the_released_contract_and_its_weights_once(bundle, target):
    fitted, plain = (
        next(folder.glob("*.tflite"))
        for folder in (
            bundle(single_file=True, window="fit", target=target),
            bundle(single_file=True),
        )
    )
    assert read_contents(fitted).signatures == read_contents(plain).signatures
    assert fitted.stat().st_size < 1.15 * plain.stat().st_size  # each window has its positions


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_call_leaves_none_of_the_file_in_memory(bundle, tmp_path):
    path = shutil.copy(next(bundle(**AUDIO).glob("*.tflite")), tmp_path)
    model = whisperlite.load(path)
    assert model.transcribe(LIGHTS).text
    maps = Path("/proc/self/smaps").read_text()
    resident = re.findall(rf"{re.escape(path)}\n(?:.*\n)*?Rss: +(\d+) kB", maps)
    assert resident
    assert sum(map(int, resident)) < 5000  # of 50 MB


@pytest.mark.parametrize(
    "options",
    [{"window": "fit"}, {"input": "audio"}, {**AUDIO, "seconds": 5}, {**AUDIO, "window": "full"}],
)
def test_flags_that_do_not_go_together_are_refused(options):
    with pytest.raises(OptionError, match="--"):
        ExportOptions(**options)
