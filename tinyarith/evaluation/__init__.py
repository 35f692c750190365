"""Using a trained model: asking it, and scoring it on held-out problems, on a file or on every problem."""
