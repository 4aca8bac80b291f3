"""Many files at once: finding the inputs, naming their outputs, and writing those safely."""
