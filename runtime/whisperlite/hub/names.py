"""The names of models on the Hub."""

HUB = "hf://"
CHECKPOINT_CONFIGS = ("config.json", "adapter_config.json")

STOCK = ("tiny", "base", "small", "medium")
_LARGE = ("large-v2", "large-v3", "large-v3-turbo")
_DISTILLED = ("small.en", "medium.en", "large-v2", "large-v3", "large-v3.5")
# The names of openai-whisper and faster-whisper.
SIZES = {
    **{size + end: f"openai/whisper-{size}{end}" for size in STOCK for end in ("", ".en")},
    **{size: f"openai/whisper-{size}" for size in _LARGE},
    **{f"distil-{size}": f"distil-whisper/distil-{size}" for size in _DISTILLED},
    "large-v1": "openai/whisper-large",
    "large": "openai/whisper-large-v3",
    "turbo": "openai/whisper-large-v3-turbo",
}


def as_repository(name: str) -> str:
    """What `name` means on the Hub, whatever is on disk."""
    return SIZES.get(name, name.removeprefix(HUB))
