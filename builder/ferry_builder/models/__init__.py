"""Models: pinning their files, and turning those into a GGUF."""
