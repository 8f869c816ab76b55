"""A deployment's table."""
