"""OpenAI's audio API and the Wyoming protocol, over one model. Needs the `serve` extra."""
