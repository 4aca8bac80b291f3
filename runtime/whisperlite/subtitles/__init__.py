"""Subtitles that can be read: where cues and lines break, and how long a cue is shown."""
