import os
from pathlib import Path

import numpy as np
import pytest

import whisperlite
from checkpoints import TinyCopy
from support import LIGHTS, WEATHER, WEATHER_TEXT, run, speech, wer
from whisperlite import BundleError, OptionError
from whisperlite.bundle import open_bundle
from whisperlite.engine.gpu import explain_failure
from whisperlite.engine.network import Network

REFUSAL = """INFO: [delegate_webgpu.cc:363] Created a WebGPU environment.
ERROR: Following operations are not supported by GPU delegate:
TOPK_V2: Not supported op TOPK_V2
12 operations will run on the GPU, and the remaining 1 operations will run on the CPU."""
NO_DRIVER = """Warning: Couldn't load Vulkan: libvulkan.so.1: cannot open shared object file
ERROR: [delegate_webgpu.cc:359] Failed to initialize WebGPU: INTERNAL: No adapters found"""
NO_MEMORY = "E0000 00:00:1.8 14 delegate_kernel.cc:73] Out of device memory"


@pytest.fixture
def on_lavapipe():
    """The environment of a process whose GPU is Mesa's software Vulkan."""
    if not (prefix := os.environ.get("WHISPERLITE_LAVAPIPE")):
        pytest.skip("needs WHISPERLITE_LAVAPIPE, which .ci/slow-lanes sets")
    (driver,) = Path(prefix, "share/vulkan/icd.d").glob("lvp_icd*.json")
    return os.environ | {"VK_ICD_FILENAMES": str(driver), "LD_LIBRARY_PATH": f"{prefix}/lib"}


@pytest.mark.parametrize(
    ("log", "kind", "cause"),
    [
        (REFUSAL, BundleError, "(TOPK_V2: Not supported op TOPK_V2)"),
        (NO_DRIVER, OptionError, "no usable GPU (Couldn't load Vulkan"),
        (NO_MEMORY, BundleError, "(Out of device memory)"),
    ],
)
def test_a_failure_to_compile_names_its_cause(log, kind, cause):
    error = explain_failure(Path("encoder.tflite"), log)
    assert isinstance(error, kind)
    assert cause in str(error)


@pytest.mark.parametrize(("device", "remedy"), [("gpu", "--device gpu"), ("cuda", "cpu or gpu")])
def test_a_device_that_cannot_be_used_is_refused(bundle, device, remedy):
    with pytest.raises(OptionError, match=remedy):
        Network(open_bundle(bundle()), 1, device=device)


def test_a_gpu_bundle_also_runs_on_the_cpu_in_its_smallest_window(bundle):
    transcript = whisperlite.load(bundle(device="gpu")).transcribe(WEATHER)
    assert wer(WEATHER_TEXT, transcript.text) < 0.1
    assert transcript.windows[0].audio_rows < 700


def test_the_windows_share_their_weights_in_the_file(bundle):
    sizes = [(b / "encoder.tflite").stat().st_size for b in (bundle(device="gpu"), bundle())]
    assert sizes[0] < 1.5 * sizes[1]


@pytest.mark.slow
def test_with_no_gpu_nothing_falls_back(bundle):
    nothing = os.environ | {"VK_ICD_FILENAMES": os.devnull}
    command = "transcribe", WEATHER, "--model", bundle(device="gpu"), "--device", "gpu"
    status, output, log = run(*command, env=nothing)
    assert (status, output, log.count("\n")) == (1, "", 1)
    assert "no usable GPU" in log


@pytest.mark.slow
def test_the_gpu_gives_the_cpus_words(bundle, model, on_lavapipe):
    clip = speech("librispeech/dev-clean_1272-128104-0000.flac")
    command = "transcribe", clip, "--model", bundle(device="gpu"), "--device", "gpu"
    status, output, log = run(*command, env=on_lavapipe)
    assert (status, wer(model.transcribe(clip).text, output)) == (0, 0)
    assert log.count("\n") == 1
    assert "software" in log


@pytest.mark.slow
def test_activations_whose_squares_overflow_half_precision_do_no_harm(
    bundle, tmp_path, on_lavapipe
):
    """The encoder's whole residual stream is 200 times as large, which its norms undo.

    With the norms' scaling by each row's peak replaced by an op that changes nothing, lavapipe
    gives no text.
    """
    copy, into_the_stream = TinyCopy(), ("conv2.", "embed_positions.", "out_proj.", "fc2.")
    for name, weight in copy.weights.items():
        if name.startswith("model.encoder.") and any(part in name for part in into_the_stream):
            copy.weights[name] = weight * np.float32(200)
    folder = bundle(copy.save(tmp_path), device="gpu", seconds=3)
    command = "transcribe", LIGHTS, "--model", folder
    on_cpu, (status, on_gpu, _) = (
        run(*command)[1],
        run(*command, "--device", "gpu", env=on_lavapipe),
    )
    assert "kitchen" in on_cpu
    assert (status, wer(on_cpu, on_gpu)) == (0, 0)
