import re
import subprocess
import sys

import pytest

from checkpoints import TinyCopy
from support import ROOT, SAMPLES, WEATHER
from whisperlite.cli import COMMANDS


@pytest.mark.slow
def test_the_plain_wheel_transcribes_outside_the_checkout_without_tensorflow(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    programs = tmp_path / "env" / "bin"
    assert run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT).returncode == 0
    assert run(sys.executable, "-m", "venv", "env").returncode == 0
    assert run(programs / "pip", "install", *tmp_path.glob("*.whl")).returncode == 0
    installed = run(programs / "pip", "freeze").stdout.lower()
    assert not any(name in installed for name in ("tensorflow", "transformers", "torch"))
    assert list(tmp_path.glob("env/lib/*/site-packages/whisperlite_export/synthetic-check.mp3"))

    program = programs / "whisperlite"
    named = run(program, "transcribe", WEATHER, "--model", TinyCopy().save(tmp_path / "c"))
    assert "cold and clear" in named.stdout
    assert re.fullmatch("whisperlite: .* not checked against TensorFlow; .*\n", named.stderr)
    exported = run(program, "export", "tiny", "-o", "made")
    assert (exported.returncode, "`whisperlite verify made`" in exported.stderr) == (0, True)
    for name in COMMANDS:
        assert run(program, name, "--help").stdout.startswith(f"usage: whisperlite {name}")
    needs = {
        "export": ["verify", "made"],
        "eval": ["evaluate", "made", "--data", SAMPLES],
        "serve": ["serve", "--model", "made"],
    }
    for extra, command in needs.items():
        refused = run(program, *command)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert f".[{extra}]" in refused.stderr


def test_the_top_level_holds_only_the_public_surface():
    modules = {path.stem for path in (ROOT / "runtime" / "whisperlite").glob("[!_]*.py")}
    assert modules == {"errors", "model", "options", "results", "writers"}
