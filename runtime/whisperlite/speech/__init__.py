"""Where a recording has speech, and the windows that are planned from that."""
