"""With the official client."""

import http.client
import json
import socket

import av
import openai
import pysubs2
import pytest
from openai.types.audio import Transcription, TranscriptionTextDoneEvent, TranscriptionVerbose

from serving import PAGE, eventually, serving
from support import LIGHTS, RATE, WEATHER, run, silence, speech, talk, write_audio
from whisperlite import read_audio


def transcribe(server, file=LIGHTS, key="secret", **fields):
    return server.client(key).audio.transcriptions.create(
        file=file, **{"model": "whisper-1"} | fields
    )


def test_every_response_format(server, model):
    expected = model.transcribe(WEATHER)
    assert transcribe(server, WEATHER).text == expected.text
    assert transcribe(server, WEATHER, response_format="text") == expected.text + "\n"
    for kind in ("srt", "vtt"):
        cues = pysubs2.SSAFile.from_string(transcribe(server, WEATHER, response_format=kind), kind)
        assert " ".join(cue.plaintext for cue in cues).split() == expected.text.split()


@pytest.mark.parametrize("levels", [[], ["word"], ["word", "segment"]])
def test_verbose_json_validates_against_the_clients_types(server, levels):
    reply = transcribe(server, response_format="verbose_json", timestamp_granularities=levels)
    checked = TranscriptionVerbose.model_validate(reply.to_dict())
    assert (checked.language, bool(checked.segments)) == ("english", levels != ["word"])
    assert [word.word for word in checked.words or []] == (checked.text.split() if levels else [])


def test_translations(server):
    german = speech("multilingual/fleurs-de-000.ogg")
    reply = server.client().audio.translations.create(
        file=german, model="whisper-1", response_format="verbose_json"
    )
    english, spoken = reply.text.lower().split(), transcribe(server, german).text.lower().split()
    assert ("the" in english, "die" in english) == (True, False), reply.text
    assert ("the" in spoken, "die" in spoken) == (False, True), spoken
    assert (reply.language, reply.languages) == ("english", [{"code": "de"}])
    assert transcribe(server, german, extra_body={"task": "translate"}).text == reply.text


def test_unknown_fields_are_named_in_the_warnings(server):
    fields = {"best_of": 5, "patience": 1, "vad_filter": True}
    (warning,) = transcribe(server, extra_body=fields).warnings
    assert warning.endswith("ignored: best_of, patience")
    assert list(transcribe(server, extra_body=fields, stream=True))[-1].warnings == [warning]
    assert "warnings" not in transcribe(server, chunking_strategy="auto").to_dict()


def test_usage_has_the_length_of_the_audio(server):
    seconds = pytest.approx(len(read_audio(LIGHTS)) / RATE, abs=1e-3)
    assert Transcription.model_validate(transcribe(server).to_dict()).usage.seconds == seconds
    *_, done = transcribe(server, stream=True)
    usage = TranscriptionTextDoneEvent.model_validate(done.to_dict()).usage
    assert usage.seconds == seconds
    assert usage.output_tokens > len(done.text.split())


def test_a_streams_deltas_add_up_to_its_text(server, tmp_path):
    file = write_audio(tmp_path / "a.wav", talk(1))
    *deltas, done = transcribe(server, file, stream=True)
    assert ({event.type for event in deltas}, done.type) == (
        {"transcript.text.delta"},
        "transcript.text.done",
    )
    assert len(deltas) > 1
    assert "".join(event.delta for event in deltas) == done.text == transcribe(server, file).text
    (done,) = transcribe(server, write_audio(file, silence(1)), stream=True)
    assert done.text == ""


def test_models(server, bundle):
    client = server.client()
    assert [model.id for model in client.models.list()] == ["whisper-1", bundle().name]
    assert client.models.retrieve("whisper-1").object == "model"


def test_the_reply_names_the_model_that_ran_and_the_language(server, bundle):
    raw = server.client().audio.transcriptions.with_raw_response
    reply = raw.create(file=LIGHTS, model="", language="auto")
    assert reply.headers["whisperlite-model"] == reply.parse().model == bundle().name
    assert [language.code for language in reply.parse().languages] == ["en"]
    assert "kitchen" in reply.parse().text


@pytest.mark.parametrize("stream", [False, True])
def test_logprobs_spell_the_text(server, stream):
    reply = transcribe(server, include=["logprobs"], stream=stream)
    *deltas, whole = reply if stream else [reply]
    assert "".join(entry.token for entry in whole.logprobs).strip() == whole.text
    assert all(entry.token == bytes(map(int, entry.bytes)).decode() for entry in whole.logprobs)
    assert all(-10 < entry.logprob <= 0 for entry in whole.logprobs)
    assert sum(len(delta.logprobs) for delta in deltas) == stream * len(whole.logprobs)


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"model": "other"}, 404, "model"),
        ({"response_format": "tsv"}, 400, "response_format"),
        ({"prompt": "ü" * 40_000}, 400, "prompt"),
        ({"keywords": ["k" * 200] * 6000}, 400, None),
        ({"extra_body": {"beam_size": 32}}, 400, "beam_size"),
        ({"include": ["speakers"]}, 400, "include"),
        ({"temperature": 7}, 400, "temperature"),
        ({"timestamp_granularities": ["word"]}, 400, "timestamp_granularities"),
        ({"language": "elvish"}, 400, None),
        ({"file": ("a.mp3", b"not audio")}, 400, "file"),
        ({"file": ("a.mp3", b""), "stream": True}, 400, "file"),
    ],
)
def test_errors_have_openais_shape(server, fields, status, param):
    with pytest.raises(openai.APIStatusError) as raised:
        transcribe(server, **fields)
    error = raised.value
    assert (error.status_code, error.param, error.type) == (status, param, "invalid_request_error")
    assert error.body["message"]


def test_damage_is_told_in_every_format(server, tmp_path):
    half = "a.wav", write_audio(tmp_path / "a.wav", talk(1)).read_bytes()[:200_000]
    assert "cut short" in transcribe(server, half).warnings[0]
    raw = server.client().audio.transcriptions.with_raw_response
    reply = raw.create(file=half, model="whisper-1", response_format="srt")
    assert "cut short" in json.loads(reply.headers["whisperlite-warnings"])[0]


def test_a_playlist_opens_nothing(server):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        address = f"http://127.0.0.1:{trap.getsockname()[1]}/a.mp3"
        for target in (address, LIGHTS, f"file:{LIGHTS}"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n"
            concat = f"ffconcat version 1.0\nfile '{target}'\n"
            for file in (("a.m3u8", hls.encode()), ("a.ffconcat", concat.encode())):
                with pytest.raises(openai.BadRequestError):
                    transcribe(server, file)
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()


def test_the_key_guards_all_but_health(strict):
    for call in (lambda: transcribe(strict, key="wrong"), strict.client("wrong").models.list):
        with pytest.raises(openai.AuthenticationError):
            call()
    assert "kitchen" in transcribe(strict).text
    connection = http.client.HTTPConnection("127.0.0.1", strict.port)
    connection.request("GET", "/health")
    assert json.load(connection.getresponse()) == {"status": "ok"}


def test_size_and_length_have_limits(strict, tmp_path):
    large = write_audio(tmp_path / "a.wav", silence(17))
    long = write_audio(tmp_path / "a.flac", silence(21), "flac")
    # FLAC's header counts the samples in the 36 bits that end here: as unknown, and as 16 s.
    head, tail = long.read_bytes()[:22], long.read_bytes()[26:]
    lying = [("a.flac", head + count.to_bytes(4) + tail) for count in (0, 16 * RATE)]
    too_long = [(file, "audio_too_long") for file in (long, *lying)]
    for file, code in ((large, "upload_too_large"), *too_long):
        with pytest.raises(openai.APIStatusError) as raised:
            transcribe(strict, file)
        assert raised.value.code == code


def test_a_length_that_ffmpeg_guesses_too_long_is_not_held_against_a_file(strict, tmp_path):
    def mp3(samples, bit_rate):
        codec = av.CodecContext.create("libmp3lame", "w")
        codec.sample_rate, codec.layout, codec.format = RATE, "mono", "fltp"
        codec.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate = RATE
        return b"".join(map(bytes, [*codec.encode(frame), *codec.encode(None)]))

    # With no length header, FFmpeg takes the bit rate of the opening frames for that of all.
    (file := tmp_path / "a.mp3").write_bytes(
        mp3(silence(12), 8000) + mp3(read_audio(WEATHER), 160_000)
    )
    with av.open(str(file)) as container:
        assert container.duration / av.time_base > 20
    assert "weather" in transcribe(strict, file).text


@pytest.mark.parametrize(
    ("origin", "status"),
    [(None, 200), (PAGE, 200), (PAGE + "1", 403), ("http://rebound.test", 403), ("null", 403)],
)
def test_only_a_named_page_may_call(strict, origin, status):
    headers = {"Authorization": "Bearer secret", "Host": "rebound.test"}
    connection = http.client.HTTPConnection("127.0.0.1", strict.port)
    connection.request(
        "GET", "/v1/models", headers=headers | ({"Origin": origin} if origin else {})
    )
    reply = connection.getresponse()
    granted = origin if status == 200 else None
    assert (reply.status, reply.headers["access-control-allow-origin"]) == (status, granted)


def test_a_named_pages_preflight_needs_no_key(strict):
    asks = {"Request-Method": "POST", "Request-Headers": "authorization, x-stainless-os"}
    headers = {f"Access-Control-{name}": value for name, value in asks.items()}
    connection = http.client.HTTPConnection("127.0.0.1", strict.port)
    connection.request("OPTIONS", "/v1/audio/transcriptions", headers=headers | {"Origin": PAGE})
    reply = connection.getresponse()
    assert (reply.status, reply.headers["access-control-allow-origin"]) == (200, PAGE)


HEAD = (
    b"POST /v1/audio/transcriptions HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer secret\r\n"
    b"Content-Type: multipart/form-data; boundary=b\r\n"
)
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + bytes(600_000)


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"", b""),
        (HEAD, b""),
        (HEAD + b"Content-Length: 99\r\n\r\n", b"HTTP/1.1 408"),
        (HEAD + b"Content-Length: 999999999\r\n\r\n", b"HTTP/1.1 413"),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(PART) + PART, b"HTTP/1.1 413"),
        (HEAD + b"Content-Length: 4\r\n\r\njunk", b"HTTP/1.1 400"),
    ],
    ids=["nothing", "half a head", "no body", "declared size", "undeclared size", "no form"],
)
def test_a_client_that_stalls_or_floods_is_refused(strict, sent, answer):
    with socket.create_connection(("127.0.0.1", strict.port), timeout=30) as connection:
        connection.sendall(sent)
        assert connection.recv(12) == answer


def test_a_long_file_lets_commands_pass_and_stops_when_its_client_leaves(
    bundle, long_file, tmp_path
):
    other = write_audio(tmp_path / "a.wav", talk(2))

    def is_taken():
        try:
            return bool(transcribe(running, other).text)
        except openai.RateLimitError:
            return False

    with serving(bundle(), "--low-memory", "--max-queue", 0) as running:
        with transcribe(running, long_file, stream=True) as stream:
            assert "weather" in next(stream).delta
            assert "kitchen" in transcribe(running).text
            assert not is_taken()  # so the long one is still running, and the queue is full
        assert eventually(is_taken)
    assert running.log.count("error=client_left") == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "cannot listen"),
        ("--allow-origin http://a.test/page", "not an origin"),
        ("--zeroconf", "add --wyoming-port"),
        ("--wyoming-port 0 --zeroconf a.b", "zeroconf name"),
        ("--fallback", "add --sentences"),
        ("--wyoming-host 127.0.0.1", "add --wyoming-port"),
        ("--ssl-keyfile a.pem", "add --ssl-certfile"),
        ("--ssl-certfile missing.pem", "cannot use the certificate"),
    ],
)
def test_a_port_in_use_or_a_bad_flag_gets_one_line(server, bundle, flags, cause):
    status, _, log = run("serve", "--model", bundle(), "--port", server.port, *flags.split())
    assert (status, log.count("\n"), cause in log) == (1, 1, True)
