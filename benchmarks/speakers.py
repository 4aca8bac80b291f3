"""Speakers by voice beside sherpa-onnx on the same models: errors, or with --time, the cost."""

from __future__ import annotations

import csv
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import onnx
import sherpa_onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

import whisperlite
from whisperlite import Segment
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.evaluation.tables import table
from whisperlite.speakers.clustering import find_turns
from whisperlite.speakers.labelling import Turn, label
from whisperlite.speakers.models import SEGMENTATION, SpeakerModels
from whisperlite.speakers.phrases import Chunker, phrases_in, with_words
from workspace import CLI, SPEECH, THREADS, arguments, bundle, cpu, measured, write_wav

CAMPPLUS = SPEECH.parent / "models" / "campplus.onnx"
# What sherpa-onnx's own exports say of themselves.
_OF_SEGMENTATION = {
    "sample_rate": 16000, "window_size": 160000, "receptive_field_size": 991,
    "receptive_field_shift": 270, "num_speakers": 3, "powerset_max_classes": 2, "num_classes": 7,
}  # fmt: skip
_OF_EMBEDDING = {
    "framework": "3d-speaker", "language": "any", "sample_rate": 16000, "output_dim": 192,
    "normalize_samples": 1, "feature_normalize_type": "global-mean",
}  # fmt: skip

Engine = Callable[[Samples, Sequence[Segment], int | None], list[Turn]]


def recordings() -> Iterator[tuple[str, Samples, list[Turn]]]:
    """Yield the real conversations, and then readers who take turns with whole utterances."""
    rows = defaultdict(list)
    with (SPEECH / "speakers" / "turns.csv").open() as file:
        for row in csv.DictReader(file):
            rows[row["file_name"]].append(row)
    for name, own in rows.items():
        people = sorted({row["speaker"] for row in own})
        turns = [Turn(float(r["start"]), float(r["end"]), people.index(r["speaker"])) for r in own]
        yield Path(name).stem, whisperlite.read_audio(SPEECH / "speakers" / name), turns
    readers = defaultdict(list)
    for path in sorted((SPEECH / "librispeech").glob("dev-clean-mp3_*")):
        readers[path.name.split("-")[2]].append(path)
    in_turn = cycle(readers.values())
    for count in range(1, 9):
        chosen = [next(in_turn) for _ in range(count)]
        parts = [whisperlite.read_audio(own[index]) for index in (0, 2, 4) for own in chosen]
        edges = np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE
        turns = [Turn(edges[n], edges[n + 1], n % count) for n in range(len(parts))]
        yield f"readers-{count}", np.concatenate(parts), turns


def ours(file: Path, audio: Samples, segments: Sequence[Segment], count: int | None) -> list[Turn]:
    chunker, models = Chunker(), SpeakerModels(file)
    chunks = chunker.feed(audio) + chunker.finish()
    phrases = [phrase for chunk in chunks for phrase in phrases_in(chunk, models)]
    return find_turns(with_words(phrases, segments), count)


def sherpa(folder: Path, audio: Samples, _: Sequence[Segment], count: int | None) -> list[Turn]:
    """With its default settings."""
    pyannote = sherpa_onnx.OfflineSpeakerSegmentationPyannoteModelConfig(
        str(folder / "segmentation.onnx")
    )
    config = sherpa_onnx.OfflineSpeakerDiarizationConfig(
        sherpa_onnx.OfflineSpeakerSegmentationModelConfig(pyannote),
        sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(folder / "embedding.onnx")),
        sherpa_onnx.FastClusteringConfig(num_clusters=count or -1),
    )
    found = sherpa_onnx.OfflineSpeakerDiarization(config).process(audio).sort_by_start_time()
    return [Turn(turn.start, turn.end, turn.speaker) for turn in found]


def prepare(source: str | Path, target: Path, metadata: dict[str, object]) -> None:
    """Copy a model with that metadata, and without a last ReLU, as 3D-Speaker's has none."""
    model = onnx.load(source)
    if model.graph.node[-1].op_type == "Relu":
        model.graph.node[-1].op_type = "Identity"
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, target)


def wrong(truth: Sequence[Turn], times: NDArray[np.float64], found: Sequence[int]) -> float:
    """Return the % of the times with one true speaker that get another, at the best matching."""
    speaks = np.zeros((len(times), 1 + max(turn.speaker for turn in truth)), bool)
    for start, end, speaker in truth:
        speaks[(start <= times) & (times < end), speaker] = True
    alone = speaks.sum(axis=1) == 1
    counts = np.zeros((speaks.shape[1], 1 + max(found)))
    np.add.at(counts, (speaks.argmax(axis=1)[alone], np.array(found)[alone]), 1)
    return float(100 - 100 * counts[linear_sum_assignment(-counts)].sum() / counts.sum())


def score(truth: Sequence[Turn], turns: Sequence[Turn], segments: Sequence[Segment]) -> str:
    """Return the % of words and of time that are wrong, and the number of speakers with words."""
    labelled = label(segments, turns, lambda _: "")
    words = [((w.start + w.end) / 2, int(s.speaker or 0)) for s in labelled for w in s.words]
    by_word = wrong(truth, np.array([time for time, _ in words]), [who for _, who in words])
    times, edges = np.arange(0, max(turn.end for turn in truth), 0.02), np.array(turns)
    distances = np.maximum(edges[:, 0] - times[:, None], times[:, None] - edges[:, 1])
    by_time = wrong(truth, times, [turns[index].speaker for index in distances.argmin(axis=1)])
    return f"{by_word:.1f} / {by_time:.1f} ({len({s.speaker for s in labelled})})"


def errors(model: whisperlite.Model, engines: dict[str, Engine], match: str, told: bool) -> None:
    rows, seconds, total = [], dict.fromkeys(engines, 0.0), 0.0
    for name, audio, truth in recordings():
        if not name.startswith(tuple(match.split(","))):
            continue
        segments = model.transcribe(audio, language="en", word_timestamps=True).segments
        count, scores = len({turn.speaker for turn in truth}), []
        for engine, find in engines.items():
            began = time.process_time()
            turns = find(audio, segments, count if told else None)
            seconds[engine] += time.process_time() - began
            scores.append(score(truth, turns, segments))
        total += len(audio) / SAMPLE_RATE
        rows.append((name, f"{len(audio) / SAMPLE_RATE:.0f}", str(count), *scores))
    rows.append(("CPU ms a second", "", "", *(f"{1000 * s / total:.0f}" for s in seconds.values())))
    print("words / time with the wrong speaker, % (speakers found)")
    print(table(("", "s", "speakers", *engines), rows))


def cost(model: Path, folder: Path, repeats: int) -> None:
    call = whisperlite.read_audio(SPEECH / "speakers" / "sales-call.opus")
    file = write_wav(folder / "call.wav", call, repeats)
    command = [*CLI, "transcribe", file, "--model", str(model), "--threads", str(THREADS)]
    for flags in ([], ["--speakers", "auto", "--speaker-model", str(CAMPPLUS)]):
        seconds, megabytes = measured(command + flags)
        print(f"{'with' if flags else 'without'} speakers: {seconds:.1f} s, {megabytes:.0f} MB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--match", default="", help="recordings whose names begin with A,B")
    parser.add_argument("--told", action="store_true", help="give the number of speakers")
    parser.add_argument("--alone", action="store_true", help="leave sherpa-onnx out")
    parser.add_argument("--time", type=int, metavar="N", help="time the call, repeated N times")
    args = parser.parse_args()
    print(cpu())
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = Path(scratch), bundle(args.models[0])
        if args.time:
            return cost(model, folder, args.time)
        prepare(hf_hub_download(*SEGMENTATION), folder / "segmentation.onnx", {**_OF_SEGMENTATION})
        prepare(CAMPPLUS, folder / "embedding.onnx", _OF_EMBEDDING)
        engines: dict[str, Engine] = {
            "ours, with the ReLU": partial(ours, CAMPPLUS),
            "ours": partial(ours, folder / "embedding.onnx"),
            **({} if args.alone else {"sherpa-onnx": partial(sherpa, folder)}),
        }
        errors(whisperlite.load(model, 1), engines, args.match, args.told)


if __name__ == "__main__":
    main()
