"""The transformer: its shape, its weights, its forward and backward passes, decoding and its files."""
