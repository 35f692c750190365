"""Where the arrays live: NumPy with threads, or CuPy on a GPU."""
