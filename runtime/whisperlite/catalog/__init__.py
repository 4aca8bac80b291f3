"""From a model's name to a bundle on this machine."""

from .finding import find_bundle
from .names import Name, portable_name

__all__ = ["Name", "find_bundle", "portable_name"]
