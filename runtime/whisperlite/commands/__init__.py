"""Voice commands: which sentence of a list, or of a set of templates, was said."""

from .sentences import Sentences

Commands = Sentences | tuple[str, ...]

__all__ = ["Commands", "Sentences"]
