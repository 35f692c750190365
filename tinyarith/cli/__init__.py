"""What the commands share: their common flags, their output, and how they end."""
