"""Text as every layer handles it: read from files, hashed, and quoted in messages."""
