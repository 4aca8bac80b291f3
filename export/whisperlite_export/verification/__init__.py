"""The comparison of a bundle with its checkpoint."""
