"""A conversation as ordered parts, and the readers that make them from each SDK's messages."""
