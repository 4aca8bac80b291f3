"""A subtitle file's own times as evidence.

Files go wrong by a delay, a frame rate or a cut, so neighbouring cues are out by the same amount.
Where they agree on it, a cue's times say which speech is its own, whatever its wording.
"""

from __future__ import annotations

import statistics
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from ..documents.cue_files import Passage
from ..results import Word
from .slots import Span

_NEIGHBOURS = 7  # cues that vote, so that up to three may be wrong
_ERROR = 0.5  # seconds by which speech may lie outside its cue
_LONGEST_CUE = 10.0  # seconds; longer times are too loose to say whose speech is in them
# Seconds by which a cue that is in step may start before and after its speech, and end so.
_EARLY_START, _LATE_START, _EARLY_END, _LATE_END = 0.8, 0.25, 0.4, 2.0


def shifts(cues: Sequence[Passage], speech: Mapping[int, Span]) -> dict[int, float]:
    """Return by how much each cue is out, where most of its neighbours agree on that.

    `speech` has the times of each cue's matched words, by its index.
    """
    voters, found = [n for n in sorted(speech) if cues[n].end > cues[n].start], {}
    for index, cue in enumerate(cues):
        near = _nearest(voters, index)
        if cue.end <= cue.start or not near:
            continue
        moves = [(speech[n][0] - cues[n].start, speech[n][1] - cues[n].end) for n in near]
        usual = statistics.median(move for both in moves for move in both)
        votes = {
            shift: sum(end - _ERROR <= shift <= start + _ERROR for start, end in moves)
            for shift in ([0.0, usual] if len(near) > 1 else [0.0])
        }
        best = max(votes, key=votes.__getitem__)
        if 2 * votes[best] > len(near):
            found[index] = best
    return found


def expected_times(cues: Sequence[Passage], moves: Mapping[int, float]) -> dict[int, Span]:
    return {n: (cues[n].start + by - _ERROR, cues[n].end + by + _ERROR) for n, by in moves.items()}


def with_unwritten_speech(
    cues: Sequence[Passage],
    speech: Mapping[int, Span],
    moves: Mapping[int, float],
    heard: Sequence[Word],
    spoken: Collection[int],
) -> dict[int, Span]:
    """Return `speech`, where each `spoken` cue also has what no other took from its own time."""
    middles = [(word.start + word.end) / 2 for word in heard]
    result, earliest = dict(speech), 0.0
    for n, latest in enumerate(_next_starts(len(cues), speech, float("inf"))):
        if n in moves and n in spoken and cues[n].end - cues[n].start <= _LONGEST_CUE:
            start, end = max(earliest, cues[n].start + moves[n]), cues[n].end + moves[n]
            own = heard[bisect_left(middles, start) : bisect_left(middles, min(end, latest))]
            first, last = speech.get(n, (end, start))
            if own and (n not in speech or (first < end and start < last)):
                result[n] = (
                    min(first, max(earliest, own[0].start)),
                    max(last, min(latest, own[-1].end)),
                )
        earliest = result[n][1] if n in result else earliest
    return result


def cue_times(cues: Sequence[Passage], speech: Mapping[int, Span], duration: float) -> list[Span]:
    """Return each cue's own times if it is in step, and else those of its speech.

    One with no speech, such as "[door slams]", moves as far as the cue before it did.
    """
    voters, times = sorted(speech), list[Span]()
    moved = speech[voters[0]][0] - cues[voters[0]].start if voters else 0.0
    for n, latest in enumerate(_next_starts(len(cues), speech, duration)):
        cue, near = cues[n], _nearest(voters, n)
        is_in_step = 2 * sum(_fits(cues[m], speech[m]) for m in near) > len(near)
        if is_in_step and (n not in speech or _fits(cue, speech[n], leeway=2)):
            times.append((cue.start, cue.end))
        elif n in speech:
            times.append(speech[n])
        else:
            length, earliest = max(0.0, cue.end - cue.start), times[-1][1] if times else 0.0
            start = min(max(earliest, min(cue.start + moved, latest - length)), latest)
            times.append((round(start, 3), round(min(start + length, latest), 3)))
        moved = times[-1][0] - cue.start if n in speech else moved
    return times


def _fits(cue: Passage, speech: Span, leeway: float = 1) -> bool:
    lead, lag = (speech[0] - cue.start) / leeway, (cue.end - speech[1]) / leeway
    is_timed = cue.end > cue.start
    return is_timed and -_LATE_START <= lead <= _EARLY_START and -_EARLY_END <= lag <= _LATE_END


def _nearest(indices: Sequence[int], index: int) -> Sequence[int]:
    first = min(bisect_left(indices, index) - _NEIGHBOURS // 2, len(indices) - _NEIGHBOURS)
    return indices[max(0, first) :][:_NEIGHBOURS]


def _next_starts(count: int, speech: Mapping[int, Span], end: float) -> list[float]:
    """Return, for each cue, when the speech of the cues after it starts."""
    starts = (speech.get(n, (end,))[0] for n in range(count - 1, 0, -1))
    return list(accumulate(starts, min, initial=end))[::-1][:count]
