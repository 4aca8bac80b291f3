import subprocess
import sys

from support import ROOT, SAMPLES, WEATHER


def test_the_plain_wheel_transcribes_outside_the_checkout_without_tensorflow(bundle, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    programs = tmp_path / "env" / "bin"
    assert run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT).returncode == 0
    assert run(sys.executable, "-m", "venv", "env").returncode == 0
    assert run(programs / "pip", "install", *tmp_path.glob("*.whl")).returncode == 0
    installed = run(programs / "pip", "freeze").stdout.lower()
    assert not any(name in installed for name in ("tensorflow", "transformers", "torch"))
    assert list(tmp_path.glob("env/lib/*/site-packages/whisperlite_export/synthetic-check.mp3"))

    assert (
        "cold and clear"
        in run(programs / "whisperlite", "transcribe", WEATHER, "--model", bundle()).stdout
    )
    needs = {"export": ["export", "x"], "eval": ["evaluate", bundle(), "--data", SAMPLES]}
    for extra, command in needs.items():
        refused = run(programs / "whisperlite", *command)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert f".[{extra}]" in refused.stderr


def test_the_top_level_holds_only_the_public_surface():
    modules = {path.stem for path in (ROOT / "runtime" / "whisperlite").glob("[!_]*.py")}
    assert modules == {"errors", "model", "options", "results", "writers"}
