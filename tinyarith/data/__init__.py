"""Problems, the text that they are written in, and how they are split and drawn for training."""
