"""Languages, and text as tokens."""
