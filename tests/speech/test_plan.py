import pytest
from hypothesis import given
from hypothesis import strategies as st

from speech_maps import between, speech_map, whole
from whisperlite.speech.plan import next_step
from whisperlite.speech.speech_map import Stretch, to_samples


def windows(picture, seconds=30, skips=True):
    speech, end, position, found = speech_map(picture), whole(picture).end, 0, []
    while position < end:
        ahead = Stretch(position, min(end, position + to_samples(seconds)))
        window, resume_at = next_step(speech, ahead, ahead.end == end, skips)
        assert position < resume_at <= ahead.end
        found += [window] if window else []
        position = resume_at
    return found


@pytest.mark.parametrize(
    ("picture", "times"),
    [
        ("." * 70, []),
        (".VVVV.", [0, 3]),
        ("........VVVV........", [3.7, 6.3]),
        ("VVVV........VVVV", [0, 8]),  # the pause is pooled, which costs less than a second window
        ("VVVV.rrrrrr.VVVV", [0, 8]),
        ("m" * 10, [0, 5]),  # only the model can tell song from music
        ("m" * 10 + "VVVV", [0, 4.6, 4.6, 7]),
        ("VVVV" + "m" * 10, [0, 2.2, 2.2, 7]),
        ("mmmmvmmmmm", [0, 5]),  # a blip in music is not cut out
        ("V" * 36 + "." + "V" * 10 + ".." + "V" * 30, [0, 23.8, 23.8, 39.5]),
    ],
)
def test_windows_follow_the_speech(picture, times):
    found = [time for window in windows(picture) for time in window.times]
    assert found == pytest.approx(times, abs=0.45)


PICTURES = st.lists(st.tuples(st.sampled_from("Vvmr."), st.integers(1, 25)), min_size=1).map(
    lambda runs: "".join(kind * count for kind, count in runs)
)


@given(PICTURES, st.sampled_from([2, 6.5, 30]))
def test_every_voice_lies_in_exactly_one_window(picture, seconds):
    found = windows(picture, seconds)
    assert [sample for window in found for sample in window] == sorted(sum(found, ()))
    assert all(0 < window.seconds <= seconds for window in found)
    for index in (i for i, kind in enumerate(picture) if kind in "Vv"):
        assert between(index / 2 + 0.04, index / 2 + 0.46).without(found) == []


@given(PICTURES)
def test_without_skipping_the_windows_hold_all_the_audio(picture):
    assert whole(picture).without(windows(picture, skips=False)) == []
