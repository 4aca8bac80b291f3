"""The encoder and the decoder of a bundle, on the interpreter."""
