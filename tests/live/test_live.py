import numpy as np
import pysubs2
import pytest

from support import LIGHTS, RATE, WEATHER, WEATHER_TEXT, fault, run, silence, speech, talk, wer
from whisperlite import Caption, Word, read_audio
from whisperlite.evaluation.clips import load_clips
from whisperlite.live.cues import LiveCues
from whisperlite.live.settling import Schedule, count_stable
from whisperlite.whisper.recognizer import Recognizer


def captions(stream, audio, size):
    fed = [stream.feed(audio[start : start + size]) for start in range(0, len(audio), size)]
    return [*filter(None, fed), stream.finish()]


def test_text_shows_early_and_settles_to_the_offline_words(model):
    audio = talk(1)
    shown = captions(model.stream(language="en"), audio, 1000)
    assert any("weather" in c.tentative for c in shown if c.time < 1.5)
    assert any(c.stable for c in shown if c.time < 4)
    assert shown[-1].tentative == ""
    assert wer(model.transcribe(audio).text, "".join(c.stable for c in shown)) < 0.1


def test_a_pause_settles_the_text_and_silence_adds_none(model):
    audio = np.concatenate([silence(3), read_audio(WEATHER), silence(4)])
    shown = captions(model.stream(), audio, RATE // 2)
    assert wer(WEATHER_TEXT, "".join(c.stable for c in shown if c.time < 9.5)) < 0.1
    assert not any(c.stable or c.tentative for c in shown if not 3 < c.time < 9.5)


def settled(shown):
    return "".join(caption.stable for caption in shown)


@pytest.mark.slow
def test_the_text_does_not_depend_on_the_chunks(model):
    audio = np.concatenate([talk(1), silence(1.5), read_audio(LIGHTS)])
    (text,) = {settled(captions(model.stream(), audio, size)) for size in (3001, RATE, len(audio))}
    assert wer(model.transcribe(audio).text, text) < 0.1


@pytest.mark.slow
def test_no_audio_is_lost_in_trimming(model):
    (clip,) = load_clips(speech("longform"), match="128104")
    audio = clip.read()
    shown = captions(model.stream(language="en"), audio, 20 * RATE)
    assert shown[-1].time == len(audio) / RATE
    assert wer(clip.text, settled(shown)) < wer(clip.text, model.transcribe(audio).text) + 0.06


def test_chinese_gets_no_english_and_no_loop(base):
    audio = read_audio(speech("multilingual/aishell-BAC009S0764W0121.wav"))
    text = settled(captions(base.stream(), np.concatenate([audio, silence(2)]), RATE))
    assert wer("甚至出现交易几乎停滞的情况", text, "zh") < 0.2


@pytest.mark.slow
def test_the_next_utterance_may_be_in_another_language(base):
    audio = read_audio(fault("english-then-es-002.opus"))
    assert "cantidad de gente" in settled(captions(base.stream(), audio, RATE))


def test_ctrl_c_inside_feed_loses_no_text(model, monkeypatch):
    audio = np.concatenate([read_audio(LIGHTS), silence(2), read_audio(WEATHER)])
    stream, decode = model.stream(language="en"), Recognizer.decode

    def interrupt(*arguments):
        if stream._captioner.timeline.extent.end > 6 * RATE:
            raise KeyboardInterrupt
        return decode(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recognizer, "decode", interrupt)
        stream.feed(audio)
    assert wer(model.transcribe(audio).text, stream.finish().stable) < 0.1


def test_integer_chunks_at_another_rate(model):
    audio = np.repeat(read_audio(WEATHER) * 32000, 3).astype(np.int16)
    shown = captions(model.stream(sample_rate=48000, language="en"), audio, 40000)
    assert wer(WEATHER_TEXT, "".join(c.stable for c in shown)) < 0.1


def test_words_are_stable_within_the_latency_and_have_their_times(model):
    shown = captions(model.stream(language="en", latency=1.5), talk(1), RATE * 2 // 5)
    words = [(word, caption.time) for caption in shown for word in caption.words]
    assert "".join(word.text for word, _ in words).strip() == settled(shown)
    times = [time for word, _ in words for time in (word.start, word.end)]
    assert times == sorted(times)
    delays = [time - word.end for word, time in words]
    assert min(delays) >= 0
    assert np.median(delays) < 1.8
    assert max(delays) < 3.5


@pytest.mark.parametrize(
    ("now", "probability", "earlier", "count"),
    [
        (1.5, 0.9, "one two", 0),
        (2.1, 0.9, "One, two", 1),
        (2.1, 0.9, "won two", 0),
        (2.1, 0.2, "one two", 0),
        (2.9, 0.2, "won two", 1),
        (9.0, 0.9, "one two three", 2),
    ],
)
def test_a_doubtful_word_waits_longer_and_the_last_one_always(now, probability, earlier, count):
    words = [Word(i, i + 1, w, probability) for i, w in enumerate([" one", " two", " three"])]
    assert count_stable(words, earlier.split(), now, Schedule.of(1.5)) == count


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_a_cue_is_written_when_its_sentence_ends_or_it_is_full(format):
    cues, said = LiveCues(format), ["Is", "a<b", "true?", *["again"] * 20]
    words = [Word(i / 4, (i + 1) / 4, f" {text}", 1.0) for i, text in enumerate(said)]
    written = [cues.add(Caption(w.text, "", w.end, w is words[-1], (w,))) for w in words]
    assert [index for index, text in enumerate(written) if text] == [2, 15, 22]
    events = pysubs2.SSAFile.from_string(cues.header + "".join(written), format)
    assert (events[0].start, events[0].end, events[-1].end) == (0, 750, 5750)
    assert sum(event.text.count("again") for event in events) == 20


def test_listen_writes_subtitles(bundle):
    pcm = (read_audio(LIGHTS) * 32767).astype("<i2").tobytes()
    flags = "--format", "vtt", "--latency", "1", "--language", "en", "--device", "cpu"
    status, output, _ = run("listen", "--model", bundle(), *flags, input=pcm)
    assert status == 0
    assert "kitchen" in pysubs2.SSAFile.from_string(output, "vtt")[-1].text
