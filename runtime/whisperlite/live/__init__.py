"""Live captions."""
