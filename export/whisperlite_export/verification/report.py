"""The differences that a check found, and its verdict."""

from __future__ import annotations

from dataclasses import dataclass, fields

from whisperlite.evaluation.tables import table


@dataclass(frozen=True)
class Differences:
    """None where a bundle does not expose the quantity.

    `mel` is the largest absolute difference. `encoder` (its mean row) and `logits` (its worst step)
    are the standard deviation of the difference over that of the reference. `margin` is the most by
    which the reference, given the bundle's tokens so far, preferred another token: at 0 both decode
    to the same tokens. `fitted` is that margin on the fitted window, with timestamps.

    The rest show what those would hide. `bad_rows` is the share of the encoder's rows of speech
    that are wholly wrong, and `bad_window` that of all its rows. `likely` is the error, in logits,
    among the tokens that could be chosen.
    """

    mel: float | None = None
    encoder: float | None = None
    logits: float | None = None
    margin: float | None = None
    fitted: float | None = None
    bad_rows: float | None = None
    bad_window: float | None = None
    likely: float | None = None


@dataclass(frozen=True)
class ClipCheck:
    name: str
    differences: Differences
    tokens: int
    agreeing: int


@dataclass(frozen=True)
class Verification:
    clips: tuple[ClipCheck, ...]
    tolerances: Differences

    @property
    def failures(self) -> list[str]:
        return [
            f"{name} differs by {value:.3g} on {clip.name}, past the tolerance of {most:g}"
            for clip in self.clips
            for name, value in vars(clip.differences).items()
            if value is not None and not value <= (most := getattr(self.tolerances, name))
        ]

    @property
    def passed(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        def cells(differences: Differences) -> list[str]:
            return [
                "-" if value is None else f"{value:.2g}" for value in vars(differences).values()
            ]

        rows = [(c.name, *cells(c.differences), f"{c.agreeing}/{c.tokens}") for c in self.clips]
        rows.append(("tolerance", *cells(self.tolerances), ""))
        header = ("audio", *(field.name for field in fields(Differences)), "same tokens")
        return f"{table(header, rows)}\n{'PASS' if self.passed else 'FAIL'}"
