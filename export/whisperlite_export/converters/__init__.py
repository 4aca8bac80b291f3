"""The exports that go through other converters."""
