"""From a model's name to a bundle on this machine."""

from .names import Name, find_bundle, portable_name

__all__ = ["Name", "find_bundle", "portable_name"]
