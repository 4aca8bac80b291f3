"""A recording or its channels, from samples to segments, through any backend."""
