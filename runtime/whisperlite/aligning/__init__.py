"""Timing a given text against its recording."""
