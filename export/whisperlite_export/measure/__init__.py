"""Measuring a checkpoint on speech."""
