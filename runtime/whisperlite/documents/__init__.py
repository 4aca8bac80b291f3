"""Transcripts as documents to read and correct, and corrected ones read back."""
