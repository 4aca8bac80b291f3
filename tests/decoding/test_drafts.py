import random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whisperlite
from checkpoints import TinyCopy
from support import LIGHTS, TRAIN, WEATHER, WEATHER_TEXT, talk, tokens
from whisperlite import BundleError, OptionError, Options
from whisperlite.catalog import loading
from whisperlite.decoding.account import DraftAccount
from whisperlite.decoding.drafts import Draft, TextDraft
from whisperlite.decoding.filters import Filters
from whisperlite.decoding.rounds import DraftRounds, Tally
from whisperlite.decoding.search import Search, sample
from whisperlite.engine import pool
from whisperlite.engine.state import Branch
from whisperlite.pipeline.recording import Recording
from whisperlite.whisper import drafter


class Oracle(Draft):
    """Knows the answer, and gives each of its tokens with probability `accuracy`."""

    def __init__(self, answer, accuracy, seed=0, on_prepare=lambda: None):
        self.answer, self.accuracy, self.random = answer, accuracy, random.Random(seed)
        self.prepare = on_prepare

    def propose(self, done, count):
        right = self.answer[len(done) : len(done) + count]
        return [t if self.random.random() < self.accuracy else (t + 1) % 51865 for t in right]


@pytest.fixture(scope="module")
def assert_same(sums_in_order):
    """Compares transcripts, or a search's steps."""

    def scores(found):
        if isinstance(found, list):
            return [step.token for step in found], [step.logprob for step in found]
        return tokens(found), [p for window in found.windows for p in window.scores.token_logprobs]

    def check(drafted, plain):
        assert drafted == plain or not sums_in_order
        assert scores(drafted)[0] == scores(plain)[0]
        # On Zen 1 they moved by 4e-5, but one step of an int8 activation moves them by hundredths.
        assert scores(drafted)[1] == pytest.approx(scores(plain)[1], abs=0.1)

    return check


@pytest.fixture(scope="module")
def audio(network):
    return network.encoder(whisperlite.read_audio(TRAIN), fit=True)


@settings(max_examples=30)
@given(
    accuracy=st.sampled_from([0, 0.6, 1]), length=st.integers(1, 40) | st.none(),
    timestamps=st.booleans(), temperature=st.sampled_from([0, 0, 0.9]), limit=st.integers(1, 40),
    seed=st.integers(0, 9),
)  # fmt: skip
def test_no_draft_changes_a_token_or_a_score(
    network, audio, ids, assert_same, accuracy, length, timestamps, temperature, limit, seed
):
    prompt = ids.start("en", "transcribe", timestamps)
    filters, options, tally = Filters(ids, timestamps), Options(top_k=2), Tally()

    def decode(drafting):
        search = Search(network.decoder.open(audio), prompt, (), filters, limit, options)
        return sample(search, temperature, [seed], drafting)

    plain = decode(None)
    draft = Oracle([step.token for step in plain], accuracy, seed)
    assert_same(decode(DraftRounds(draft, length or DraftAccount(), tally)), plain)
    if accuracy == 1 and length and limit > 1:
        assert max(tally.accepted) == min(length, len(plain) - 1)


def test_a_text_draft_finds_its_place_again():
    draft = TextDraft(list(range(10, 40)), eot=100)
    assert draft.propose([], 2) == [10, 11]
    assert draft.propose([10, 11, 77], 2) == [13, 14]  # a token replaced
    assert draft.propose([10, 11, 77, 13, 17], 2) == [18, 19]  # tokens left out
    assert draft.propose([10, 11, 77, 13, 17, 78, 79, 18, 150], 2) == [19, 20]  # tokens added


def simulate(monkeypatch, accuracy, token_cost, setup, windows, wait=0):
    """Time relative to plain decoding, on a clock that counts plain steps.

    Each call that verifies a draft first waits `wait` steps for other work.
    """
    clock = [0.0]
    monkeypatch.setattr(pool, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(pool, "_running", SimpleNamespace(lent_seconds=0.0))
    account, answer, encoder = DraftAccount(), list(range(40)), 50

    def spend(steps):
        clock[0] += steps

    def score(branches):
        if branches[0].last > 1:
            spend(wait)
            pool._running.lent_seconds += wait
        spend(1 + token_cost * (branches[0].last - 1))

    state = SimpleNamespace(score=score, logits=lambda sequences: [spend(1)])
    for window in range(windows):
        start, done = pool.working_time(), 0
        spend(encoder)
        if account.admit():
            draft = Oracle(answer, accuracy, window, lambda: spend(setup))
            drafting = DraftRounds(draft, account, Tally())
            while done < len(answer):
                guess, _ = drafting.begin(state, [], answer[:done], len(answer) - done - 1)
                wrong = (i for i, token in enumerate(guess) if token != answer[done + i])
                drafting.end(accepted := next(wrong, len(guess)))
                done += accepted + 1
        spend(len(answer) - done)
        account.earn(pool.working_time() - start)
    return pool.working_time() / (windows * (encoder + len(answer)))


@given(st.floats(0, 1), st.floats(0.05, 1.5), st.sampled_from([0, 5, 40]))
def test_a_long_run_never_loses_five_percent(accuracy, token_cost, setup):
    with pytest.MonkeyPatch.context() as patch:
        assert simulate(patch, accuracy, token_cost, setup, 200) <= 1.05


def test_look_ahead_rows_are_charged_although_they_draft_nothing(monkeypatch):
    def verify(draft, state, branch):
        return state.score([Branch(branch.tokens, 1 + 7)]), 7

    monkeypatch.setattr(Oracle, "propose", lambda draft, tokens, count: [])
    monkeypatch.setattr(Oracle, "verify", verify)
    assert 1 < simulate(monkeypatch, 0, 0.2, 0, 200) <= 1.05


@pytest.mark.parametrize("windows", [1, 40])
def test_a_good_draft_pays_from_the_first_window(monkeypatch, windows):
    assert simulate(monkeypatch, 0.95, 0.15, 3, windows) < 0.85


def test_waiting_for_other_work_is_not_charged_to_a_draft(monkeypatch):
    alone = simulate(monkeypatch, 0.95, 0.15, 3, 40)
    assert simulate(monkeypatch, 0.95, 0.15, 3, 40, wait=500) == pytest.approx(alone, rel=0.02)


@pytest.fixture
def drafts_by_default(monkeypatch):
    """Also on a CPU where the runtime would not."""
    monkeypatch.setattr(drafter, "is_exact", lambda _: True)


def tallied(model, audio, **options):
    transcriber = model._backend.transcriber(options := Options(**options))
    return Recording(model._backend, audio, options, transcriber).transcript(), transcriber.tally


@pytest.mark.parametrize(
    "options", [{}, {"timestamps": False}, {"draft_length": 3}, {"temperature": 0.3, "top_k": 2}]
)
@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.usefixtures("drafts_by_default")
def test_a_model_drafts_for_itself_and_changes_nothing(bundle, assert_same, precision, options):
    model, audio = whisperlite.load(bundle(precision=precision)), talk(1)
    drafted, tally = tallied(model, audio, **options)
    plain, nothing = tallied(model, audio, **options | {"draft_length": 0})
    assert_same(drafted, plain)
    assert nothing.drafted == 0
    assert sum(tally.accepted.elements()) > len(tokens(plain)) / 4


def test_a_decoder_that_is_not_exact_drafts_only_on_request(bundle, monkeypatch):
    monkeypatch.setattr(drafter, "is_exact", lambda _: False)
    model = whisperlite.load(bundle())
    assert tallied(model, WEATHER)[1].drafted == 0
    assert tallied(model, WEATHER, draft_length=3)[1].drafted > 0
    assert tallied(model, WEATHER, draft_text=WEATHER_TEXT)[1].drafted > 0


def test_an_assistant_drafts_the_first_clip(bundle):
    model = whisperlite.load(bundle("openai/whisper-base"), draft=bundle())
    assert sum(tallied(model, LIGHTS)[1].accepted.elements()) > 3  # too short to self-draft


@pytest.mark.usefixtures("drafts_by_default")
def test_a_deep_model_brings_tiny_along_if_it_is_loaded_by_name(bundle, monkeypatch):
    base = bundle("openai/whisper-base")
    folders = {"base": base, base: base, "hf://openai/whisper-tiny": bundle()}

    def find(name, device="cpu"):
        if name not in folders:
            raise BundleError("the Hub cannot be reached")
        return folders[name]

    monkeypatch.setattr(loading, "find_bundle", find)
    assert whisperlite.load("base")._backend.assistant is None
    monkeypatch.setattr(loading, "_DEEP", 6)  # base's depth
    assert whisperlite.load(base)._backend.assistant is None
    model = whisperlite.load("base")
    assert sum(tallied(model, LIGHTS)[1].accepted.elements()) > 3
    assert not model.transcribe(LIGHTS, beam_size=2).warnings  # of a draft that nobody gave
    del folders["hf://openai/whisper-tiny"]
    assert whisperlite.load("base")._backend.assistant is None


@pytest.fixture
def check(assert_same):
    """Asserts the same result as `plain`; returns the acceptance and the assistant."""

    def run(target, draft, plain, audio=WEATHER, **options):
        drafted = whisperlite.load(target, draft=draft)
        result, tally = tallied(drafted, audio, draft_length=3, **options)
        assert_same(result, plain.transcribe(audio, draft_length=0, **options))
        return sum(tally.accepted.elements()) / tally.drafted, drafted._backend.assistant

    return run


@pytest.mark.slow
def test_a_smaller_model_drafts_long_audio_with_its_own_encoder(bundle, check, base):
    options = {"prompt": "Hello.", "word_timestamps": True}
    acceptance, assistant = check(bundle("openai/whisper-base"), bundle(), base, talk(3), **options)
    assert acceptance > 0.4
    assert not assistant.shares_encoder


def test_a_cut_student_shares_its_teachers_encoder(bundle, check, model):
    student = bundle(decoder_layers=(0, 3))
    assert not (student / "encoder.tflite").exists()
    assert check(bundle(), student, model)[1].shares_encoder
    with pytest.raises(whisperlite.BundleError, match="--draft"):
        whisperlite.load(student)


def test_a_causal_lm_checkpoint_drafts_for_its_teacher(bundle, check, model, tmp_path, caplog):
    checkpoint = TinyCopy().without_encoder().save(tmp_path)
    assert check(bundle(), bundle(checkpoint, teacher="openai/whisper-tiny"), model)[0] > 0.9
    assert not caplog.text
    assert check(bundle(), bundle(checkpoint), model)[0] > 0.9
    assert "does not name its encoder" in caplog.text


def test_mel_bands_and_shifted_ids_are_mapped_both_ways(bundle, check, model, v3_checkpoint):
    v3 = bundle(v3_checkpoint)
    assert check(bundle(), v3, model, TRAIN)[0] > 0.6
    acceptance, assistant = check(v3, bundle(), whisperlite.load(v3), TRAIN)
    assert acceptance > 0.6
    assert [assistant.to_draft[t] for t in (400, 50259, 50360, 50365)] == [400, 50259, 50359, 50364]


@pytest.mark.slow
def test_sharing_goes_by_identity_and_not_by_shape(bundle, check, model, tmp_path):
    tuned = TinyCopy().with_noise("model.encoder.layers.0.fc1.weight", 1e-3).save(tmp_path)
    assert not check(bundle(), bundle(tuned), model)[1].shares_encoder
    with pytest.raises(OptionError, match="made for a different one"):
        whisperlite.load(bundle(), draft=bundle(tuned, decoder_only=True))


def test_a_static_student_drafts_only_if_its_window_is_long_enough(bundle, check, model):
    assert check(bundle(), bundle(decoder_only=True, target="tflite-2.14"), model)[0] > 0.8
    with pytest.raises(OptionError, match="window is shorter"):
        whisperlite.load(bundle(), draft=bundle(seconds=2))


def test_english_only_cannot_draft_for_multilingual(bundle, english_checkpoint):
    with pytest.raises(OptionError, match="English-only"):
        whisperlite.load(bundle(), draft=bundle(english_checkpoint))


def test_beam_search_says_that_a_draft_does_not_apply(model):
    result = model.transcribe(LIGHTS, beam_size=2, draft_text="Turn off")
    assert "does not apply" in result.warnings[0]
    assert tokens(result) == tokens(model.transcribe(LIGHTS, beam_size=2))
