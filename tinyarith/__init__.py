"""Train a small transformer on arithmetic, with every gradient written by hand."""

__version__ = "0.1.0"
