"""TensorFlow Whisper, and the comparison of a bundle with it."""
