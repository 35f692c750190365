"""The `fast` table on a CPU: tuned twins of the readable ops, and threads."""
