"""Hugging Face's TensorFlow Whisper. Only this folder imports TensorFlow and transformers."""
