"""The backend for split bundles: search, review, retries and word times."""
