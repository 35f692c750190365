"""Opening a recorded training step: its rows, its arithmetic, its checks, and its views as text and as a page."""
