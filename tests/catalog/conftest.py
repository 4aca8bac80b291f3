import hashlib
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download, hf_hub_url

_WITHOUT_PAUSES = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})  # between retries


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


class Hub(ThreadingHTTPServer):
    """A mock Hub. A repository is a folder, or the status and error code to refuse it with."""

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cache, self.repositories, self.requests = cache, {}, []
        self.code_for_absent = "EntryNotFound"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        _, owner, name, *_, file_name = self.path.split("/")
        found = self.server.repositories.get(f"{owner}/{name}", (401, "RepoNotFound"))
        file = None if isinstance(found, tuple) else found / file_name
        status, code = found if file is None else (404, self.server.code_for_absent)
        self.send_response(200 if (exists := file and file.exists()) else status)
        self.send_header("Content-Length", file.stat().st_size if exists else 0)
        self.send_header("X-Error-Code", "" if exists else code)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(file_name.encode()).hexdigest())
        self.end_headers()
        return file.read_bytes() if exists and self.command == "GET" else b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Call it to point this process, and those that it starts, at a mock Hub and an empty cache.

    Until then the real checkpoints can still be read.
    """
    server = Hub(tmp_path / "hub")
    address = f"http://127.0.0.1:{server.server_port}"

    def start(**repositories):
        server.repositories = {f"me/{name}": found for name, found in repositories.items()}
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        for module in (constants, file_download):  # older clients copy it as they are imported
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(server.cache))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("huggingface_hub.utils._http.time", _WITHOUT_PAUSES)
        monkeypatch.setattr(socket, "getaddrinfo", _only_loopback)
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HUB_CACHE", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert hf_hub_url("me/model", "config.json").startswith(address)
        return server

    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield start
        server.shutdown()


def _only_loopback(host, *arguments, resolve=socket.getaddrinfo, **options):
    if host != "127.0.0.1":
        pytest.fail(f"the mock Hub was bypassed for {host}")
    return resolve(host, *arguments, **options)
