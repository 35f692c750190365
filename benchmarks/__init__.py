"""tinyarith beside PyTorch and JAX. docs/performance.md has the method and the results."""
