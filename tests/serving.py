"""The real server, in a process of its own on loopback."""

import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

from support import CLI


@dataclass
class Running:
    process: subprocess.Popen
    port: int
    wyoming_port: int

    def client(self, key="none"):
        import openai

        return openai.OpenAI(
            base_url=f"http://127.0.0.1:{self.port}/v1", api_key=key, max_retries=0, timeout=300,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )  # fmt: skip


@contextmanager
def serving(model, *flags):
    command = [*CLI, "serve", "--model", model, "--port", 0, "--wyoming-port", 0, *flags]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            ports = re.findall(r"127\.0\.0\.1:(\d+)", line := process.stderr.readline())
            assert len(ports) == 2, line
            yield Running(process, *map(int, ports))
            process.terminate()
            log = process.communicate(timeout=60)[1]
            assert (process.returncode, "Traceback" in log) == (0, False), log
        finally:
            process.kill()


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False
