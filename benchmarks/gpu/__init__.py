"""The checks and measurements that need a real GPU. docs/gpu.md says how to run them."""
