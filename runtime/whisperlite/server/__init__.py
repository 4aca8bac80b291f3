"""OpenAI's audio and Realtime APIs and the Wyoming protocol. Needs the `serve` extra."""
