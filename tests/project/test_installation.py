"""What an install holds, what it leaves alone, and what importing it costs others."""

import os
import re
import subprocess
import sys

import pytest

from checkpoints import TinyCopy
from support import LIGHTS, ROOT, SAMPLES, WEATHER, WEATHER_TEXT, lane
from whisperlite import read_audio
from whisperlite.cli import COMMANDS

IMPORT_THE_RUNTIME = """
import importlib, pkgutil, sys, types, whisperlite
public = (n for n, v in vars(whisperlite).items() if not isinstance(v, types.ModuleType))
print(*sorted({name for name in public if name[0] != "_"} ^ set(whisperlite.__all__)))
whisperlite.load(sys.argv[1]).transcribe(sys.argv[2])
print(*sys.modules)
for module in pkgutil.walk_packages(whisperlite.__path__, "whisperlite."):
    if module.name != "whisperlite.__main__":
        importlib.import_module(module.name)
print(*sys.modules)
"""
FRAMEWORKS = {"tensorflow", "tf_keras", "transformers", "torch"}


@pytest.fixture
def shell(tmp_path):
    """Runs a program outside the checkout, with no path to its source, and an empty cache."""
    environment = os.environ | {"PYTHONPATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(*command, status=0, cwd=tmp_path, stdin=None):
        done = subprocess.run(
            command, cwd=cwd, env=environment, stdin=stdin, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_the_runtime_shows_only_its_public_names_and_imports_no_framework(bundle):
    command = [sys.executable, "-c", IMPORT_THE_RUNTIME, bundle(), LIGHTS]
    strays, to_transcribe, in_all = subprocess.check_output(command, text=True).splitlines()
    assert strays == ""
    assert {"whisperlite_export", "huggingface_hub", "starlette"}.isdisjoint(to_transcribe.split())
    assert "whisperlite.cli.verify" in in_all.split()
    assert FRAMEWORKS.isdisjoint(in_all.split())


@pytest.mark.slow
def test_the_plain_wheel_transcribes_outside_the_checkout_without_tensorflow(tmp_path, shell):
    programs = tmp_path / "env" / "bin"
    shell(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT)
    shell(sys.executable, "-m", "venv", "env")
    shell(programs / "pip", "install", "--no-compile", *tmp_path.glob("*.whl"))
    installed = shell(programs / "pip", "freeze").stdout.lower()
    assert not any(name in installed for name in FRAMEWORKS)
    assert list(
        tmp_path.glob("env/lib/*/site-packages/whisperlite_export/measure/synthetic-check.mp3")
    )

    program = programs / "whisperlite"
    named = shell(program, "transcribe", WEATHER, "--model", TinyCopy().save(tmp_path / "c"))
    assert "cold and clear" in named.stdout
    assert re.fullmatch("whisperlite: .* not checked against TensorFlow; .*\n", named.stderr)
    assert "`whisperlite verify made`" in shell(program, "export", "tiny", "-o", "made").stderr
    for name in COMMANDS:
        assert shell(program, name, "--help").stdout.startswith(f"usage: whisperlite {name}")
    needs = {
        "export": ["verify", "made"],
        "eval": ["evaluate", "made", "--data", SAMPLES],
        "serve": ["serve", "--model", "made"],
    }
    for extra, command in needs.items():
        refusal = shell(program, *command, status=1).stderr
        assert (refusal.count("\n"), f".[{extra}]" in refusal) == (1, True)


@pytest.mark.slow
def test_from_git_on_the_newest_python_it_downgrades_nothing_and_every_command_works(
    tmp_path, shell
):
    """A git URL installs the last commit, so this does not see changes made since."""
    uv, programs = lane("UV"), tmp_path / "env" / "bin"

    def pip(command, *arguments):
        return shell(uv, "pip", command, "--python", programs / "python", *arguments).stdout

    shell(uv, "venv", "--python", lane("NEWEST_PYTHON"), "env")
    pip("install", "transformers>=5", "av>=19")
    before = set(pip("freeze").splitlines())
    commit = shell("git", "-C", ROOT, "rev-parse", "HEAD").stdout.strip()
    source = f"git+{ROOT.as_uri()}@{commit}"
    pip("install", f"whisperlite[serve,listen] @ {source}")
    assert before - set(pip("freeze").splitlines()) == set()
    shell(programs / "python", "-c", "from transformers import WhisperConfig")

    # Without transformers' own bounds, every library is as new as ours allow.
    pip("uninstall", "transformers")
    tools = "pytest", "pytest-xdist", "hypothesis", "openai", "pysubs2"
    pip("install", "--upgrade", f"whisperlite[serve,listen,eval,speakers] @ {source}", *tools)

    def whisperlite(*arguments, **settings):
        return shell(programs / "whisperlite", *arguments, **settings)

    (text := tmp_path / "weather.txt").write_text(WEATHER_TEXT)
    (pcm := tmp_path / "weather.pcm").write_bytes((read_audio(WEATHER) * 32767).astype("<i2").data)
    made, data = ("--model", "made", "--threads", "1"), ("--data", SAMPLES, "--limit", "1")
    whisperlite("export", "tiny", "-o", "made")
    saved = whisperlite(
        "transcribe", WEATHER, "--model", "tiny", "--prompt", "Hi", "--format", "json"
    )
    (tmp_path / "weather.json").write_text(saved.stdout)
    jobs = {
        "render": (["weather.json", "--format", "vtt"], "tomorrow"),
        "align": ([WEATHER, text, *made, "--format", "srt"], "tomorrow"),
        "listen": (made, "tomorrow"),
        "evaluate": (["made", *data], "WER"),
        "bench": ([*made, *data], "adaptive"),
        "inspect": (["made"], "encoder"),
        "cache": (["list"], "whisper-tiny"),
    }
    assert set(COMMANDS) - set(jobs) == {"export", "transcribe", "verify", "serve"}
    for name, (arguments, expected) in jobs.items():
        with pcm.open("rb") as audio:
            assert expected in whisperlite(name, *arguments, stdin=audio).stdout, name
    # It needs transformers 4, and so cannot run beside the newest libraries.
    assert ".[export]" in whisperlite("verify", "made", status=1).stderr
    tests = "tests/catalog/test_hub.py", "tests/audio/test_reading.py", "tests/server"
    shell(programs / "pytest", "-n", "0", "-q", "--basetemp", tmp_path / "inner", *tests, cwd=ROOT)
