"""Listening, the bounds on connections, monitoring, shutting down, and discovery."""

import asyncio
import json
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from unittest import mock

import openai
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync import client as websocket
from wyoming.ping import Ping

from serving import append, command, converse, eventually, serving, until, wyoming_events
from support import LIGHTS, run, silence, talk, write_audio
from whisperlite import read_audio
from whisperlite.cli import serve
from whisperlite.server import discovery


def is_up(running):
    try:
        return bool(running.client().models.list())
    except openai.APIError:
        return False


def connect(stack, port, count):
    for _ in range(count):
        stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))


@pytest.mark.parametrize(
    ("flags", "wyoming_host"),
    [
        ("", "192.0.2.7"),
        ("--api-key secret", "127.0.0.1"),
        ("--api-key secret --wyoming-host 192.0.2.8", "192.0.2.8"),
    ],
)
def test_a_key_keeps_wyoming_on_loopback_unless_it_is_given_a_host(
    monkeypatch, flags, wyoming_host
):
    """With mock sockets, so that nothing listens."""
    listen = mock.Mock(side_effect=lambda *where: mock.Mock(getsockname=lambda: where))
    monkeypatch.setattr(serve, "listen", listen)
    monkeypatch.setattr(serve, "load", mock.Mock(side_effect=KeyboardInterrupt))
    run("serve", "--model", "tiny", "--host", "192.0.2.7", "--wyoming-port", 1, *flags.split())
    assert [call.args for call in listen.call_args_list] == [("192.0.2.7", 8000), (wyoming_host, 1)]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_certificate_gives_https_and_wss(bundle, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    trust = ssl.create_default_context(cafile=certificate)
    with serving(bundle(), "--ssl-certfile", certificate, "--ssl-keyfile", key) as running:
        own = f"https://127.0.0.1:{running.port}"
        https = openai.DefaultHttpxClient(trust_env=False, verify=trust)
        client = running.client().with_options(base_url=own + "/v1", http_client=https)
        assert "kitchen" in client.audio.transcriptions.create(file=LIGHTS, model="whisper-1").text
        address = own.replace("https", "wss") + "/v1/realtime"
        with websocket.connect(address, ssl=trust, proxy=None, origin=own) as connection:
            assert json.loads(connection.recv(timeout=60))["type"] == "session.created"
        https.close()


WITH_A_BUG = """
import sys
sys.modules["kaldi_native_fbank"] = None  # as without the speakers extra
from whisperlite import cli
from whisperlite.server import openai_api
openai_api.render = lambda transcript, kind: {}[transcript.text]
sys.exit(cli.main())
"""


def test_each_request_is_counted_and_gets_one_line_with_no_speech(bundle):
    with serving(bundle(), program=[sys.executable, "-c", WITH_A_BUG]) as running:
        create = partial(running.client().audio.transcriptions.create, file=LIGHTS, model="")
        with pytest.raises(openai.InternalServerError) as raised:
            create(response_format="srt")
        assert raised.value.response.headers["connection"] == "close"
        with pytest.raises(openai.BadRequestError, match=r"\[speakers\]"):
            create(response_format="diarized_json")
        reply = create(prompt="A kitchen. " * 100)
        converse(running, command(read_audio(LIGHTS)))
        metrics = running.metrics()
    failed, _, answered, wyoming = running.log.splitlines()
    route = "/v1/audio/transcriptions"
    assert f"id={raised.value.request_id} " in failed
    assert "error=server_error (KeyError at " in failed
    assert f"id={reply._request_id} client=127.0.0.1 route={route} status=200 audio=" in answered
    assert answered.endswith(f"warnings=1 ({reply.warnings[0]})")
    assert "route=wyoming status=200" in wyoming
    assert "kitchen" not in running.log
    counts = {key[1:]: n for key, n in metrics.items() if key[0] == "whisperlite_requests_total"}
    assert counts == {(route, code): 1 for code in ("200", "400", "500")} | {("wyoming", "200"): 1}
    seconds = metrics["whisperlite_audio_seconds_total", "wyoming"]
    assert seconds == pytest.approx(reply.usage.seconds, abs=0.01)


def test_connections_and_streams_past_their_limits_are_told_so(bundle):
    with serving(bundle(), "--low-memory", "--max-connections", 3, "--max-streams", 1) as running:
        with ExitStack() as stack:
            stack.enter_context(running.realtime())
            with pytest.raises(InvalidStatus) as refused, running.realtime():
                pass
            assert json.loads(refused.value.response.body)["error"]["code"] == "too_many_streams"
            connect(stack, running.port, 3)
            with pytest.raises(openai.APIStatusError) as raised:
                running.client().audio.transcriptions.create(file=LIGHTS, model="whisper-1")
            assert (raised.value.status_code, raised.value.code) == (503, "too_many_connections")
            connect(stack, running.wyoming_port, 3)
            with wyoming_events(running) as (_, events):
                assert next(events).data["code"] == "too_many_connections"
        assert eventually(lambda: is_up(running))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_running_out_of_file_descriptors_logs_one_line(bundle):
    import resource

    with serving(bundle(), "--low-memory") as running:
        assert is_up(running)
        resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, (30, 30))
        with ExitStack() as stack:
            connect(stack, running.port, 40)
            assert "status=200" in running.process.stderr.readline()
            assert "Too many open files" in running.process.stderr.readline()
            connect(stack, running.wyoming_port, 5)
        assert eventually(lambda: is_up(running))
    assert [line for line in running.log.splitlines() if " id=req_" not in line] == []


def test_audio_that_is_still_arriving_counts_against_the_queue(bundle):
    flags = "--low-memory", "--max-queue", 0, "--max-upload-mb", 2
    *unfinished, _ = command(silence(40))
    with serving(bundle(), *flags) as running, wyoming_events(running) as (send, events):
        send(*unfinished, Ping().event())
        assert next(events).type == "pong"
        with wyoming_events(running) as (send_other, replies):
            send_other(*command(read_audio(LIGHTS)), Ping().event())
            assert "kitchen" in next(replies).data["text"]
            assert next(replies).type == "pong"
            send_other(*unfinished)
            assert next(replies).data["code"] == "queue_full"
        upload = {"file": ("a.wav", bytes(1_500_000)), "model": "whisper-1"}
        with pytest.raises(openai.RateLimitError):
            running.client().audio.transcriptions.create(**upload)
        send(*command(silence(1))[:1], Ping().event())  # a new request lets go of the audio
        assert next(events).type == "pong"
        with pytest.raises(openai.BadRequestError):
            running.client().audio.transcriptions.create(**upload)


def test_sigterm_finishes_an_upload_and_a_live_turn(bundle, tmp_path):
    file = write_audio(tmp_path / "a.wav", talk(3))
    with serving(bundle(), "--low-memory", "--shutdown-timeout", 300) as running:
        with running.realtime() as live:
            append(live, read_audio(LIGHTS))
            until(live, "speech_started")
            create = running.client().audio.transcriptions.create
            next(stream := create(file=file, model="whisper-1", stream=True))
            running.process.terminate()
            assert "kitchen" in until(live, "completed")[-1].transcript
            with pytest.raises(ConnectionClosed, match="1012"):
                live.recv()
        assert list(stream)[-1].text.count("kitchen") == 3
        assert running.process.wait(60) == 0


@pytest.mark.parametrize(
    ("timeout", "signals"), [(0.2, 1), pytest.param(300, 2, marks=pytest.mark.slow)]
)
def test_a_deadline_or_a_second_signal_ends_a_shutdown(bundle, timeout, signals):
    flags = "--low-memory", "--shutdown-timeout", timeout, "--idle-timeout", 300
    with serving(bundle(), *flags) as running, wyoming_events(running) as (send, events):
        send(*command(silence(1))[:-1], Ping().event())
        assert next(events).type == "pong"
        for _ in range(signals):
            running.process.terminate()
            assert eventually(lambda: not is_up(running))
        assert next(events).data["code"] == "shutting_down"
        assert running.process.wait(30) == 0


@pytest.mark.parametrize(("host", "announced"), [("127.0.0.1",) * 2, ("0.0.0.0", "192.0.2.7")])
def test_zeroconf_announces_what_home_assistant_looks_for(monkeypatch, host, announced):
    """With a mock responder, so that nothing is sent."""
    library = mock.create_autospec(discovery.AsyncZeroconf)
    responder = library.return_value.__aenter__.return_value = library.return_value
    responder.__aexit__.return_value = None
    monkeypatch.setattr(discovery, "AsyncZeroconf", library)
    monkeypatch.setattr(discovery, "_routed_address", lambda _: "192.0.2.7")

    async def announce_and_stop():
        task = asyncio.create_task(discovery.announce("kitchen", host, 10300))
        await asyncio.sleep(0)
        responder.__aexit__.assert_not_awaited()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(announce_and_stop())
    library.assert_called_once_with(interfaces=[announced])
    (service,) = responder.async_register_service.await_args.args
    assert (service.type, service.name) == ("_wyoming._tcp.local.", "kitchen._wyoming._tcp.local.")
    assert (service.parsed_addresses(), service.port) == ([announced], 10300)
    responder.__aexit__.assert_awaited_once()  # which withdraws it
