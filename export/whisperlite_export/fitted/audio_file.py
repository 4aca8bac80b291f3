"""The signatures of the file that takes audio and gives text."""

from __future__ import annotations

import numpy as np

from whisperlite.audio.features import N_SAMPLES, ROW_SAMPLES, ROW_SECONDS
from whisperlite.bundle import Manifest
from whisperlite.bundle.manifest import AUDIO_ROWS, LANGUAGE_BYTES, WINDOW_SIGNATURE

from ..graph.ir import Graph, Operand, State, Tensor, as_tensor
from ..whisper.generate import FREE, prompt_length
from ..whisper.layers import Layers
from .fronts import AudioFront, Sound, loud_rows
from .loop import Sentence
from .spelling import Speller
from .window import Windows, padded

_NO_SPEECH, _LEAST_LOGPROB = 0.6, -1.0  # Whisper's thresholds for silence, which needs both
_SILENT = -9.0  # decades of power: about one 16-bit step
_STEADY = 0.4  # decades from the mean level to the peak: noise stays under it, speech far above
_SCRAP_ROWS = 12  # after the last timestamp, this is the end of the last word
_UNSAID_ROWS = 25  # loud ones after the last timestamp, which show that the model stopped early


def audio_graphs(layers: Layers, speller: Speller) -> list[Graph]:
    manifest = layers.manifest
    ids, front = manifest.tokens, AudioFront(manifest.dims.n_mels)
    windows, graphs = Windows(layers, front), []
    usual_language = np.array([ids.languages.get(manifest.language or "", FREE)])
    for name in ("serving_default", WINDOW_SIGNATURE):
        g = Graph(name)
        sound = front.measure(g, g.input("audio", (1, N_SAMPLES)))
        language: Operand = usual_language
        task: Operand = np.array([getattr(ids, manifest.task)])
        untimed: Operand = np.array([ids.no_timestamps])
        if name == WINDOW_SIGNATURE:
            code = g.input("language", (1, LANGUAGE_BYTES), np.int32)
            language = _language_token(g, manifest, code, usual_language)
            task = g.select(
                g.equal(g.input("task", (1,), np.int32), 0), ids.transcribe, ids.translate
            )
            timestamps = FREE if "timestamps" not in manifest.untrained else ids.no_timestamps
            wanted = g.input("timestamps", (1,), np.int32)
            untimed = g.select(g.equal(wanted, 0), ids.no_timestamps, timestamps)
        rest = np.full(manifest.dims.n_text_ctx - prompt_length(ids), FREE)
        named = [language, task] if ids.languages else []
        template = g.concat([np.array([ids.sot]), *named, untimed, rest], 0)
        sentence = windows.transcribe(g, sound, template)
        outputs = _outputs(g, manifest, sound, sentence, speller, name == WINDOW_SIGNATURE)
        for key, tensor in outputs.items():
            g.output(key, tensor)
        graphs.append(g)
    return graphs


def _codes(manifest: Manifest) -> Tensor:
    """[languages, 4]: their codes in ASCII."""
    codes = [
        code.encode().ljust(LANGUAGE_BYTES, b"\0") for code in manifest.tokens.languages or ["en"]
    ]
    return as_tensor(np.array([list(code) for code in codes]))


def _language_token(g: Graph, manifest: Manifest, code: Tensor, otherwise: Operand) -> Tensor:
    tokens = np.array(list(manifest.tokens.languages.values()) or [FREE])[:, None]
    same = g.sum(g.cast(g.equal(_codes(manifest), code), np.int32), 1)
    token = g.reshape(g.max(g.select(g.equal(same, LANGUAGE_BYTES), tokens, FREE), 0), 1)
    return g.select(g.equal(token, FREE), otherwise, token)


def _language_code(g: Graph, manifest: Manifest, tokens: Tensor) -> Tensor:
    ids = manifest.tokens
    numbers = np.zeros(ids.timestamp_begin, np.int32)
    numbers[list(ids.languages.values())] = range(len(ids.languages))
    token = g.slice(tokens, 0, 1 if ids.languages else 0, 1)
    number = g.gather(numbers[ids.sot :], g.sub(token, ids.sot))
    return g.gather(_codes(manifest), number)


def _outputs(
    g: Graph, manifest: Manifest, sound: Sound, sentence: Sentence, speller: Speller, seeks: bool
) -> State:
    ids, size = manifest.tokens, manifest.dims.n_text_ctx
    places = np.arange(size)
    last_of_prompt = g.slice(sentence.tokens, 0, prompt_length(ids) - 1, 1)
    first = g.sub(prompt_length(ids), g.cast(g.less(ids.no_timestamps, last_of_prompt), np.int32))
    count = g.cast(g.add(g.sub(sentence.position, first), 1), np.float32)
    average = g.div(sentence.logprob, count)
    silent = _is_silent(g, sound, sentence, average)
    tokens = g.select(g.all(silent, g.less(g.sub(first, 1), places)), FREE, sentence.tokens)
    sequence = padded(g, tokens, ids.eot)
    written = g.reshape(sequence, size)
    seeking: State = {}
    if seeks:
        written, next_start = _whole_segments(g, manifest, sound, written)
        steps = g.cast(g.sub(written, ids.timestamp_begin), np.float32)
        times = g.select(g.less(steps, 0.0), -1.0, g.mul(steps, ROW_SECONDS))
        seeking = {"times": g.reshape(times, 1, size), "next_start": next_start}
    text, ends = speller(g, written, strip=not seeks)
    if seeks:
        seeking["text_ends"] = g.reshape(ends, 1, size)
    return {
        "text": g.reshape(text, 1, text.shape[0]),
        "tokens": sequence,
        "detected_language" if seeks else "language": _language_code(g, manifest, tokens),
        "avg_logprob": average,
        "no_speech_prob": g.reshape(sentence.no_speech, 1),
        **seeking,
    }


def _is_silent(g: Graph, sound: Sound, sentence: Sentence, average: Tensor) -> Tensor:
    """By Whisper's own rule. It is confident about what it invents for steady noise, so that counts
    as failing the log-probability threshold."""
    recorded = g.cast(g.less(np.arange(AUDIO_ROWS)[None], sound.rows), np.float32)
    peak = g.reshape(g.max(sound.levels, 1), 1)
    total, rows = (g.reshape(g.sum(x, 1), 1) for x in (g.mul(sound.levels, recorded), recorded))
    steady = g.less(g.sub(peak, g.div(total, g.binary("MAXIMUM", rows, 1.0))), _STEADY)
    doubtful = g.any(steady, g.less(average, _LEAST_LOGPROB))
    return g.any(g.less(peak, _SILENT), g.all(g.less(_NO_SPEECH, sentence.no_speech), doubtful))


def _whole_segments(
    g: Graph, manifest: Manifest, sound: Sound, tokens: Tensor
) -> tuple[Tensor, Tensor]:
    """The tokens without a segment that the window cuts, and the sample where the next starts."""
    ids, size = manifest.tokens, tokens.shape[0]
    places = np.arange(size)
    before = g.concat([np.array([ids.sot]), g.slice(tokens, 0, 0, size - 1)], 0)
    closes = g.all(g.less(before, ids.eot), g.less(ids.no_timestamps, tokens))
    last = g.max(g.select(closes, places, 0), 0)
    closed = g.sub(g.gather(tokens, last), ids.timestamp_begin)  # negative if none did
    following = g.gather(tokens, g.binary("MINIMUM", g.add(last, 1), size - 1))
    is_open = g.unary("LOGICAL_NOT", g.equal(following, ids.eot))
    later = g.less(g.add(closed, _SCRAP_ROWS), np.arange(AUDIO_ROWS)[None])
    unsaid = g.reshape(g.sum(g.select(later, loud_rows(g, sound), 0.0), 1), 1)
    inside = g.all(g.less(0, closed), g.less(g.add(closed, _SCRAP_ROWS), sound.rows))
    resumes = g.all(inside, g.any(is_open, g.less(float(_UNSAID_ROWS), unsaid)))
    kept = g.select(g.all(resumes, g.less(last, places)), ids.eot, tokens)
    return kept, g.select(resumes, g.mul(closed, ROW_SAMPLES), N_SAMPLES)
