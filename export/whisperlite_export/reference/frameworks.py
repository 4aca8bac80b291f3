"""TensorFlow and transformers, imported without their banners. Import them from here."""

import logging
import os
import warnings

from whisperlite.native_logs import quiet_native_logs

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

with quiet_native_logs(), warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import tensorflow as tf
    import transformers
    from transformers import TFWhisperForConditionalGeneration
    from transformers.modeling_tf_pytorch_utils import load_pytorch_state_dict_in_tf2_model

    tf.constant(0)  # the first op looks for GPUs, loudly

transformers.logging.set_verbosity_error()
for _name in ("tensorflow", "absl"):
    logging.getLogger(_name).setLevel(logging.ERROR)

__all__ = [
    "TFWhisperForConditionalGeneration",
    "load_pytorch_state_dict_in_tf2_model",
    "tf",
    "transformers",
]
