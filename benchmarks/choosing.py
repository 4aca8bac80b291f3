"""`Model.choose`: how often it is right, how often it refuses other sounds, and what it costs."""

from __future__ import annotations

import csv
import json
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import yaml
from hassil import Intents, recognize_best
from home_assistant_intents import get_intents

import whisperlite
from whisperlite import Model, Sentences, read_audio
from whisperlite.audio.samples import Samples
from whisperlite.evaluation.tables import table
from workspace import SPEECH, THREADS, arguments, bundle, clips, cpu, spaced

_LISTS = 3
_SNR, _FRAME = 6, 2048  # dB between the loudest frames of speech and noise, as Picovoice mixes them
_ROOMS = "kitchen", "bedroom", "garage", "hall", "office"
_THINGS = {
    "light": "light", "fan": "fan", "heater": "climate", "radio": "switch", "speaker": "switch"
}  # fmt: skip
_VERBS = "turn on", "turn off", "switch on", "switch off", "start", "stop", "dim", "check"
_HOME = list(map(" ".join, product(_VERBS, ("the", "my", "our", "that", "every"), _ROOMS, _THINGS)))


def lists(model: Model, limit: int | None) -> str:
    """Each list has 20 of the 30 words, so the other ten are to be refused."""
    words = [(clip.text, clip.read()) for clip in clips("words", limit=limit)]
    others = {
        "sentences": [*clips("librispeech", "test-other", 20), *clips("phrases")],
        "meeting turns": clips("meeting-turns", limit=limit),
        "noises": clips("no-speech", limit=limit),
    }
    results: dict[str, list[bool]] = {name: [] for name in ("listed words", "other words", *others)}
    for seed in range(_LISTS):
        listed = random.Random(seed).sample(sorted({text for text, _ in words}), 20)
        for text, samples in words:
            expected = text if text in listed else None
            chosen = model.choose(samples, listed).text
            results["listed words" if expected else "other words"].append(chosen == expected)
        for name, found in others.items():
            for clip in found[seed::_LISTS]:
                results[name].append(model.choose(clip.read(), listed, end=30).text is None)
    rows = [(name, len(r), f"{100 * statistics.fmean(r):.1f}") for name, r in results.items()]
    return table(("audio", "trials", "right or refused, %"), rows)


def templates(model: Model, limit: int | None) -> str:
    """A command is right if its intent and all its slots are."""
    results: dict[str, list[bool]] = defaultdict(list)
    orders = Sentences.load(SPEECH / "orders" / "sentences.yaml")
    noise = read_audio(SPEECH / "kitchen-noise" / "kitchen.flac")
    for seed, (row, samples) in enumerate(_recordings("orders", limit)):
        noisy = _mixed(samples, noise, seed)
        for name, audio in ("orders", samples), (f"orders at {_SNR} dB", noisy):
            results[name].append(model.choose(audio, orders).slots == json.loads(row["slots"]))
    homes = {language: _home(language) for language in ("en", "fr")}
    sentences = {language: Sentences.load(home) for language, home in homes.items()}
    intents = {language: Intents.from_dict(home) for language, home in homes.items()}
    for row, samples in _recordings("home", limit):
        choice = model.choose(samples, sentences[language := row["language"]])
        is_right = (choice.intent, choice.slots) == _meaning(row["text"], intents[language])
        results[f"home, {language}" if row["text"] else "home, no command"].append(is_right)
    return _by_half(results)


def near_misses(model: Model, limit: int | None) -> str:
    """Each command against templates from which it was removed, so that any answer is wrong."""
    results: dict[str, list[bool]] = defaultdict(list)
    for name, samples, document in _near_misses(limit):
        results[name].append(model.choose(samples, Sentences.load(document)).text is None)
    return _by_half(results)


def _near_misses(limit: int | None) -> Iterator[tuple[str, Samples, dict[str, Any]]]:
    """An order loses one slot's value. A home command loses its intent, and then each value."""
    orders = yaml.safe_load((SPEECH / "orders" / "sentences.yaml").read_bytes())
    for seed, (row, samples) in enumerate(_recordings("orders", limit)):
        value = random.Random(seed).choice(sorted(json.loads(row["slots"]).values()))
        yield "orders without a value", samples, _without(orders, value)
    homes = {language: _home(language) for language in ("en", "fr")}
    intents = {language: Intents.from_dict(home) for language, home in homes.items()}
    for row, samples in _recordings("home", limit):
        home = homes[row["language"]]
        intent, slots = _meaning(row["text"], intents[row["language"]])
        if intent:
            others = {name: data for name, data in home["intents"].items() if name != intent}
            yield "home without the intent", samples, home | {"intents": others}
        for value in slots.values():
            if (fewer := _without(home, value)) != home and str(value)[:1] in row["text"]:
                yield "home without a value", samples, fewer


def _without(document: dict[str, Any], value: str | float) -> dict[str, Any]:
    """The templates, with a text taken out of their lists or their ranges raised past a number."""
    lists = deepcopy(document["lists"])
    for listed in lists.values():
        if "values" in listed:
            texts = [v if isinstance(v, str) else v["in"] for v in listed["values"]]
            listed["values"] = [
                v for v, t in zip(listed["values"], texts, strict=True) if t != value
            ]
        elif "range" in listed and not isinstance(value, str):
            bounds = listed["range"]
            if bounds["from"] <= value < bounds["to"]:
                bounds["from"] = int(value) + 1
    return document | {"lists": lists}


def refusals(model: Model, limit: int | None) -> str:
    """Up to 10 s of speech and of noises that are no command, against each set of templates."""
    sentences = {
        "orders": Sentences.load(SPEECH / "orders" / "sentences.yaml"),
        "home, en": Sentences.load(_home("en")),
    }
    others = {
        "sentences": clips("librispeech", "test-other", limit or 20),
        "meeting turns": clips("meeting-turns", limit=limit),
        "words": [clip for clip in clips("words", limit=limit or 50) if clip.text != "stop"],
        "noises": clips("no-speech", limit=limit),
    }
    results = {
        f"{kind} against {name}": [
            model.choose(clip.read(), commands, end=10).text is None for clip in found
        ]
        for (name, commands), (kind, found) in product(sentences.items(), others.items())
    }
    return _by_half(results)


def speed(model: Model, limit: int | None) -> str:
    rows = []
    for folder in ("words", "phrases"):
        found = clips(folder, limit=limit or 40)
        own, audio = sorted({clip.text for clip in found}), [clip.read() for clip in found]
        for size in (50, 1000):
            phrases = [*own, *random.Random(0).sample(_HOME, size - len(own))]
            rows.append((folder, f"{size} phrases", *_times(model, audio, phrases)))
    orders = Sentences.load(SPEECH / "orders" / "sentences.yaml")
    audio = [samples for _, samples in _recordings("orders", limit or 20)]
    rows.append(("orders", "their templates", *_times(model, audio, orders)))
    home = _home("en", names=500)
    began = time.process_time()
    sentences = Sentences.load(home)
    loading = f"Home Assistant's templates load in {time.process_time() - began:.2f} s"
    audio = [a for row, a in _recordings("home", None) if row["language"] == "en" and row["text"]]
    rows.append(("home", "Home Assistant's, 500 names", *_times(model, audio, sentences)))
    other = [clip.read() for clip in clips("meeting-turns", limit=limit or 10)]
    rows.append(("other speech", "the same", *_times(model, other, sentences)))
    return table(("audio", "commands", "choose, ms", "x transcribe"), rows) + "\n" + loading


def _times(
    model: Model, audio: Sequence[Samples], commands: Iterable[str] | Sentences
) -> tuple[str, str]:
    """The mean CPU time of `choose`, and its ratio to that of `transcribe`, after a first call."""
    calls: list[Callable[..., object]] = [model.transcribe, partial(model.choose, phrases=commands)]
    seconds: list[list[float]] = [[], []]
    for samples, (call, spent) in product([audio[0], *audio], zip(calls, seconds, strict=True)):
        began = time.process_time()
        call(samples, language="en")
        spent.append(time.process_time() - began)
    free, chosen = (statistics.fmean(spent[1:]) for spent in seconds)
    return f"{1000 * chosen:.0f}", f"{chosen / free:.2f}"


def _recordings(folder: str, limit: int | None) -> list[tuple[dict[str, str], Samples]]:
    with (SPEECH / folder / "metadata.csv").open(encoding="utf-8") as file:
        rows: list[Any] = list(csv.DictReader(file))
    kept: list[Any] = spaced(rows, limit)
    return [(row, read_audio(SPEECH / folder / row["file_name"])) for row in kept]


def _mixed(speech: Samples, noise: Samples, seed: int) -> Samples:
    def loudest(samples: Samples) -> float:
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
        return float((frames**2).sum(1).max())

    start = np.random.default_rng(seed).integers(len(noise) - len(speech))
    noise = noise[start : start + len(speech)]
    mixed = speech + noise * (loudest(speech) / loudest(noise) / 10 ** (_SNR / 10)) ** 0.5
    return np.asarray(mixed / abs(mixed).max() / 2, np.float32)


def _home(language: str, names: int = 0) -> dict[str, Any]:
    """Home Assistant's sentences with the recordings' home, filled up to so many names."""
    document: Any = get_intents(language)
    document["lists"] |= json.loads((SPEECH / "home" / f"lists-{language}.json").read_bytes())
    values = document["lists"]["name"]["values"]
    more = [
        {"in": f"{room} {thing} {number}", "context": {"domain": domain}}
        for number, room, (thing, domain) in product(range(1, 21), _ROOMS, _THINGS.items())
    ]
    values += more[: max(0, names - len(values))]
    return dict(document)


def _meaning(text: str, intents: Intents) -> tuple[str | None, dict[str, Any]]:
    """What hassil makes of a recording's true text, without the microphone's own area."""
    result = text and recognize_best(
        text, intents, intent_context={"area": "here"}, best_slot_name="name"
    )
    if not result:
        return None, {}
    return result.intent.name, {k: e.value for k, e in result.entities.items() if e.value != "here"}


def _by_half(results: dict[str, list[bool]]) -> str:
    """The constants were chosen on the first, third, fifth... clip of each folder."""
    rows = [
        (name, *(f"{sum(part)} of {len(part)}" for part in (right[::2], right[1::2], right)))
        for name, right in results.items()
    ]
    return table(("right or refused", "tuning half", "other half", "all"), rows)


def main() -> None:
    parts = {part.__name__: part for part in (speed, lists, templates, near_misses, refusals)}
    parser = arguments(__doc__)
    parser.add_argument("--work", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for size in args.models:
        print(f"{size} on {cpu()}")
        for name in args.work:
            model = whisperlite.load(bundle(size), 1 if name == "speed" else THREADS)
            print(parts[name](model, args.limit), flush=True)


if __name__ == "__main__":
    main()
