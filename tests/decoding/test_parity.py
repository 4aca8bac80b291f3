"""float32 on the full window against Hugging Face's own decoding."""

import numpy as np
import pytest

from support import LIGHTS, TINY, WEATHER, speech, tokens
from whisperlite import read_audio

EXACT = {"window": "full", "temperature": 0, "language": "en", "vad": False}
REAL = ["dev-clean_1272-128104-0000.flac", "test-other_1688-142285-0002.flac"]


@pytest.fixture(params=["synthetic", *REAL])
def samples(request):
    return read_audio(
        WEATHER if request.param == "synthetic" else speech(f"librispeech/{request.param}")
    )


@pytest.fixture(scope="module")
def pytorch(reference):
    torch = pytest.importorskip("torch", reason="the second reference needs PyTorch")
    from transformers import GenerationMixin, WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(TINY)
    model.generation_config.forced_decoder_ids = None

    def generate(samples, timestamps=False, **settings):
        """The plain `generate`: Whisper's override does not return the n best."""
        prompt = reference.ids.start("en", "transcribe", timestamps)
        features = torch.from_numpy(reference.features(samples))[None]
        if timestamps:
            from transformers import WhisperTimeStampLogitsProcessor as Rules

            settings["logits_processor"] = [Rules(model.generation_config, len(prompt))]
        output = GenerationMixin.generate(
            model, features, decoder_input_ids=torch.tensor([prompt]), output_scores=True,
            output_logits=True, return_dict_in_generate=True, **settings,
        )  # fmt: skip
        beams = getattr(output, "beam_indices", None)
        scores = model.compute_transition_scores(
            output.sequences, output.scores, beams, beams is None
        )
        return output, output.sequences[:, len(prompt) :].tolist(), scores.tolist()

    return generate


@pytest.mark.parametrize(("clip", "beams"), [(WEATHER, 1), (LIGHTS, 2), (WEATHER, 5)])
def test_sequences_equal_tensorflows(exact, reference, clip, beams):
    samples = read_audio(clip)
    ours = tokens(exact.transcribe(samples, timestamps=False, beam_size=beams, **EXACT))
    features = reference.features(samples)[None]
    theirs = reference.generate(features, "en", "transcribe", num_beams=beams, max_length=32)
    assert np.asarray(theirs)[0, 4:].tolist()[: len(ours)] == ours


@pytest.mark.parametrize("timestamps", [False, True])
@pytest.mark.slow
def test_greedy_tokens_and_scores_equal_pytorchs(exact, pytorch, samples, timestamps):
    result = exact.transcribe(samples, timestamps=timestamps, full_scores=True, **EXACT)
    ours, (output, sequences, scores) = (
        result.windows[0].hypotheses[0],
        pytorch(samples, timestamps),
    )
    assert list(ours.tokens) == sequences[0]
    np.testing.assert_allclose(ours.token_logprobs, scores[0], atol=1e-3)
    np.testing.assert_allclose(ours.raw_logits, np.concatenate(output.logits), atol=1e-3)
    np.testing.assert_allclose(ours.processed_logits, np.concatenate(output.scores), atol=1e-3)


@pytest.mark.parametrize(("beams", "penalty"), [(2, 1.0), (5, 1.0), (5, 0.3)])
@pytest.mark.slow
def test_n_best_and_their_scores_equal_pytorchs(exact, pytorch, samples, beams, penalty):
    search = {"beam_size": beams, "n_best": beams, "length_penalty": penalty}
    ours = exact.transcribe(samples, timestamps=False, **search, **EXACT).windows[0].hypotheses
    settings = {"num_beams": beams, "num_return_sequences": beams, "length_penalty": penalty}
    output, sequences, scores = pytorch(samples, **settings)
    np.testing.assert_allclose([h.score for h in ours], output.sequences_scores, atol=1e-3)
    for hypothesis, sequence, logprobs in zip(ours, sequences, scores, strict=True):
        count = len(hypothesis.tokens)
        assert list(hypothesis.tokens) == sequence[:count]
        np.testing.assert_allclose(hypothesis.token_logprobs, logprobs[:count], atol=1e-3)


def test_language_and_no_speech_probabilities_equal_the_references(exact, reference, ids):
    samples = read_audio(WEATHER)
    result = exact.transcribe(samples, window="full")
    weights = np.exp(reference.logits(reference.encode(reference.features(samples)), [ids.sot])[0])
    languages = weights[list(ids.languages.values())]
    ours = [result.language_probs[code] for code in ids.languages]
    np.testing.assert_allclose(ours, languages / languages.sum(), atol=1e-4)
    expected = weights[ids.no_speech] / weights.sum()
    assert result.segments[0].scores.no_speech_prob == pytest.approx(expected, rel=1e-2)
