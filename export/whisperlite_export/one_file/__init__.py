"""One-file models that carry the runtime in their graph, and fit their window to the audio."""
