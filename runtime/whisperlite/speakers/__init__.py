"""Who spoke when: turns found by voice, and segments labelled with them."""
