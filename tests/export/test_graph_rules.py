"""The audio-input model's rules, each in a small graph with no Whisper in it."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from stream_client import code
from support import WEATHER
from whisperlite import read_audio
from whisperlite.speech.silero import CONTEXT, Memory, Silero
from whisperlite.text.languages import language_code, script_prompt
from whisperlite_export.graph import flatbuffer
from whisperlite_export.graph.ir import Graph
from whisperlite_export.graph.values import Value, joined
from whisperlite_export.one_file import pieces, timing
from whisperlite_export.one_file.detector import Activity, Detector
from whisperlite_export.one_file.history import EARLIER_TOKENS, History
from whisperlite_export.one_file.locales import SCRIPTS, read_locale
from whisperlite_export.whisper.choice import FREE


@pytest.fixture
def evaluate(tmp_path):
    """Runs a function of `Value`s on arrays."""

    def run(function, **arrays):
        g = Graph("rule")
        arrays = {name: np.atleast_1d(array) for name, array in arrays.items()}
        given = {name: Value(g, g.input(name, a.shape, a.dtype)) for name, a in arrays.items()}
        g.output("result", function(**given).tensor)
        flatbuffer.write(tmp_path / "rule.tflite", [g])
        return Interpreter(str(tmp_path / "rule.tflite")).get_signature_runner()(**arrays)["result"]

    return run


def test_the_detector_gives_sileros_probabilities(evaluate):
    """The clip is loud, so that no gain applies."""
    samples = read_audio(WEATHER)
    samples, rows = samples / np.abs(samples).max(), len(samples) // 320
    found = evaluate(
        lambda samples, rows: Detector()(samples, rows).probability,
        samples=np.pad(samples, (0, 480000 - len(samples))),
        rows=np.int32(rows),
    )
    chunks = np.pad(samples, (CONTEXT, -len(samples) % 512))
    never_cleared = Memory.empty(period=10**6)
    by_chunk, _ = Silero().advance(chunks, np.ones(len(chunks) // 512, "f"), never_cleared)
    expected = by_chunk[(np.arange(rows) * 320 + 160) // 512]
    assert np.abs(found[:rows] - expected).mean() < 0.01
    assert not found[rows:].any()


@pytest.mark.parametrize(
    ("scene", "live", "closed", "cut"),
    [
        ("SSSS.SSSS", False, True, None),  # a second's pause stays inside a piece
        ("SSSS.SSSS", True, False, 4.3),  # but ends a sentence of dictation
        ("SSSS...SS", False, True, 4.3),
        ("SSSSSS.", False, True, None),  # a short tail stays with the speech
        ("SSSSmmmmm", False, True, 4.3),
        ("mmmmmSSSS", False, True, 4.7),
        (".SSSSSSSS", False, True, None),
        ("mmmbmmmmm", False, True, None),  # a blip in music is not heard alone
        ("SSSS", True, False, None),  # the speaker has not paused yet
    ],
)
def test_where_a_window_is_cut(evaluate, scene, live, closed, cut):
    """A letter is a second of Speech, music, a blip of the detector in music, or silence."""

    def rows_of(**kinds):
        values = np.repeat([kinds.get(letter, 0) for letter in scene], 50).astype(np.float32)
        return np.pad(values, (0, 1500 - len(values)))

    def first_cut(probability, level, rows, live, closed):
        around = Value.of(rows.g, np.full(1500, 0.1))
        window = pieces.map_window(Activity(probability, level, around), rows, live)
        return pieces.next_cut(window, rows * 0, rows, closed)

    (row,) = evaluate(
        first_cut, probability=rows_of(S=1, b=0.6), level=rows_of(S=0.1, m=0.1, b=0.1),
        rows=np.int32(50 * len(scene)), live=live, closed=closed,
    )  # fmt: skip
    assert row / 50 == pytest.approx(cut or 30, abs=0.1)


@pytest.mark.parametrize(("said", "added"), [(0, 0), (0, 5), (40, 20), (EARLIER_TOKENS, 100)])
def test_the_state_keeps_the_latest_tokens(evaluate, ids, said, added):
    earlier, new = np.arange(1, EARLIER_TOKENS + 1), np.arange(1000, 1448, dtype=np.int32)
    (state,) = evaluate(
        lambda state, new, added: History.unpack(ids, state).extended(new, added).pack(),
        state=np.array([[50259, said, *earlier]], np.float32), new=new, added=np.int32(added),
    )  # fmt: skip
    expected = [*earlier[:said], *new[:added]][-EARLIER_TOKENS:]
    assert state[: 2 + len(expected)].tolist() == [50259, len(expected), *expected]


@pytest.mark.parametrize(
    ("heard", "voice", "times"),
    [
        ([10.2, 10.6, 11, 14], (10, 15), (9.8, 15)),  # music before the words and after them
        ([0, 10.6, 11, 14], (10, 15), (9.8, 15)),  # the first token attends to the music
        ([0.6, 1, 10, 19.5], (0.4, 19.7), (0, 20)),  # Whisper's own times are near enough
        ([2, 6, 11, 14], (0, 0), (0, 20)),  # song, in which the detector hears no voice
        ([-1, -1, -1, -1], (10, 15), (0, 20)),  # every token attends to the padding
    ],
)
def test_where_a_segment_of_20_s_is_trimmed(evaluate, ids, heard, voice, times):
    rows = np.arange(1500) / 50
    tokens = evaluate(
        lambda **given: timing.trimmed(ids, **given),
        tokens=np.array(
            [ids.timestamp_begin, 1, 2, 3, 4, ids.timestamp_begin + 1000, ids.eot], "i"
        ),
        heard=(np.array([0, *heard, 0, 0]) * 50).astype("i"),
        voice=(voice[0] <= rows) & (rows < voice[1]),
    )
    assert (tokens[[0, 5]] - ids.timestamp_begin) / 50 == pytest.approx(times, abs=0.1)
    assert tokens[1:5].tolist() == [1, 2, 3, 4]


@pytest.fixture
def locale_of(evaluate, network):
    """Gives the language's token and the script's prompt for a `language` input."""

    def read(tensor):
        token, script = evaluate(lambda x: joined(*read_locale(x, network.manifest)), x=tensor)
        return token, SCRIPTS[script]

    return read


@pytest.mark.parametrize(
    "locale",
    [
        "de", "haw", "en-US", "EN_gb", "es-419", "nb-NO", "iw_IL", "fil-PH", "ms-MY", "zh", "zh-CN",
        "zh-TW", "zh-Hans-HK", "zh_TW.UTF-8", "cmn-Hant-TW", "zh_CN_#Hans", "en-US-u-mu-celsius",
    ],
)  # fmt: skip
def test_a_locale_means_what_it_means_to_the_runtime(locale_of, ids, locale):
    language = language_code(locale)
    assert locale_of(code(locale)) == (ids.languages[language], script_prompt(language))


def test_a_code_may_have_a_letter_in_each_integer(locale_of, ids):
    assert locale_of(np.array([[*b"haw", 0]], np.int32)) == (ids.languages["haw"], "")


@pytest.mark.parametrize("locale", ["", "xx-TW", "dex", "d", "-de", "中文", "zhzhzhzhzhzhzhzh"])
def test_an_unknown_locale_leaves_the_language_to_be_detected(locale_of, locale):
    assert locale_of(code(locale)) == (FREE, "")


def test_an_op_that_no_output_needs_is_not_written(evaluate, tmp_path):
    """LiteRT 1.2 to 1.4 abort on such an op."""

    def rule(x):
        (x * 2.0).at_most(1.0)
        return x + 1.0

    assert evaluate(rule, x=np.float32(1)) == [2]
    ops = Interpreter(str(tmp_path / "rule.tflite"))._get_ops_details()
    assert [op["op_name"] for op in ops] == ["ADD"]


def test_a_loop_hands_back_what_it_did_not_change_without_a_copy(evaluate):
    def rule(x, step):
        def add(g, s):
            return {"total": g.add(s["total"], s["step"])}

        start = {"total": x.tensor, "step": step.tensor}
        done = x.g.repeat("add", lambda g, s: g.less(s["total"], 10.0), add, start)
        assert done["step"] is step.tensor
        return Value(x.g, done["total"]) * Value(x.g, done["step"])

    assert evaluate(rule, x=np.float32(1), step=np.float32(4)) == [52]


def test_a_split_with_an_unread_part_is_written_as_slices(evaluate, tmp_path):
    """LiteRT 1.0 fails on such a split."""

    def rule(x):
        _, second, third = x.g.split(x.tensor, 3, 0)
        return Value(x.g, x.g.sub(third, second))

    assert evaluate(rule, x=np.float32([1, 2, 3, 5, 8, 13])).tolist() == [5, 8]
    ops = Interpreter(str(tmp_path / "rule.tflite"))._get_ops_details()
    assert [op["op_name"] for op in ops] == ["SLICE", "SLICE", "SUB"]
