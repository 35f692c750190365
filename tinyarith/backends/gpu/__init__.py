"""The GPU: the readable ops on CuPy arrays (the plain tier), and CUDA twins of them (the fused tier)."""
