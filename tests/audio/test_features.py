import numpy as np
import pytest

from support import talk
from whisperlite.audio.features import N_SAMPLES, LogMel
from whisperlite_export.checkpoint.vocabulary import mel_filters
from whisperlite_export.reference.frameworks import transformers


@pytest.mark.parametrize("n_mels", [80, 128])
@pytest.mark.parametrize("length", [1, 199, 4801, 80000, N_SAMPLES - 500, N_SAMPLES - 1, N_SAMPLES])
def test_log_mel_equals_hugging_faces(n_mels, length):
    samples = talk(3)[8000 : 8000 + length]
    extractor = transformers.WhisperFeatureExtractor(feature_size=n_mels)
    expected = extractor(samples, sampling_rate=16000).input_features[0]
    np.testing.assert_allclose(LogMel(mel_filters(n_mels))(samples), expected, atol=1e-4)


def test_fewer_frames_are_the_start_of_the_full_window():
    log_mel, samples = LogMel(mel_filters(80)), talk(1)[:50000]
    np.testing.assert_array_equal(log_mel(samples, 400), log_mel(samples)[:, :400])
