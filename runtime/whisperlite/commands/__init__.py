"""Voice commands: which of a closed set of sentences was said."""
