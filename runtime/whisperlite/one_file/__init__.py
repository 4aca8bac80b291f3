"""The backend for one-file models, which hold their own decoding loop."""
