"""Reading a checkpoint, one weight at a time, and describing it."""
