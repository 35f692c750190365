"""The classroom: auditing a training step, and practice at writing its ops."""
