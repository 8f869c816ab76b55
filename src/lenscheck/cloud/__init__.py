"""A deployment from outside: its queues, its bucket and its budget."""
