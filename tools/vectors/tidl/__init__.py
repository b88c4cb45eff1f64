"""Small TIDL networks, with the outputs that a NumPy model of the same rules gives."""
