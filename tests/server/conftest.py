import pytest

from serving import PAGE, serving
from support import talk, write_audio


@pytest.fixture(scope="package")
def server(bundle):
    with serving(bundle()) as running:
        yield running


@pytest.fixture(scope="package")
def strict(bundle):
    limits = "--max-upload-mb 0.5 --max-audio-seconds 20 --idle-timeout 1 --api-key secret"
    with serving(
        bundle(), *limits.split(), "--allow-origin", PAGE + "/", "--low-memory"
    ) as running:
        yield running


@pytest.fixture(scope="package")
def long_file(tmp_path_factory):
    """Half an hour, which no test waits for."""
    return write_audio(tmp_path_factory.mktemp("long") / "long.wav", talk(140))
