"""The Hugging Face Hub, as the exporter and the catalog both use it."""
