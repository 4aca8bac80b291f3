"""The user's own terms: spotted by their sound in decoded text, and verified by the model."""

from .respelling import respell
from .term_file import read_terms
from .terms import Terms, index_terms

__all__ = ["Terms", "index_terms", "read_terms", "respell"]
